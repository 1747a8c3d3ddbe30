"""Small records, and settings composed as the command line composes them."""

import copy
from functools import cache

import numpy as np

from fairlab.data.records import Column, Records, Schema
from fairlab.evaluation import metrics
from fairlab.train import CONF, compose


def table(rows=1000, sources=5, groups=2, seed=0):
    """Two numbers and a category. The first number and the label both depend on the group."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    inputs = np.column_stack(
        [rng.normal(group), rng.normal(size=rows), rng.integers(3, size=rows)]
    ).astype(np.float32)
    label = inputs @ [1.5, 1.0, 0.5] - 1.2 + rng.logistic(size=rows) > 0
    schema = Schema(
        "y",
        ("no", "yes"),
        "a",
        tuple("abcdefg"[:groups]),
        tuple(map(str, range(sources))),
        (Column("u"), Column("v"), Column("kind", ("p", "q", "r"))),
    )
    return Records.of(schema, inputs, label, group, np.arange(rows) % max(sources, 1))


def labelled(label, group, names, weight=None, person=None, classes=2):
    """Records without inputs."""
    schema = Schema("y", tuple(map(str, range(classes))), "g", tuple(names))
    return Records.of(schema, np.empty((len(label), 0)), label, group, None, person, weight)


def evaluate(scores, *rows, **options):
    """A run's figures for scores (n,) that decide positive above 0, and `labelled` rows."""
    return metrics.evaluate(np.outer(scores, [0, 1]), labelled(*rows, **options))


def settings(overrides=""):
    return copy.deepcopy(_composed(overrides))


@cache
def _composed(overrides):
    return compose(*overrides.split())


def options(group):
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))
