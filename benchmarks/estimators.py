"""The estimators, called from Python, each beside the best other way to do its job."""

import argparse
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch
from concept_erasure import LeaceEraser
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from benchmarks import ordinary_tables as ordinary
from benchmarks.census import SIZES, census
from benchmarks.harness import print_table, seconds
from fairlab import ConsensusFilter, Eraser, FairClassifier, measure_leakage

EMBEDDINGS, WIDTH = (2000, 13_000, 130_000), 384  # the middle one is LFWA's size under DINOv2
Row = list[object]


def versus(call: str, rows: int, ours: Callable, peer: str, theirs: Callable) -> Row:
    """A call that takes under a second is repeated, and its quickest counts."""

    def timed(work: Callable[[], object]) -> float:
        first = seconds(work)
        return first if first > 1 else min(first, seconds(work), seconds(work))

    mine, other = timed(ours), timed(theirs)
    return [call, f"{rows:,}", mine, peer, other, other / mine]


def classifier(table: pd.DataFrame, is_told: bool) -> Iterator[Row]:
    X, groups, fitted = ordinary.inputs(table), {"sensitive_features": table.group}, []
    fit = ordinary.thresholds if is_told else ordinary.reduction
    name, peer = ("with", "ThresholdOptimizer") if is_told else ("without", "ExponentiatedGradient")
    model, told = FairClassifier(group_at_prediction=is_told), groups if is_told else {}
    calls = {
        "fit": (lambda: model.fit(X, table.y, **groups), lambda: fitted.append(fit(table))),
        "predict": (lambda: model.predict(X, **told), lambda: fitted[0].predict(X, **told)),
    }
    for call, (ours, theirs) in calls.items():
        yield versus(f"`FairClassifier.{call}`, {name} the group", len(X), ours, peer, theirs)


def on_table(rows: int) -> Iterator[Row]:
    table = census(rows)
    yield from classifier(table, is_told=False)
    yield from classifier(table, is_told=True)
    X, roles = ordinary.inputs(table), {"sensitive_features": table.group, "sources": table.source}
    yield versus(
        "`ConsensusFilter.fit`",
        rows,
        lambda: ConsensusFilter().fit(X, table.y, **roles),
        "Label quality",
        lambda: ordinary.label_quality(table),
    )


def on_embeddings(rows: int) -> Iterator[Row]:
    """The groups differ in the mean and in the spread of some of 32 hidden factors."""
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=rows)
    factors = rng.standard_normal((rows, 32)) * (1 + np.outer(group, np.arange(32) < 4) / 2)
    factors[:, 0] += 2 * group
    X = np.tanh(factors @ rng.standard_normal((32, WIDTH)) / 6) + rng.normal(0, 0.3, (rows, WIDTH))
    X = X.astype(np.float32)

    def leace() -> None:
        LeaceEraser.fit(torch.from_numpy(X), torch.eye(2)[group])(torch.from_numpy(X))

    def probes() -> None:
        """On as many rows as fairlab's probes sample."""
        models = LogisticRegression(), MLPClassifier(early_stopping=True), KNeighborsClassifier()
        for model in (*models, HistGradientBoostingClassifier()):
            cross_val_score(model, X[:40_000], group[:40_000], cv=3, scoring="balanced_accuracy")

    def erase() -> None:
        Eraser().fit_transform(X, sensitive_features=group)

    def measure() -> None:
        measure_leakage(X, sensitive_features=group)

    yield versus("`Eraser.fit_transform`", rows, erase, "LEACE", leace)
    yield versus("`measure_leakage`", rows, measure, "Four scikit-learn probes", probes)


STUDIES = {"tables": (on_table, SIZES), "embeddings": (on_embeddings, EMBEDDINGS)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=" or ".join(STUDIES))
    warnings.simplefilter("ignore")
    for study in parser.parse_args().studies:
        measure, sizes = STUDIES[study]
        header = "Call", "Rows", "fairlab, s", "Peer", "Peer, s", "Speed-up"
        print_table(f"On {study}", header, (row for size in sizes for row in measure(size)))
