"""A fairness criterion as a constraint: its rates and gaps on a batch."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.fitting.criteria import CRITERIA
from fairlab.learners.objective import shares, sums_by


@dataclass(frozen=True)
class Constraint:
    name: str
    groups: int

    def gaps(self, decisions: Tensor, batch: Batch) -> Tensor:
        """For soft or hard decisions (n,), the differences (R, groups, groups) in their R rates.

        A pair with a group that the batch lacks has no gap.
        """
        cell = batch.label.long() * self.groups + batch.group
        positives, rows = map(
            self._by_rate, sums_by(decisions, cell, 2 * self.groups, batch.weight)
        )
        rates = shares(positives, rows)
        return (rates[:, :, None] - rates[:, None]) * (rows[:, :, None] * rows[:, None] > 0)

    def _by_rate(self, table: Tensor) -> Tensor:
        """Turns sums (2 * groups,) by label and group into sums (R, groups) by rate and group."""
        negative, positive = table.unflatten(-1, (2, self.groups)).unbind(-2)
        return torch.stack([a * negative + b * positive for a, b in CRITERIA[self.name]], -2)
