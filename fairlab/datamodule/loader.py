"""Cuts batches from tensors that stay on the training device."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.models.classifier import as_input
from fairlab.seeds import stream

Augmentation = Callable[[Tensor], Tensor]


class Shuffler:
    """Draws a new order for each pass, from the `step` of training, so a resumed run agrees."""

    def __init__(self, seed: int, member: int = 0, step: Callable[[], int] = int) -> None:
        self.seed, self.member, self.step = seed, member, step
        self.passes: Counter[int] = Counter()

    def __call__(self, rows: int) -> Tensor:
        step = self.step()
        rng = stream(self.seed, "batches", self.member, step, self.passes[step])
        self.passes[step] += 1
        return torch.from_numpy(rng.permutation(rows))


@dataclass(eq=False)
class Loader:
    """Serves `rows` in batches of at most `size`, or without a size as one batch.

    An epoch is cut into updates of equal size, give or take a row, and those into batches. No row
    is repeated or left out, and an update's rows don't depend on how they are divided.
    """

    rows: Batch
    size: int | None
    device: torch.device
    order: Callable[[int], Tensor] = torch.arange  # of so many rows, in the next pass
    augment: Augmentation | None = None
    # An update's rows are divided among the ranks, and into accumulated batches.
    rank: int = 0
    ranks: int = 1
    accumulated: int = 1
    is_test: bool = False  # test rows that stand in for validation rows: fit nothing to them

    def __post_init__(self) -> None:
        if _fits(self.rows.inputs, self.device):
            self.rows = self.rows.to(self.device)
        count, self.parts = len(self.rows.label), self.ranks * self.accumulated
        self.updates = -(-count // (self.size * self.parts)) if self.size else 1
        self.mean_size = count / (self.updates * self.parts)

    def __len__(self) -> int:
        return self.updates * self.accumulated

    def __iter__(self) -> Iterator[Batch]:
        for batch in map(self._served, self._picks()):
            yield replace(batch, inputs=self.augment(batch.inputs)) if self.augment else batch

    def unaugmented(self, most: int | None = None) -> Iterator[Batch]:
        """All rows, or always the same random `most` of them, and the same on every rank."""
        count = len(self.rows.label)
        rows = torch.arange(count)
        if most is not None and most < count:
            rows = torch.from_numpy(stream(0, "sample").permutation(count)[:most])
        size = 64 if self.rows.inputs.ndim > 2 else 1024
        return map(self._served, rows.tensor_split(-(-len(rows) // size)))

    def _served(self, pick: Tensor | slice) -> Batch:
        batch = self.rows.pick(pick).to(self.device)
        return replace(batch, inputs=as_input(batch.inputs))

    def _picks(self) -> list[Tensor] | list[slice]:
        """The rows of this rank's batches in the next pass over the data."""
        if self.mean_size < 1:  # not raised in a Lightning hook, which would leave torch patched
            raise InputError(
                f"{len(self.rows.label)} training rows can't fill {self.parts} batches an update. "
                "Use fewer devices, or accumulate fewer batches."
            )
        if self.updates * self.parts == 1:
            return [slice(None)]
        rows = self.order(len(self.rows.label))
        updates = rows.to(self.rows.label.device).tensor_split(self.updates)
        mine = slice(self.rank, None, self.ranks)
        return [part for update in updates for part in update.tensor_split(self.parts)[mine]]


def _fits(inputs: Tensor, device: torch.device) -> bool:
    """Whether half of a GPU's free memory holds them. If not, each batch is sent on its own."""
    return device.type != "cuda" or inputs.nbytes < torch.cuda.mem_get_info(device)[0] / 2
