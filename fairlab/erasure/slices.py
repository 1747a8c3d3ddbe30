"""The step that gives every group the same shape, where means and covariances can't tell.

It is max-sliced transport (Dai and Seljak 2021): find the directions along which the groups'
distributions differ most, match their quantiles there, and repeat.
"""

import torch
from torch import Tensor

from fairlab.erasure.fitted import Fitted
from fairlab.erasure.guess import Belief

LEADING = 64  # the coordinates in which directions are sought
SLICES = 16  # orthogonal directions in one round
ROUNDS = 32
KNOTS = 13  # the quantiles that are matched along each direction
SEARCH_STEPS = 12  # gradient steps in the search for one round's directions
SEARCH_ROWS = 10_000  # the search looks at a sample of this many rows
PRIOR_ROWS = 50  # a group of this size moves half of the way


class MatchSlices(Fitted):
    """Moves each group's quantiles onto the common ones, along a few directions in each round."""

    directions: Tensor  # (rounds, leading, slices)
    knots: Tensor  # (rounds, groups, slices, KNOTS) each group's quantiles
    shifts: Tensor  # (rounds, groups, slices, KNOTS) from those to the common ones

    def fit(self, z: Tensor, belief: Belief) -> None:
        z = z[:, :LEADING]
        levels = torch.special.ndtr(torch.linspace(-2.4, 2.4, KNOTS)).to(z)
        trust = (belief.sizes / (belief.sizes + PRIOR_ROWS))[:, None, None]
        rounds = []
        for _ in range(min(ROUNDS, 1 + len(z) // 200)):
            directions = _search(z, belief)
            knots = _quantiles((z @ directions).T, belief.mass, levels)
            shifts = trust * (torch.tensordot(belief.sizes / len(z), knots, 1) - knots)
            z = _move(z, belief, directions, knots, shifts)
            rounds.append((directions, knots, shifts))
        self.directions, self.knots, self.shifts = map(torch.stack, zip(*rounds, strict=True))

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k)"""
        leading, rest = z.tensor_split([self.directions.shape[1]], 1)
        for parts in zip(self.directions, self.knots, self.shifts, strict=True):
            leading = _move(leading, belief, *parts)
        return torch.cat([leading, rest], 1)


@torch.enable_grad()
def _search(z: Tensor, belief: Belief) -> Tensor:
    """Orthonormal directions (k, slices) on which the groups' characteristic functions differ."""
    some = torch.randperm(len(z), device=z.device)[:SEARCH_ROWS]
    z, mass = z[some], belief.mass[:, some]
    mass = mass / mass.sum(1, keepdim=True).clamp_min(1e-12)
    shares = belief.membership.mean(0)
    contrast = (mass - shares @ mass) * shares[:, None].sqrt()
    variance = z.square().mean(0)
    free = torch.randn(z.shape[1], min(SLICES, z.shape[1])).to(z).requires_grad_()
    optimizer = torch.optim.Adam([free], 0.3, betas=(0.7, 0.9), maximize=True)
    for _ in range(SEARCH_STEPS):
        directions = torch.linalg.qr(free).Q
        along = z @ (directions / (variance @ directions.square() + 1e-12).sqrt())
        difference = sum(
            (contrast @ wave(frequency * along)).square().sum(0) / frequency
            for frequency in (1, 2)
            for wave in (torch.sin, torch.cos)
        )
        optimizer.zero_grad()
        torch.sqrt(difference + 1e-12).sum().backward()  # type: ignore[arg-type]
        optimizer.step()
    return torch.linalg.qr(free.detach()).Q


def _quantiles(values: Tensor, mass: Tensor, levels: Tensor) -> Tensor:
    """The quantiles (groups, slices, levels) of `values` (slices, n) under each group's `mass`."""
    ordered, order = values.sort(1)
    # In whole numbers, since a GPU's running sums of fractions are not deterministic.
    mass, levels = ((2**40 * each).long() for each in (mass, levels.repeat(len(values), 1)))
    places = (torch.searchsorted(own[order].cumsum(1), levels) for own in mass)
    return torch.stack([ordered.gather(1, at.clamp(max=values.shape[1] - 1)) for at in places])


def _move(z: Tensor, belief: Belief, directions: Tensor, knots: Tensor, shifts: Tensor) -> Tensor:
    """Apply one round to `z` (n, k). Each row follows the groups' shifts by its memberships."""
    along = directions.T @ z.T
    by_group = zip(belief.membership.T, knots, shifts, strict=True)
    shift = sum(share * _interpolate(along, x, y) for share, x, y in by_group)
    return torch.addmm(z, shift.T, directions.T)  # type: ignore[union-attr]


def _interpolate(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Row by row, the broken line through `x` and `y` at `at`. It is level beyond the ends."""
    right, last = torch.ones_like(at, dtype=torch.long), x.shape[1] - 1
    for power in reversed(range(last.bit_length())):  # a bisection, as ONNX has no `searchsorted`
        further = (right + 2**power).clamp(max=last)
        right = further.where(x.gather(1, further - 1) < at, right)
    start, end = x.gather(1, right - 1), x.gather(1, right)
    fraction = ((at - start) / (end - start + 1e-4)).clamp(0, 1)
    return y.gather(1, right - 1).lerp(y.gather(1, right), fraction)
