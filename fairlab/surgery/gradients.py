"""The gradients of one update, gathered over batches and ranks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fairlab.errors import InputError
from fairlab.surgery import ranks


class Gradients:
    """A row for each task over the `shared` parameters, and one sum over the other `parameters`.

    All of it lies in one tensor, so the ranks exchange a single message an update.
    """

    def __init__(self, parameters: Sequence[Tensor], shared: Sequence[Tensor], tasks: int) -> None:
        is_shared = {p for p in shared if p.requires_grad}
        if not is_shared <= set(parameters):
            raise InputError("Some shared parameters are not the optimizer's. Give it all of them.")
        self.shared = [p for p in parameters if p in is_shared]
        self.others = [p for p in parameters if p not in is_shared]
        self.parameters = self.shared + self.others
        self.reached: set[Tensor] = set()  # the parameters that some loss has a gradient for
        self.batches = 0

        tasks = tasks if self.shared else 1
        sizes = [tasks * _size(self.shared), _size(self.others), len(self.parameters)]
        dtype = torch.promote_types(parameters[0].dtype, torch.float32)
        self.storage = parameters[0].new_zeros(sum(sizes), dtype=dtype)
        by_task, self.summed, self.reached_anywhere = self.storage.split(sizes)
        self.by_task = by_task.view(tasks, _size(self.shared))

    def add(self, losses: Sequence[Tensor]) -> None:
        """Run backward on one batch's losses: once for each, or once if nothing is shared."""
        losses = losses if self.shared else [sum(losses[1:], losses[0])]
        if len(losses) != len(self.by_task):
            raise InputError("Batches that accumulate into one update need equally many losses.")
        summed = _views(self.summed, self.others)
        for task, loss in enumerate(losses):
            if loss.requires_grad:  # a constant, such as a penalty with nothing to act on, has none
                sums = _views(self.by_task[task], self.shared) + summed
                self._add(loss, sums, retain=task + 1 < len(losses))
        self.batches += 1

    def _add(self, loss: Tensor, sums: Sequence[Tensor], retain: bool) -> None:
        found = torch.autograd.grad(loss, self.parameters, retain_graph=retain, allow_unused=True)
        if present := [i for i, gradient in enumerate(found) if gradient is not None]:
            torch._foreach_add_([sums[i] for i in present], [found[i] for i in present])
            self.reached.update(self.parameters[i] for i in present)

    def average(self) -> None:
        """Turn the sums into means over batches and ranks."""
        if self.batches > 1:
            self.storage /= self.batches
        if ranks.count() > 1:
            here = torch.tensor([p in self.reached for p in self.parameters])
            self.reached_anywhere.copy_(here, non_blocking=True)
            ranks.average(self.storage)
            # Reading the other ranks' flags makes the host wait, so it is done only if it matters.
            if len(self.reached) < len(self.parameters):
                flags = zip(self.parameters, self.reached_anywhere.tolist(), strict=True)
                self.reached = {parameter for parameter, flag in flags if flag}

    def assign(self, update: Tensor) -> None:
        """Set each `.grad` from a flat update, or to None for a parameter that no loss reached."""
        for parameter, view in zip(self.parameters, _views(update, self.parameters), strict=True):
            parameter.grad = view.to(parameter.dtype) if parameter in self.reached else None


def _size(parameters: Sequence[Tensor]) -> int:
    return sum(parameter.numel() for parameter in parameters)


def _views(flat: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """Pieces of `flat` with the parameters' shapes and layouts, as fused optimizers require."""
    pieces = zip(flat.split([p.numel() for p in parameters]), parameters, strict=True)
    return [
        piece.as_strided(p.shape, torch.empty_like(p, device="meta").stride())
        for piece, p in pieces
    ]
