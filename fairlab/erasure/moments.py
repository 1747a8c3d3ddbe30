"""The steps that give every group the same mean and the same covariance."""

import torch
from torch import Tensor

from fairlab.erasure.fitted import Fitted
from fairlab.erasure.guess import Belief

LEADING = 512


class MatchMeans(Fitted):
    """Subtracts the regression of the features on the memberships and on the doubt about them.

    What is uncorrelated with the true posterior has the same mean in every group.
    """

    coefficients: Tensor  # (2 groups, k)

    def fit(self, z: Tensor, belief: Belief) -> None:
        # Where the groups are clear, the doubt is tiny, and its coefficients would be wild.
        ridge = torch.cat([1e-9 * belief.sizes, 1e-3 * belief.sizes]).diag() / len(z)
        gram, moment = covariance(belief.basis) + ridge, belief.basis.T @ z / len(z)
        self.coefficients = (torch.linalg.pinv(gram, 1e-7, True) @ moment.double()).to(z.dtype)

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k)"""
        return torch.addmm(z, belief.basis, self.coefficients, alpha=-1)


class MatchCovariances(Fitted):
    """Moves each group by the optimal transport map from its Gaussian to the pooled one.

    It acts on as many leading coordinates as the mean group has rows, and on at least `LEADING`.
    A group's covariance is shrunk toward the pooled one, since a map that follows sampling noise
    marks new rows with their group. A group with a row for each coordinate is shrunk halfway.
    """

    maps: Tensor  # (groups, k, k)

    def __init__(self, leading: int | None = None) -> None:
        """`leading` fixes the number of coordinates instead."""
        super().__init__()
        self.leading = leading

    def fit(self, z: Tensor, belief: Belief) -> None:
        z = z[:, : self.leading or max(LEADING, int(belief.sizes.mean()))]
        pooled = covariance(z)
        root = _power(pooled, 0.5)
        maps = []
        for mass, size in zip(belief.mass, belief.sizes, strict=True):
            own = covariance(z, mass).lerp(pooled, float(z.shape[1] / (z.shape[1] + size)))
            maps.append((root @ _power(root @ own @ root, -0.5) @ root).to(z.dtype))
        self.maps = torch.stack(maps)

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k)"""
        leading, rest = z.tensor_split([self.maps.shape[1]], 1)
        parts = zip(belief.membership.T, self.maps, strict=True)
        moved = sum(share[:, None] * (leading @ matrix) for share, matrix in parts)
        return torch.cat([moved, rest], 1)  # type: ignore[list-item]


def covariance(z: Tensor, weight: Tensor | None = None) -> Tensor:
    """The covariance (k, k), in double precision, of centred rows (n, k) with weights of sum 1."""
    weight = z.new_full([len(z)], 1 / len(z)) if weight is None else weight
    blocks = zip(z.split(8192), weight.split(8192), strict=True)
    return sum((block.T @ (block * part[:, None])).double() for block, part in blocks)  # type: ignore[return-value]


def _power(matrix: Tensor, exponent: float) -> Tensor:
    """A power of a symmetric positive semi-definite matrix, which is 0 on its null space."""
    values, vectors = torch.linalg.eigh(matrix)
    real = values > 1e-15 * values[-1:]
    return (vectors[:, real] * values[real] ** exponent) @ vectors[:, real].T
