"""A plain fit to rows redrawn to make label and group independent (Kamiran and Calders 2012)."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.fitting.gap_rule import Goal
from fairlab.learners.objective import shares, sums_by
from fairlab.learners.plain import Plain
from fairlab.learners.solving import Fit
from fairlab.models.classifier import Classifier
from fairlab.models.trees import BoostedTrees
from fairlab.seeds import stream
from fairlab.surgery.stepper import Losses


class Resampled(Plain):
    """Redraws the rows for a linear model, and otherwise weighs each row by its expected draws.

    A network can't choose its batches, and trees would meet a row's copies among the held-out rows.
    Rows that have sample weights are not redrawn either.
    """

    own_losses = False
    grows_trees = True

    def __init__(self, *arguments: Any, group_is_input: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if group_is_input and isinstance(self.backbone, BoostedTrees):
            # The method rests on an offset for each group, which trees stop too early to learn.
            self.goal, self.knows_group = Goal(max_gap=None, calibrates_groups=True), True
        self._rng = stream(self.seed, "resampling")

    def solve(self, member: Classifier, rows: Batch) -> Fit:
        if rows.weight is not None or isinstance(member.backbone, BoostedTrees):
            cell = 2 * rows.group + rows.label.long()
            counts = sums_by(rows.label, cell, 2 * self.groups, rows.weight)[1]
            return super().solve(member, _reweighed(rows, counts.view(-1, 2)))
        drawn = resample(rows.label.cpu().numpy(), rows.group.cpu().numpy(), self._rng)
        return super().solve(member, rows.pick(torch.from_numpy(drawn)))

    def losses(self, member: Classifier, batch: Batch) -> Losses:
        return super().losses(member, _reweighed(batch, member.counts.float()))


def _reweighed(batch: Batch, counts: Tensor) -> Batch:
    """Weigh each row by its expected draws, given the training rows' `counts` (groups, label)."""
    independent = counts.sum(1, keepdim=True) * counts.sum(0) / counts.sum()
    draws = shares(independent, counts)[batch.group, batch.label.long()]
    return replace(batch, weight=draws if batch.weight is None else draws * batch.weight)


def resample(label: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw n(group) n(label) / n rows with replacement from each cell that has any."""
    drawn = []
    for in_group in (group == present for present in np.unique(group)):
        for has_label in (label == 0, label == 1):
            if len(cell := np.flatnonzero(in_group & has_label)):
                drawn.append(rng.choice(cell, round(in_group.sum() * has_label.mean())))
    return np.concatenate(drawn)
