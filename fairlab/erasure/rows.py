"""What the steps of an erasure know about the rows, besides their features."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Belief:
    """The estimated groups of n rows."""

    posterior: Tensor  # (n, groups)
    membership: Tensor  # (n, groups) how far a row follows each group's map

    @cached_property
    def basis(self) -> Tensor:
        """The memberships beside the doubt, by which the posterior differs: (n, 2 groups)."""
        return torch.cat([self.membership, self.posterior - self.membership], 1)


@dataclass(frozen=True)
class WeightedBelief(Belief):
    """The rows that an erasure is fitted to."""

    weight: Tensor  # (n,) sums to 1

    @cached_property
    def shares(self) -> Tensor:
        """Each group's share (groups,) of the weight."""
        return (self.weight @ self.membership).clamp_min(1e-12)

    @cached_property
    def mass(self) -> Tensor:
        """Each group's distribution over the rows: (groups, n)."""
        return (self.membership * self.weight[:, None] / self.shares).T

    @cached_property
    def sizes(self) -> Tensor:
        """Each group's effective size (groups,), in rows of equal weight."""
        return self.shares / (self.mass @ self.weight + 1e-12)


def covariance(z: Tensor, weight: Tensor) -> Tensor:
    """The covariance (k, k), in double precision, of centred rows (n, k) with weights of sum 1."""
    blocks = zip(z.split(8192), weight.split(8192), strict=True)
    return sum((block.T @ (block * part[:, None])).double() for block, part in blocks)  # type: ignore[return-value]
