"""Accuracy and fairness, all from counts of group x label x prediction.

Counts add up, so no result depends on batch size or on the number of ranks. A value that the
counts leave undefined is None.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from fairlab.data.records import Records
from fairlab.fitting.criteria import GAPS
from fairlab.fitting.rates import Rates, Sample

_FEWEST_ROWS = 10  # a group with fewer is small: one decision moves its rate by more than 0.1


def count(
    prediction: Tensor,
    label: Tensor,
    group: Tensor,
    groups: int,
    weight: Tensor | None = None,
    classes: int = 2,
) -> Tensor:
    """The rows' counts (groups, label, prediction), given each of those for every row (n,)."""
    cell = (group * classes + label.long()) * classes + prediction.long()
    # A GPU adds in any order, which in single precision would change the sums from run to run.
    weight = torch.ones_like(cell) if weight is None else weight.double()
    return (
        weight.new_zeros(groups * classes**2).index_add_(0, cell, weight).view(groups, classes, -1)
    )


def summarise(
    counts: np.ndarray, names: Sequence[str], classes: Sequence[str] = ()
) -> dict[str, Any]:
    """The figures of `result.json` for counts (groups, label, prediction).

    Of more than two `classes`, each is set against the rest, and a gap is the largest of any class.
    """
    compared = [1] if counts.shape[1] == 2 else range(counts.shape[1])
    tables = [[_rates(table, k) for k in compared] for table in counts]
    present = [rates for rates, table in zip(tables, counts, strict=True) if table.any()]

    def gap(*rates: str) -> float | None:
        values = np.array([[c[rate] for c in group for rate in rates] for group in present], float)
        return (
            None
            if len(values) < 2 or np.isnan(values).any()
            else float(np.ptp(values, axis=0).max())
        )

    groups = {}
    for name, table, rates in zip(names, counts, tables, strict=True):
        by_class = {"classes": dict(zip(classes or map(str, compared), rates, strict=False))}
        groups[name] = {"count": int(table.sum()), **(by_class if rates[1:] else rates[0])}
        groups[name]["accuracy"] = _share(table.trace(), table.sum())
    total = counts.sum(0)
    recalls = [
        right / rows for right, rows in zip(total.diagonal(), total.sum(1), strict=True) if rows
    ]
    decided = [rates[0]["positive_rate"] for rates in present if not rates[1:]]
    hits, sizes = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2)  # by group and label
    return {
        "accuracy": _share(total.trace(), total.sum()),
        "worst_group_accuracy": min((hits[sizes > 0] / sizes[sizes > 0]).tolist(), default=None),
        "balanced_accuracy": float(np.mean(recalls)) if recalls[1:] else None,
        "majority_accuracy": _share(total.sum(1).max(), total.sum()),
        "dp_gap": gap("positive_rate"),
        "dp_ratio": _share(min(decided), max(decided)) if decided[1:] else None,
        "equal_opportunity_gap": gap("true_positive_rate"),
        "eo_gap": gap("true_positive_rate", "false_positive_rate"),
        "groups": groups,
    }


def tally(decisions: np.ndarray, rows: Records) -> np.ndarray:
    """`count` for the decided classes (n,) of some records."""
    shape = len(rows.schema.groups), *[len(rows.schema.label_levels)] * 2
    cell = np.ravel_multi_index((rows.group, rows.label, decisions), shape)
    return np.bincount(cell, rows.weight, np.prod(shape)).reshape(shape)


def log_loss(scores: np.ndarray, rows: Records) -> float:
    """The mean cross-entropy of the scores (n, K)."""
    losses = np.logaddexp.reduce(scores.T) - scores[np.arange(len(rows)), rows.label]
    return float(np.average(losses, weights=rows.weight))


