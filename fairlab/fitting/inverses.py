"""The inverse Hessians that BFGS keeps for many problems at once, in two forms."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass
class Dense:
    """A matrix for each problem."""

    matrices: Tensor  # (P, d, d)

    def __getitem__(self, problems: Tensor) -> Self:
        return type(self)(self.matrices[problems])

    def times(self, rows: Tensor) -> Tensor:
        """(P, k, d) -> (P, k, d), each problem's rows times its matrix."""
        return rows @ self.matrices

    def add(self, u: Tensor, v: Tensor) -> None:
        """Add u v' + v u' to each problem's matrix, given both as (P, d)."""
        self.matrices.baddbmm_(torch.stack([u, v], 2), torch.stack([v, u], 1))


@dataclass
class Factored:
    """One matrix from which all problems start, and each one's updates as they were given.

    A wide problem is solved in far fewer steps than it has weights, so these are much the smaller.
    """

    shared: Tensor  # (d, d)
    left: Tensor  # (P, 2 x updates, d)
    right: Tensor

    def __getitem__(self, problems: Tensor) -> Self:
        return type(self)(self.shared, self.left[problems], self.right[problems])

    def times(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(rows @ self.shared, rows @ self.left.mT, self.right)

    def add(self, u: Tensor, v: Tensor) -> None:
        self.left = torch.cat([self.left, torch.stack([u, v], 1)], 1)
        self.right = torch.cat([self.right, torch.stack([v, u], 1)], 1)


def inverted(curvature: Tensor, problems: int) -> Dense | Factored:
    """From a rough Hessian for each problem (P, d, d), or one (d, d) for all of them."""
    ridged = curvature.clone()
    diagonal = ridged.diagonal(dim1=-2, dim2=-1)
    diagonal += 1e-4 * (diagonal.amax(-1, keepdim=True) + 1e-2)
    identity = torch.eye(ridged.shape[-1], dtype=ridged.dtype, device=ridged.device)
    root = torch.linalg.solve_triangular(torch.linalg.cholesky(ridged), identity, upper=False)
    if curvature.ndim == 3:
        return Dense(root.mT @ root)
    nothing = root.new_zeros(problems, 0, len(root))
    return Factored(root.mT @ root, nothing, nothing)
