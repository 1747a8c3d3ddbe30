"""fairlearn's two methods and OxonFair, on Adult with all its columns and on fairlab's trees."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import pandas as pd
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer
from lightgbm import LGBMClassifier
from oxonfair import FairPredictor, group_metrics
from oxonfair.learners import efficient_compute
from oxonfair.utils.group_metric_classes import MaxGroupMetrics

from fairlab.data.builtin import adult
from fairlab.data.records import Records
from fairlab.data.splits import hold_out
from fairlab.evaluation.metrics import evaluate
from fairlab.fitting.criteria import GAPS
from fairlab.seeds import stream

logging.getLogger("oxonfair").setLevel(logging.ERROR)

MAX_GAP = 0.02


@dataclass(frozen=True)
class Split:
    train: Records
    test: Records
    seed: int

    @classmethod
    def of_adult(cls, group: str, seed: int) -> Self:
        rows = adult.load(columns="all", group=group, protected_as_input=False).records
        held = hold_out(rows, 0.2, stream(seed, "split"))
        return cls(rows[~held], rows[held], seed)

    def judge(self, decisions: np.ndarray, constraint: str) -> tuple[float, float]:
        """The test accuracy in percent, and the test gap."""
        figures = evaluate(np.eye(2)[np.asarray(decisions, int)], self.test)
        return 100 * figures["accuracy"], figures[GAPS[constraint]]


def trees() -> LGBMClassifier:
    """fairlab's settings for a table of this size, with the rounds at which it stops there."""
    settings = {"num_leaves": 16, "learning_rate": 0.2, "n_estimators": 80, "reg_lambda": 0.1}
    settings |= {"min_data_per_group": 96, "cat_smooth": 48, "cat_l2": 48}
    return LGBMClassifier(**settings, force_col_wise=True, n_jobs=1, verbose=-1)


def frame(rows: Records, *, with_group: bool = False) -> pd.DataFrame:
    table = pd.DataFrame(rows.inputs, columns=[column.name for column in rows.schema.columns])
    for column in rows.schema.columns:
        if column.levels:
            levels = pd.CategoricalDtype(range(len(column.levels)))
            table[column.name] = table[column.name].astype(int).astype(levels)
    return table.assign(group=rows.group) if with_group else table


def threshold_optimizer(split: Split, constraint: str) -> np.ndarray:
    train, test = split.train, split.test
    name = constraint.replace("equal_opportunity", "true_positive_rate_parity")
    tolerance = None if constraint == "equalized_odds" else MAX_GAP  # it has none for that
    model = ThresholdOptimizer(estimator=trees(), constraints=name, tol=tolerance)
    model.fit(frame(train, with_group=True), train.label, sensitive_features=train.group)
    new = frame(test, with_group=True)
    return model.predict(new, sensitive_features=test.group, random_state=split.seed)


def fit_reduction(train: Records, constraint: str) -> Any:
    """fairlearn bounds each group's distance from the overall rate, which is about half a gap."""
    moment = {
        "demographic_parity": reductions.DemographicParity,
        "equal_opportunity": reductions.TruePositiveRateParity,
        "equalized_odds": reductions.EqualizedOdds,
    }[constraint](difference_bound=MAX_GAP / 2)
    model = reductions.ExponentiatedGradient(trees(), moment)
    return model.fit(frame(train), train.label, sensitive_features=train.group)


def exponentiated_gradient(split: Split, constraint: str) -> np.ndarray:
    return fit_reduction(split.train, constraint).predict(
        frame(split.test), random_state=split.seed
    )


def oxonfair_search(
    model: Any, data: Any, rows: Records, constraint: str, grid: int = 0, **options: Any
) -> Any:
    """`grid` is the number of thresholds that it tries for each group; 0 is its default."""
    positives, recall = group_metrics.pos_pred_rate.max_diff, group_metrics.recall.max_diff
    gap = {
        "demographic_parity": positives,
        "equal_opportunity": recall,
        "equalized_odds": MaxGroupMetrics(recall, group_metrics.false_pos_rate.max_diff, "odds"),
    }[constraint]
    validation = {"data": data, "target": rows.label, "groups": rows.group}
    predictor = FairPredictor(model, validation, **options)
    search = efficient_compute.grid_search

    def coarser(*arguments: Any, steps: float, **rest: Any) -> Any:
        return search(*arguments, steps=grid or steps, **rest)

    with patch.object(efficient_compute, "grid_search", coarser):  # 0.3 ignores its `grid_width`
        predictor.fit(group_metrics.accuracy, gap, MAX_GAP)
    return predictor


def oxonfair(split: Split, constraint: str, known: bool) -> np.ndarray:
    """It sets its thresholds on held-out rows, here 30%."""
    held = hold_out(split.train, 0.3, stream(split.seed, "validation"))
    fit, validation = split.train[~held], split.train[held]
    X, X_held, X_test = (frame(rows, with_group=known) for rows in (fit, validation, split.test))
    options: dict[str, Any] = {} if known else {"inferred_groups": trees().fit(X, fit.group)}
    if len(fit.schema.groups) > 2:
        # Its default grid takes a minute and 5 GB. It fails if some group is never guessed.
        options |= {"grid": 9, "threshold": 0}
    predictor = oxonfair_search(
        trees().fit(X, fit.label), X_held, validation, constraint, **options
    )
    new = {"data": X_test, "target": np.zeros(len(X_test))}  # it insists on some target
    return predictor.predict(new | ({"groups": split.test.group} if known else {}))


# Each peer, and whether it is told the group at prediction time.
PEERS: dict[tuple[str, bool], Callable[[Split, str], np.ndarray]] = {
    ("ThresholdOptimizer", True): threshold_optimizer,
    ("OxonFair", True): lambda split, constraint: oxonfair(split, constraint, known=True),
    ("ExponentiatedGradient", False): exponentiated_gradient,
    ("OxonFair", False): lambda split, constraint: oxonfair(split, constraint, known=False),
}
