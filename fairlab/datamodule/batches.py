"""Batches cut from tensors that stay on the training device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from fairlab.errors import InputError
from fairlab.models.classifier import as_input
from fairlab.seeds import stream

Augmentation = Callable[[Tensor], Tensor]


class Batch(NamedTuple):
    inputs: Tensor  # (n, width) floats; images are (n, h, w, 3) uint8 stored, (n, 3, h, w) served
    label: Tensor  # (n,) 0.0 or 1.0
    group: Tensor  # (n,) int64
    source: Tensor  # (n,) int64

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(field.to(device, non_blocking=device.type == "cuda") for field in self))


@dataclass(frozen=True)
class Division:
    """How the rows of one update are divided: among ranks, and into accumulated batches."""

    rank: int = 0
    ranks: int = 1
    accumulated: int = 1


class Batches:
    """A loader. With `order` (seed, member) it shuffles; without a `size` it serves one batch.

    An epoch is cut into updates of equal size, give or take a row, and those into batches. No row
    is repeated or left out, and an update's rows don't depend on how they are divided.
    """

    def __init__(
        self,
        rows: Batch,
        size: int | None,
        device: torch.device,
        order: tuple[int, int] | None = None,
        augment: Augmentation | None = None,
        division: Division | None = None,
    ) -> None:
        self.rows = rows.to(device) if _fits(rows.inputs, device) else rows
        self.device, self.order, self.augment = device, order, augment
        self.restart(0)
        self.division = division if size and division else Division()
        count, self.parts = len(rows.label), self.division.ranks * self.division.accumulated
        if count < self.parts:
            raise InputError(
                f"{count} training rows can't fill {self.parts} batches an update. "
                "Lower trainer.devices or trainer.accumulate_grad_batches."
            )
        self.updates = -(-count // (size * self.parts)) if size else 1
        self.mean_size = count / (self.updates * self.parts)

    def __len__(self) -> int:
        return self.updates * self.division.accumulated

    def __iter__(self) -> Iterator[Batch]:
        for pick in self._picks():
            batch = Batch(*(field[pick] for field in self.rows)).to(self.device)
            inputs = as_input(batch.inputs)
            yield batch._replace(inputs=self.augment(inputs) if self.augment else inputs)

    def _picks(self) -> list[Tensor] | list[slice]:
        """The rows of this rank's batches in the next pass over the data."""
        if self.updates * self.parts == 1:
            return [slice(None)]
        rows = torch.arange(len(self.rows.label))
        if self.order:
            seed, member = self.order
            rows = torch.from_numpy(
                stream(seed, "batches", member, self.start, self.laps).permutation(len(rows))
            )
        self.laps += 1
        updates = rows.to(self.rows.label.device).tensor_split(self.updates)
        mine = slice(self.division.rank, None, self.division.ranks)
        return [part for update in updates for part in update.tensor_split(self.parts)[mine]]

    def restart(self, step: int) -> None:
        """From here on, shuffle by the run's `step`, and not by this loader's past."""
        self.start, self.laps = step, 0


def _fits(inputs: Tensor, device: torch.device) -> bool:
    """Whether half of a GPU's free memory holds them. If not, each batch is sent on its own."""
    return device.type != "cuda" or inputs.nbytes < torch.cuda.mem_get_info(device)[0] / 2
