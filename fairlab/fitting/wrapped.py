"""Puts a rule on a caller's classifier, however unsteady or coarse its scores are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fairlab.data.records import Records
from fairlab.errors import InputError
from fairlab.fitting.bagging import Bag, cross_fit
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.fair_model import Decider, FairModel
from fairlab.fitting.folds import Folds
from fairlab.fitting.gap_rule import Goal

_STEADY = 0.3  # two folds' scores may differ by this share of the scores' spread
_TIED = 0.02  # if a larger share of the rows has one score, a threshold moves too coarsely
_COMPARED_ROWS = 1000


@dataclass(frozen=True)
class Wrapped:
    """A caller's fitted classifier, as a model for `cross_fit`."""

    estimator: Any

    def logits(self, X: Any) -> np.ndarray:
        positive = np.asarray(self.estimator.predict_proba(X), dtype=np.float64)[:, 1]
        return logit(positive.clip(1e-6, 1 - 1e-6))


def fit_wrapped(
    estimator: Any,
    X: Any,
    rows: Records,
    goal: Goal,
    rng: np.random.Generator,
    *,
    classes: np.ndarray,
    is_weighted: bool,
    group_is_known: bool,
) -> tuple[FairModel, Bag | None]:
    """Clones of `estimator` with a rule, and trees that order tied scores if those are needed.

    The clones are given the caller's own `X` and `classes`. The trees, and the estimate of the
    group, read the same rows as `rows` holds them.
    """
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"The estimator {estimator!r} has no predict_proba. Give a classifier that has one, "
            "such as CalibratedClassifierCV around yours, or 'trees' or 'linear'."
        )

    def part(rows: Records) -> Any:
        return _safe_indexing(X, rows.row)

    def family(train: Records, _: Records) -> Wrapped:
        weights = {_weight_argument(estimator): train.weight} if is_weighted else {}
        return Wrapped(clone(estimator).fit(part(train), classes[train.label], **weights))

    folds = Folds.deal(rows, rng)
    fitted = cross_fit(family, rows, folds, inputs_of=part)
    logits, tie_breaker = fitted.logits, None
    compared = np.flatnonzero(folds.of_row == 0)[:_COMPARED_ROWS]
    bag = _like_its_folds(fitted.bag, part(rows[compared]), logits[compared])
    if group_is_known and goal.max_gap is not None and _has_ties(logits):
        trees = cross_fit(Boosting(), rows, folds)
        logits, tie_breaker = untied(logits, trees.logits), trees.bag
    group_family = None if group_is_known else Boosting().for_groups()
    decider = Decider.fit(logits, rows, folds, goal, group_family=group_family)
    return FairModel(bag, decider, with_group=False), tie_breaker


def untied(logits: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`logits`, nudged so that equal ones come in the order of the `other` logits."""
    return logits + 0.02 * np.tanh(other / 4)


def _weight_argument(estimator: Any) -> str:
    """Without metadata routing, a Pipeline must be told which step takes the weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    return "sample_weight"


def _like_its_folds(bag: Bag, held_out: Any, logits: np.ndarray) -> Bag:
    """The bag, or only its first model if averaging would change how the scores are spread.

    The rule is set on single models' scores, and holds only for scores like those. `logits` are the
    first model's on some of the rows `held_out` from it.
    """
    others = replace(bag, models=bag.models[1:] or bag.models).logits(held_out)
    is_steady = np.std(others - logits) <= _STEADY * np.std(logits)
    return bag if is_steady else replace(bag, models=bag.models[:1])


def _has_ties(logits: np.ndarray) -> bool:
    """Ties among the surest scores don't count, since no threshold falls there."""
    values, counts = np.unique(logits[~np.isnan(logits)], return_counts=True)
    return bool(counts[np.abs(values) < 3].max(initial=0) > _TIED * counts.sum())
