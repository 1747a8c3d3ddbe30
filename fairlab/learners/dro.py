"""Parity under every nearby reweighting of the groups (Wang et al. 2020)."""

from typing import Any

import torch
from torch import Tensor

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.defenses.selection import assumed_clean
from fairlab.fitting.linear import LinearSolver
from fairlab.fitting.logistic import Logistic
from fairlab.learners.base import Learner
from fairlab.learners.dataloaders import features_of
from fairlab.learners.objective import Objective, shares

_STIFFNESS = 20.0  # the weight of the augmented Lagrangian's quadratic term
_ROUNDS = 3  # of the method of multipliers, for each slack
_ASCENT = 0.01  # the share of a full multiplier update that one minibatch makes
_SAMPLE = 4096  # rows on which a network is checked for constant decisions after each epoch


class DRO(Learner):
    """Minimises the loss while each group's positive rate stays within `slack` of the overall one.

    That must hold however a share (N - K) / N of the group's weight is moved. The constraints
    enter by an augmented Lagrangian, and the slack doubles for as long as the model is constant.
    """

    multipliers: Tensor
    slack: Tensor
    compares_sources = True
    takes_classes = False
    replays = False  # the multipliers move between steps

    def __init__(
        self,
        *arguments: Any,
        sources: int,
        max_corrupted: int | None,
        slack: float = 0.01,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self.radius = 1 - assumed_clean(sources, max_corrupted) / sources
        self.register_buffer("slack", torch.tensor(max(slack, 1e-4)))
        self.register_buffer("multipliers", torch.zeros(2, self.groups))

    def objective(self, logits: Tensor, batch: Batch) -> Objective:
        worst = worst_deviations(
            logits.sigmoid(), batch.group, self.groups, self.radius, batch.weight
        )
        excess = worst - self.slack
        pressure = (self.multipliers + _STIFFNESS * excess).relu()
        self._pressure = pressure.detach()  # what a full update would set the multipliers to
        penalty = pressure.square().sum() / (2 * _STIFFNESS)
        return Objective(super().objective(logits, batch).loss, penalty=penalty)

    def minimum(self, records: Records, *unused: Any) -> Logistic:
        rows = Batch.of_records(records).to(self.device)
        solver = LinearSolver(rows.inputs)
        while True:
            for _ in range(_ROUNDS):
                solver.minimise(lambda logits: self.objective(logits, rows), max_iterations=20)
                self.objective(solver.logits(), rows)
                self.multipliers = self._pressure
            if not self._loosen(solver.logits()):
                return solver.fit()

    def on_train_batch_end(self, *_: Any) -> None:
        if not self.is_solved:
            self.multipliers = self.multipliers.lerp(self._pressure, _ASCENT)

    def on_train_epoch_end(self) -> None:
        if not self.is_solved:
            self.post_training.measure_norms(self)
            rows = features_of(self, self.model, self.trainer.train_dataloader, _SAMPLE)
            self._loosen(self.model.logits(rows.inputs))

    def _loosen(self, logits: Tensor) -> bool:
        """Double the slack if 99% of the decisions are the same, and say whether it was doubled.

        A slack of 1 constrains nothing, so it stops there.
        """
        constant = not 0.01 < (logits > 0).float().mean() < 0.99
        if loosen := constant and bool(self.slack < 1):
            self.slack = 2 * self.slack
        return loosen


def worst_deviations(
    p: Tensor, group: Tensor, groups: int, radius: float, rows: Tensor | None = None
) -> Tensor:
    """How far above and below the mean of `p` (n,) each group's mean can be pushed: (2, groups).

    Within total variation `radius`, the worst reweighting takes that much weight from the
    group's lowest rows and puts it on the highest row of all, or the other way round. `rows` (n,)
    is how much each row counts.
    """
    rows = torch.ones_like(p) if rows is None else rows
    ordered, order = p.sort()
    member = (group[order] == torch.arange(groups, device=p.device)[:, None]) * rows[order]
    size = member.sum(1, keepdim=True)
    # A GPU adds in any order, which in single precision would change the sums from run to run.
    weight, below = shares(member, size), shares(member.double().cumsum(1).to(size.dtype), size)
    without_lowest = torch.minimum(weight, (below - radius).relu()) @ ordered
    without_highest = torch.minimum(weight, (1 - radius - below + weight).relu()) @ ordered
    highest = without_lowest + radius * ordered[-1]
    lowest = without_highest + radius * ordered[0]
    mean = (p * rows).mean() / rows.mean()
    return torch.stack([highest - mean, mean - lowest]) * (size[:, 0] > 0)
