"""The steps that give every group the same mean and the same covariance."""

import torch
from torch import Tensor

from fairlab.erasure.fitted import Fitted
from fairlab.erasure.rows import Belief, WeightedBelief, covariance

LEADING = 512


class MatchMeans(Fitted):
    """Subtracts the regression of the features on the memberships and on the doubt about them.

    What is uncorrelated with the true posterior has the same mean in every group.
    """

    coefficients: Tensor  # (2 groups, k)

    def fit(self, z: Tensor, rows: WeightedBelief) -> None:
        # Where the groups are clear, the doubt is tiny, and its coefficients would be wild.
        ridge = torch.cat([1e-9 * rows.shares, 1e-3 * rows.shares]).diag()
        gram = covariance(rows.basis, rows.weight) + ridge
        moment = (rows.basis * rows.weight[:, None]).T @ z
        self.coefficients = (torch.linalg.pinv(gram, 1e-7, True) @ moment.double()).to(z.dtype)

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k)"""
        return torch.addmm(z, belief.basis, self.coefficients, alpha=-1)


class MatchCovariances(Fitted):
    """Moves each group by the optimal transport map from its Gaussian to the pooled one.

    It acts on the `leading` coordinates. With None, those are as many as the mean group has rows,
    and at least `LEADING`. A group's covariance is shrunk toward the pooled one, since a map that
    follows sampling noise marks new rows with their group.
    """

    maps: Tensor  # (groups, k, k)

    def __init__(self, leading: int | None, trust: float) -> None:
        """With k coordinates, a group of k / `trust` rows is shrunk halfway."""
        super().__init__()
        self.leading, self.trust = leading, trust

    def fit(self, z: Tensor, rows: WeightedBelief) -> None:
        z = z[:, : self.leading or max(LEADING, int(rows.sizes.mean()))]
        pooled = covariance(z, rows.weight)
        root = _power(pooled, 0.5)
        maps = []
        for mass, size in zip(rows.mass, rows.sizes, strict=True):
            shrinkage = float(z.shape[1] / (z.shape[1] + self.trust * size))
            own = covariance(z, mass).lerp(pooled, shrinkage)
            maps.append((root @ _power(root @ own @ root, -0.5) @ root).to(z.dtype))
        self.maps = torch.stack(maps)

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k)"""
        leading, rest = z.tensor_split([self.maps.shape[1]], 1)
        parts = zip(belief.membership.T, self.maps, strict=True)
        moved = sum(share[:, None] * (leading @ matrix) for share, matrix in parts)
        return torch.cat([moved, rest], 1)  # type: ignore[list-item]


def _power(matrix: Tensor, exponent: float) -> Tensor:
    """A power of a symmetric positive semi-definite matrix, which is 0 on its null space."""
    values, vectors = torch.linalg.eigh(matrix)
    real = values > 1e-15 * values[-1:]
    return (vectors[:, real] * values[real] ** exponent) @ vectors[:, real].T
