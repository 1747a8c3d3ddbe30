"""Accuracy and fairness, all from counts of group x label x prediction.

Counts add up, so no result depends on batch size or on the number of ranks. A value that the
counts leave undefined is None.
"""

from collections.abc import Sequence
from itertools import compress, product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from fairlab.data.records import Records
from fairlab.evaluation.assessment import COMPARED, Assessment, defined
from fairlab.evaluation.ranking import auc
from fairlab.fitting.confusion import Cells, Confusion, compared_classes, gaps
from fairlab.fitting.criteria import GAPS
from fairlab.fitting.namespaces import softmax
from fairlab.fitting.rates import Rates

_FEWEST_ROWS = 10  # a group with fewer is small: one decision moves its rate by more than 0.1
_KEYS = {  # of each group's rates in `result.json`
    "base_rate": "base_rate",
    "positive_rate": "selection_rate",
    "true_positive_rate": "true_positive_rate",
    "false_positive_rate": "false_positive_rate",
}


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
    kinds, present = compared_classes(len(counts[0])), counts.any((1, 2))
    shares = {  # each (compared classes, groups)
        key: Cells.of([(rate, k) for k in kinds], len(counts[0])).shares(counts)
        for key, rate in _KEYS.items()
    }

    def gap(*keys: str) -> float | None:
        return defined(gaps(np.vstack([shares[key][:, present] for key in keys])))

    groups = {}
    for g, (name, table) in enumerate(zip(names, counts, strict=True)):
        rates = [{key: defined(shares[key][k, g]) for key in _KEYS} for k in range(len(kinds))]
        by_class = {"classes": dict(zip(classes or map(str, kinds), rates, strict=False))}
        groups[name] = {"count": int(table.sum()), **(by_class if rates[1:] else rates[0])}
        groups[name]["accuracy"] = _share(table.trace(), table.sum())
    decided = [] if kinds[1:] else shares["positive_rate"][0, present].tolist()
    hits, sizes = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2)  # by group and label
    return {
        "accuracy": _share(hits.sum(), sizes.sum()),
        "worst_group_accuracy": min((hits[sizes > 0] / sizes[sizes > 0]).tolist(), default=None),
        "balanced_accuracy": balanced_accuracy(counts.sum(0)),
        "majority_accuracy": _share(sizes.sum(0).max(), sizes.sum()),
        "dp_gap": gap("positive_rate"),
        "dp_ratio": _share(min(decided), max(decided)) if decided[1:] else None,
        "equal_opportunity_gap": gap("true_positive_rate"),
        "eo_gap": gap("true_positive_rate", "false_positive_rate"),
        "groups": groups,
    }


def log_loss(scores: np.ndarray, rows: Records) -> float:
    """The mean cross-entropy of the scores (n, K)."""
    losses = -_log_softmax(scores)[np.arange(len(rows)), rows.label]
    return float(np.average(losses, weights=rows.weight))


def evaluate(scores: np.ndarray, rows: Records) -> dict[str, Any]:
    """`summarise`, the AUC and the whole `assessment`, for scores (n, K) whose highest is decided.

    A small group can make a gap large, or undefined. `without_small_groups` then has that gap among
    the other groups, if two remain. A group is small if it has few rows, or none for a rate.
    """
    decisions, names, classes = scores.argmax(1), rows.schema.groups, scores.shape[1]
    table, compared = Confusion.of(decisions, rows), compared_classes(classes)
    figures = summarise(table.counts, names, rows.schema.label_levels)
    sizes = np.bincount(rows.group, minlength=len(names))
    for name, size in zip(names, sizes.tolist(), strict=True):
        figures["groups"][name]["count"] = size

    intervals, without_small = dict.fromkeys(GAPS.values()), dict.fromkeys(GAPS.values())
    for constraint, key in GAPS.items():
        rates = Rates.of(table, Cells.of(list(product(COMPARED[constraint], compared)), classes))
        if figures[key] is not None:
            intervals[key] = list(rates.interval())
        large = rates.rows.all(0) & (sizes >= _FEWEST_ROWS)
        if (left_out := list(compress(names, ~large & (sizes > 0)))) and large.sum() >= 2:
            others = Rates(rates.values, rates.rows * large)
            interval = list(others.interval())
            without_small[key] = {"gap": others.gap, "interval": interval, "left_out": left_out}
    logs = _log_softmax(scores)
    areas = [auc(logs[:, k], rows.label == k, rows.weight) for k in compared]
    known = [area for area in areas if not np.isnan(area)]
    return {
        "auc": float(np.mean(known)) if known else None,
        **figures,
        "intervals": intervals,
        "without_small_groups": without_small,
        "loss": log_loss(scores, rows),
        "assessment": vars(Assessment.of(decisions, rows, softmax(scores)[:, compared])),
    }


def group_recall(guess: Tensor, group: Tensor, groups: int) -> Tensor:
    """The counts (group, guess) of guesses at the group."""
    return count(guess, group, torch.zeros_like(group), 1, classes=groups)[0]


def balanced_accuracy(counts: np.ndarray) -> float | None:
    """The mean recall of the classes that occur in the counts (truth, guess), if two do."""
    hits, sizes = counts.diagonal(), counts.sum(1)
    recalls = hits[sizes > 0] / sizes[sizes > 0]
    return float(recalls.mean()) if len(recalls) > 1 else None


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


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    """(n, K) -> (n, K). Unlike SciPy's, it keeps the order of probabilities that round to 1."""
    shifted = scores.T.astype(np.float64, order="C")
    shifted -= shifted.max(0)
    return (shifted - np.logaddexp.reduce(shifted)).T


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
