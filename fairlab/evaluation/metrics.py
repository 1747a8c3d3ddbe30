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

_ODDS = "true_positive_rate", "false_positive_rate"
_FEWEST_ROWS = 10  # a group with fewer is small: one decision moves its rate by more than 0.1


def count(
    prediction: Tensor, label: Tensor, group: Tensor, groups: int, weight: Tensor | None = None
) -> Tensor:
    """The rows' counts (groups, label, prediction), given each of those for every row (n,)."""
    cell = 4 * group + 2 * label.long() + prediction.long()
    # A GPU adds in any order, which in single precision would change the sums from run to run.
    weight = torch.ones_like(cell) if weight is None else weight.double()
    return weight.new_zeros(4 * groups).index_add_(0, cell, weight).view(-1, 2, 2)


def summarise(counts: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """The figures of `result.json` for counts (groups, label, prediction)."""
    groups = {name: _rates(table) for name, table in zip(names, counts, strict=True)}
    present = [rates for rates in groups.values() if rates["accuracy"] is not None]
    overall = _rates(counts.sum(axis=0))
    base, recall, fallout = (overall[k] for k in ("base_rate", *_ODDS))

    def gap(rate: str) -> float | None:
        values = [rates[rate] for rates in present]
        return None if len(values) < 2 or None in values else max(values) - min(values)

    odds = [value for rate in _ODDS if (value := gap(rate)) is not None]
    right, rows = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2)  # by group and label
    return {
        "accuracy": overall["accuracy"],
        "worst_group_accuracy": min((right[rows > 0] / rows[rows > 0]).tolist(), default=None),
        "balanced_accuracy": None if None in (recall, fallout) else (recall + 1 - fallout) / 2,
        "majority_accuracy": None if base is None else max(base, 1 - base),
        "dp_gap": gap("positive_rate"),
        "equal_opportunity_gap": gap("true_positive_rate"),
        "eo_gap": max(odds) if len(odds) == 2 else None,
        "groups": groups,
    }


def tally(decisions: np.ndarray, rows: Records) -> np.ndarray:
    """`count` for the decided classes (n,) of some records."""
    cell = 4 * rows.group + 2 * rows.label + decisions
    return np.bincount(cell, rows.weight, 4 * len(rows.schema.groups)).reshape(-1, 2, 2)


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
    figures = summarise(tally(decisions, rows), names)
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
    area = auc(scores[:, 1] - scores[:, 0], rows.label, rows.weight)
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

    def __init__(self, groups: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self.groups = groups
        self.add_state("counts", torch.zeros(len(groups), 2, 2, dtype=torch.long), "sum")

    def update(
        self, prediction: Tensor, label: Tensor, group: Tensor, weight: Tensor | None = None
    ) -> None:
        self.counts = self.counts + count(prediction, label, group, len(self.groups), weight)

    def compute(self) -> dict[str, Any]:
        return summarise(self.counts.cpu().numpy(), self.groups)


def _rates(table: np.ndarray) -> dict[str, Any]:
    """The rates in one table of counts (label, prediction)."""
    return {
        "count": int(table.sum()),
        "base_rate": _share(table[1].sum(), table.sum()),
        "positive_rate": _share(table[:, 1].sum(), table.sum()),
        "true_positive_rate": _share(table[1, 1], table[1].sum()),
        "false_positive_rate": _share(table[0, 1], table[0].sum()),
        "accuracy": _share(table.trace(), table.sum()),
    }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
