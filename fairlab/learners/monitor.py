"""Gathers an epoch's figures on the device, and turns them into one point of the curves."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fairlab.datamodule.batches import Batch
from fairlab.evaluation.metrics import Fairness, balanced_accuracy, group_recall

TAGS = {
    "accuracy": "val/accuracy",
    "dp_gap": "val/dp_gap",
    "adversary": "val/adversary",
    "cosine": "gradients/cosine",
    "conflict_rate": "gradients/conflict_rate",
}


class Monitor(nn.Module):
    def __init__(self, groups: Sequence[str]) -> None:
        super().__init__()
        self.fairness = Fairness(groups, sync_on_compute=False)
        self.curves: dict[str, list[float | None]] = {}
        self.gramians: list[Tensor] = []  # of the training steps since the last point
        self._recalls: list[Tensor] = []

    def observe(self, batch: Batch, scores: Tensor, guess: Tensor | None) -> None:
        """A validation batch, with its scores (n,) and any guesses at its groups (n,)."""
        self.fairness.update(scores > 0, batch.label, batch.group)
        if guess is not None:
            self._recalls.append(group_recall(guess, batch.group, len(self.fairness.groups)))

    def conclude(self, epoch: int) -> dict[str, float]:
        """Add a point to the curves and start afresh. Returns those figures that are defined."""
        figures = self.fairness.compute()
        point = {"accuracy": figures["accuracy"], "dp_gap": figures["dp_gap"]}
        if self._recalls:
            point["adversary"] = balanced_accuracy(torch.stack(self._recalls).sum(0).cpu().numpy())
        if self.gramians or "cosine" in self.curves:
            point |= _conflicts(self.gramians)
        self.fairness.reset()
        self._recalls, self.gramians = [], []
        for name, value in {"epoch": epoch, **point}.items():
            self.curves.setdefault(name, []).append(value)
        return {name: value for name, value in point.items() if value is not None}


def _conflicts(gramians: list[Tensor]) -> dict[str, float | None]:
    """Over the steps that have a cosine: one that overflowed or had a zero gradient has none."""
    products = torch.stack(gramians).cpu() if gramians else torch.empty(0, 2, 2)
    cosines = products[:, 0, 1] / (products[:, 0, 0].sqrt() * products[:, 1, 1].sqrt())
    known = cosines[cosines.isfinite()]
    figures = {"cosine": known, "conflict_rate": (known < 0).float()}
    return {name: values.mean().item() if len(known) else None for name, values in figures.items()}
