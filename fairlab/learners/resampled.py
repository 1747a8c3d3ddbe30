"""A plain fit to rows redrawn to make label and group independent (Kamiran and Calders 2012)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.fitting.confusion import tally
from fairlab.fitting.fair_model import FairModel
from fairlab.learners.objective import shares
from fairlab.learners.plain import Plain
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
            self.aim(knows_group=True)
        self._rng = stream(self.seed, "resampling")

    def fit_rows(self, rows: Records, members: Sequence[np.ndarray]) -> FairModel:
        if (rows.weight != 1).any() or isinstance(self.backbone, BoostedTrees):
            counts = tally(rows.label, rows).sum(2)
            draws = _draws(torch.from_numpy(counts)).numpy()[rows.group, rows.label]
            return super().fit_rows(rows.replace(weight=draws * rows.weight), members)
        return super().fit_rows(rows[resample(rows.label, rows.group, self._rng)], members)

    def losses(self, member: Classifier, batch: Batch) -> Losses:
        draws = _draws(member.counts.float())[batch.group, batch.label.long()]
        weight = draws if batch.weight is None else draws * batch.weight
        return super().losses(member, replace(batch, weight=weight))


def _draws(counts: Tensor) -> Tensor:
    """A row's expected draws (groups, label), given the training rows' `counts` of that shape."""
    return shares(counts.sum(1, keepdim=True) * counts.sum(0) / counts.sum(), counts)


def resample(label: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw n(group) n(label) / n rows with replacement from each cell that has any."""
    drawn = []
    for in_group in (group == present for present in np.unique(group)):
        for has_label in (label == present for present in np.unique(label)):
            if len(cell := np.flatnonzero(in_group & has_label)):
                drawn.append(rng.choice(cell, round(in_group.sum() * has_label.mean())))
    return np.concatenate(drawn)
