"""An adversary that sees only the logit (Wadsworth, Vera and Piech 2018)."""

from typing import Any

import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.learners.base import Learner
from fairlab.learners.objective import Objective, cross_entropy

_NEWTON_STEPS = 5


class Adversarial(Learner):
    """Minimises the cross-entropy minus `weight` times the loss of a logistic guesser of the group.

    The guesser, which the paper calls the adversary, is refitted to its optimum at every evaluation
    instead of being chased by gradient steps. That turns the game into a plain minimisation.
    """

    takes_classes = False

    def __init__(self, *arguments: Any, weight: float = 0.5, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.weight = weight

    def objective(self, logits: Tensor, batch: Batch) -> Objective:
        with torch.autocast(logits.device.type, enabled=False):
            guessing = adversary_loss(logits, batch.group, self.groups, batch.weight)
        return Objective(super().objective(logits, batch).loss, penalty=-self.weight * guessing)


def adversary_loss(
    logits: Tensor, group: Tensor, groups: int, rows: Tensor | None = None
) -> Tensor:
    """The least balanced cross-entropy of telling a group from the rest by the logits (n,).

    `rows` (n,) is how much each row counts.
    """
    rows = torch.ones_like(logits) if rows is None else rows
    # Each group is set against the rest. With two groups, both would pose the same problem.
    sides = torch.arange(1 if groups == 2 else 0, groups, device=group.device)
    member = (group == sides[:, None]).float()  # (sides, n)
    inside = (member * rows).sum(1, keepdim=True)
    outside = ((1 - member) * rows).sum(1, keepdim=True)
    weight = rows * torch.where(member > 0, 1 / inside, 1 / outside) / 2 * (inside * outside > 0)

    # The logits are squashed, since a few enormous ones would blind a logistic guesser.
    seen = (logits / 2).tanh()
    x = torch.stack([seen - seen.mean(), torch.ones_like(seen)])  # (2, n)
    with torch.no_grad():
        line, ridge = x.new_zeros(len(sides), 2), 1e-4 * torch.eye(2, device=x.device)
        for _ in range(_NEWTON_STEPS):
            p = (line @ x).sigmoid()
            slope = (weight * (p - member)) @ x.T + line @ ridge
            hessian = ((weight * p * (1 - p))[:, None] * x) @ x.T + ridge
            line -= torch.linalg.solve_ex(hessian, slope).result
    return (weight * cross_entropy(line @ x, member)).sum(1).mean()
