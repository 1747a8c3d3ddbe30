"""A penalty on the gap in mean probability (Kamishima, Akaho, Asoh and Sakuma 2012)."""

from typing import Any

import torch
from torch import Tensor

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.criteria import CRITERIA, PARITY
from fairlab.fitting.recipe import Recipe
from fairlab.learners.objective import Objective, balanced_mean, cross_entropy, shares, sums_by
from fairlab.learners.plain import Plain
from fairlab.models.trees import BoostedTrees

# The bound that replaces the penalty by default for trees, which can't follow a penalty, and for a
# table's model that can't see the group, where the penalty would leave a real gap.
MAX_GAP = 0.02
_WEIGHT = 0.5  # of the penalty, by default


class Regularized(Plain):
    """Minimises the cross-entropy plus `weight` times the absolute gap in mean probability.

    With `max_gap`, there is no penalty, and the gap of the hard decisions is bounded instead.
    """

    grows_trees = True  # under `max_gap`

    def __init__(
        self,
        *arguments: Any,
        weight: float | None = None,
        max_gap: float | None = None,
        constraint: str = PARITY,
        balance_classes: bool = False,
        confidence: float | None = None,
        min_ratio: float | None = None,
        strata: str | None = None,
        of_sample: bool = False,
        is_blind: bool = False,
        group_is_input: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        has_trees = isinstance(self.backbone, BoostedTrees)
        needs_rule = has_trees or self.goal.monotone or self.classes > 2
        if (
            is_blind or needs_rule or confidence or min_ratio or strata
        ) and weight is max_gap is None:
            max_gap = MAX_GAP
        if needs_rule and max_gap is None:
            raise InputError(
                "Trees, monotone inputs and more than two classes can't follow a penalty. Set "
                "max_gap in place of the weight."
            )
        self.aim(
            max_gap=max_gap,
            constraint=constraint,
            confidence=confidence,
            min_ratio=min_ratio,
            strata=strata,
        )
        self.weight: Any = None
        if max_gap is None:
            self.weight = _WEIGHT if weight is None else weight
        else:
            self.aim(of_sample=of_sample, knows_group=group_is_input)
        self.balance_classes = balance_classes

    def recipe(self, rows: Records) -> Recipe:
        return Recipe(linear=self.minimum) if self.max_gap is None else super().recipe(rows)

    def objective(self, logits: Tensor, batch: Batch) -> Objective:
        loss = super().objective(logits, batch).loss
        if self.max_gap is not None:
            return Objective(loss)
        if self.balance_classes:
            losses = cross_entropy(logits, batch.label)
            loss = balanced_mean(losses, batch.label.long(), 2, batch.weight)
        gaps = soft_gaps(logits.sigmoid(), batch, self.goal.constraint, self.groups)
        if gaps.shape == (1, 2, 2):  # one rate and two groups make a single gap
            return Objective(loss, self.weight * gaps[0, 1, 0])
        # Several gaps are penalised by the length of their vector, which bounds the largest of
        # them. The small constant makes that length smooth at zero.
        return Objective(loss, penalty=self.weight * (gaps.square().sum() / 2 + 1e-6).sqrt())


def soft_gaps(decisions: Tensor, batch: Batch, constraint: str, groups: int) -> Tensor:
    """For soft or hard decisions (n,), the differences (R, groups, groups) in their R rates.

    A pair with a group that the batch lacks has no gap.
    """
    cell = batch.label.long() * groups + batch.group
    positives, rows = (
        torch.stack([a * sums[:groups] + b * sums[groups:] for a, b in CRITERIA[constraint]])
        for sums in sums_by(decisions, cell, 2 * groups, batch.weight)
    )
    rates = shares(positives, rows)
    return (rates[:, :, None] - rates[:, None]) * (rows[:, :, None] * rows[:, None] > 0)
