"""The linear learners beside scikit-learn and fairlearn, on the same encoded rows."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, race
from fairlab.data.records import Records
from fairlab.run.assemble import prepare_data, prepare_learner, trained_model
from fairlab.run.trainer import fit, make_trainer
from fairlab.targets import build
from fairlab.train import compose

GAP = 0.02
Decide = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (X, group) -> chance of a positive


def logistic() -> LogisticRegression:
    return LogisticRegression(C=np.inf, max_iter=1000)


def plain(X: np.ndarray, y: np.ndarray, a: np.ndarray) -> Decide:
    model = logistic().fit(X, y)
    return lambda X, _: model.predict(X)


def reduction(X: np.ndarray, y: np.ndarray, a: np.ndarray) -> Decide:
    """fairlearn bounds a group's distance from the overall rate. This bound is a gap of GAP."""
    parity = DemographicParity(difference_bound=GAP * max(a.mean(), 1 - a.mean()))
    model = ExponentiatedGradient(logistic(), parity).fit(X, y, sensitive_features=a)
    return lambda X, _: model._pmf_predict(X)[:, 1]


def thresholds(X: np.ndarray, y: np.ndarray, a: np.ndarray) -> Decide:
    model = ThresholdOptimizer(estimator=logistic()).fit(X, y, sensitive_features=a)
    return lambda X, a: model._pmf_predict(X, sensitive_features=a)[:, 1]


RACES = {
    f"learner=regularized fairness.max_gap={GAP}": ("ExponentiatedGradient", reduction),
    "learner=postprocessed": ("ThresholdOptimizer", thresholds),
    "learner=plain": ("LogisticRegression", plain),
}


def quality(positive: np.ndarray, rows: Records) -> str:
    """Accuracy and parity gap. A randomised classifier is scored by its expectation."""
    accuracy = np.where(rows.label, positive, 1 - positive).mean()
    gap = abs(positive[rows.group == 0].mean() - positive[rows.group == 1].mean())
    return f"{accuracy:.4f} / {gap:.3f}"


def compare(dataset: str, overrides: str, folder: Path) -> list[object]:
    settings = compose(f"dataset={dataset}", "strategy=pooled", *overrides.split())
    data = prepare_data(settings, build(settings["dataset"]), "cpu")
    (name, peer), fitted = RACES[overrides], dict[str, Any]()

    def encoded(rows: Records) -> np.ndarray:
        return data.encoder(rows.inputs, rows.group).astype(float)  # fairlearn fails on float32

    def ours() -> None:
        fit(
            make_trainer(settings, folder, quiet=True),
            learner := prepare_learner(settings, data),
            data,
        )
        fitted["ours"] = learner

    def theirs() -> None:
        with threadpool_limits(1):  # faster than with NumPy's and SciPy's pools at odds
            fitted["theirs"] = peer(encoded(data.train), data.train.label, data.train.group)

    times = race({"ours": ours, "theirs": theirs}, rounds=1 if len(data.train) > 100_000 else 3)
    model = trained_model(settings, data, fitted["ours"])
    scores = [
        quality(positive, rows)
        for rows in (data.train, data.test)
        for positive in (
            model.scored(rows.inputs, rows.group)[1].argmax(1),
            fitted["theirs"](encoded(rows), rows.group),
        )
    ]
    return [name, dataset, *times.values(), times["theirs"] / times["ours"], *scores]


def rows(folder: Path) -> Iterator[list[object]]:
    for overrides in RACES:
        for dataset in ("compas", "adult", "folktables"):
            yield compare(dataset, overrides, folder)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["Peer", "Data", "fairlab (s)", "Peer (s)", "Speed-up"]
    header += ["Train, fairlab", "Train, peer", "Test, fairlab", "Test, peer"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Fitting, with accuracy / parity gap", header, rows(Path(scratch)))