def evaluate(scores: np.ndarray, rows: Records) -> dict[str, Any]:
    """`summarise`, the AUC and the gaps' intervals, for scores (n, K) whose highest is decided.

    A small group can make a gap large, or undefined. `without_small_groups` then has that gap among
    the other groups, if two remain. A group is small if it has few rows, or none for a rate.
    """
    decisions, names = scores.argmax(1), rows.schema.groups
    figures = summarise(tally(decisions, rows), names, rows.schema.label_levels)
    for name, size in zip(
        names, sizes := np.bincount(rows.group, minlength=len(names)), strict=True
    ):
        figures["groups"][name]["count"] = int(size)

    intervals, without_small = dict.fromkeys(GAPS.values()), dict.fromkeys(GAPS.values())
    for constraint, key in GAPS.items():
        rates = Sample.of(rows, constraint).rates(decisions)
        if figures[key] is not None:
            intervals[key] = list(rates.interval())
        large = rates.rows.all(0) & (sizes >= _FEWEST_ROWS)
        if len(small := np.flatnonzero(~large & (sizes > 0))) and large.sum() >= 2:
            others = Rates(rates.values, rates.rows * large)
            left_out = [names[index] for index in small.tolist()]
            without_small[key] = {
                "gap": others.gap,
                "interval": list(others.interval()),
                "left_out": left_out,
            }
    classes = range(scores.shape[1] == 2, scores.shape[1])  # each against the rest
    odds = {k: scores[:, k] - np.logaddexp.reduce(np.delete(scores, k, 1).T) for k in classes}
    areas = [a for k in classes if (a := auc(odds[k], rows.label == k, rows.weight)) is not None]
    area = float(np.mean(areas)) if areas else None
    gaps = {"intervals": intervals, "without_small_groups": without_small}
    return {"auc": area} | figures | gaps | {"loss": log_loss(scores, rows)}


def auc(scores: np.ndarray, label: np.ndarray, weight: np.ndarray | None = None) -> float | None:
    """The chance that a positive outscores a negative, a tie counting half."""
    distinct, rank = np.unique(scores, return_inverse=True)
    table = np.bincount(2 * rank + label.astype(np.int64), weight, 2 * len(distinct))
    negatives, positives = table.reshape(-1, 2).T
    wins = positives @ (negatives.cumsum() - negatives / 2)
    return _share(wins, negatives.sum() * positives.sum())


def group_recall(guess: Tensor, group: Tensor, groups: int) -> Tensor:
    """Counts for guesses of the group, as `balanced_accuracy` reads them."""
    return count(guess == group, torch.ones_like(group), group, groups)


def balanced_accuracy(counts: np.ndarray) -> float | None:
    """The mean over the groups present of the share of their members guessed right."""
    recalls = [table[1, 1] / table.sum() for table in counts if table.any()]
    return float(np.mean(recalls)) if len(recalls) > 1 else None


class Fairness(Metric):
    """Accuracy and gaps over many batches and ranks, under keys that never depend on the data."""

    counts: Tensor
    full_state_update = False

    def __init__(self, groups: Sequence[str], classes: int = 2, **options: Any) -> None:
        super().__init__(**options)
        self.groups = groups
        self.add_state(
            "counts", torch.zeros(len(groups), classes, classes, dtype=torch.long), "sum"
        )

    def update(
        self, prediction: Tensor, label: Tensor, group: Tensor, weight: Tensor | None = None
    ) -> None:
        self.counts = self.counts + count(
            prediction, label, group, len(self.groups), weight, len(self.counts[0])
        )

    def compute(self) -> dict[str, Any]:
        return summarise(self.counts.cpu().numpy(), self.groups)


def _rates(table: np.ndarray, k: int) -> dict[str, Any]:
    """The rates of class `k` in one table of counts (label, prediction)."""
    rows, own, decided = table.sum(), table[k].sum(), table[:, k].sum()
    others = np.delete(table, k, 0)
    return {
        "base_rate": _share(own, rows),
        "positive_rate": _share(decided, rows),
        "true_positive_rate": _share(table[k, k], own),
        "false_positive_rate": _share(others[:, k].sum(), others.sum()),
    }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
