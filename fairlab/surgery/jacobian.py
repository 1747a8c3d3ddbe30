"""The matrix of per-task gradients, held so that its Gramian neither overflows nor vanishes."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Jacobian:
    """Task i's gradient is `sizes[i] * directions[i]`."""

    directions: Tensor  # (tasks, values), at least float32, with each row's largest entry near 1
    sizes: Tensor  # (tasks,) powers of two, so that dividing by them loses nothing

    @classmethod
    def of(cls, gradients: Tensor) -> "Jacobian":
        """From the gradients (tasks, values), which it rescales in place."""
        gradients = gradients.to(torch.promote_types(gradients.dtype, torch.float32))
        largest = torch.maximum(gradients.amax(dim=1), -gradients.amin(dim=1))
        sizes = largest.clamp(min=torch.finfo(torch.float32).tiny).log2().floor().exp2()
        widest = torch.float32 if gradients.is_mps else torch.float64
        return cls(gradients.div_(sizes[:, None]), sizes.to(widest))

    def gramian(self, loss_scale: Tensor | float = 1.0) -> Tensor:
        """The (tasks, tasks) inner products of the gradients, as if the losses were unscaled."""
        sizes = self.sizes / loss_scale
        return self.directions @ self.directions.T * sizes.outer(sizes)

    def combine(self, weights: Tensor) -> Tensor:
        """The (values,) sum of the gradients under (tasks,) weights."""
        return (weights * self.sizes).to(self.directions.dtype) @ self.directions
