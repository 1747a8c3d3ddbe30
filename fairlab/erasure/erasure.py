"""The whole erasure: estimate the group, then move every group onto one distribution."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real

import numpy as np
import torch
from torch import Tensor, nn

from fairlab.data.splits import deal_folds
from fairlab.erasure.cells import MergeCells
from fairlab.erasure.check import quick_leakage
from fairlab.erasure.fitted import Fitted
from fairlab.erasure.guess import FOLDS, Guess
from fairlab.erasure.moments import MatchCovariances, MatchMeans
from fairlab.erasure.rows import Belief, WeightedBelief, covariance
from fairlab.erasure.slices import MatchSlices
from fairlab.errors import InputError, Notice
from fairlab.seeds import stream

# Given no strength, the eraser starts at this one, and goes further if its own probe finds a leak.
STRENGTH = 0.5
ALARM = 0.6  # a higher leakage is a leak
GOAL = 0.54  # it then keeps as many directions as leak no more than this
WIDTHS = (4, 8, 16, 32, 64)  # the numbers of directions that are tried
MIN_VARIANCE = 0.6  # the share that must survive this

# Each of these has a value for the strengths 0, 0.5 and 1, between which it is interpolated.
# The weakest directions are dropped, up to this share of the variance.
FAINT = (0.0, 0.001, 0.1)
# More are dropped, up to this share, while a group has too few rows for the directions that remain.
SCARCE = (0.0, 0.025, 0.1)
# The result is rounded, which adds an error of this share of the features' spread.
ROUNDING = (0.0, 0.0, 0.55)

ROWS_PER_DIRECTION = 8  # a group with fewer rows for each direction has too few
SAFE_DIRECTIONS = 64  # this many directions are never too many
# The fit samples its rows to stay within the first two limits, but takes at least `MIN_ROWS`.
MAX_ROWS, MAX_CELLS, MIN_ROWS = 100_000, 25_000_000, 20_000
WILD = 10  # a row is left out of the fit at this many times the distance that 95% are within
_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class _Trial:
    """One way to finish an erasure, and what the quick probes read from its result."""

    leakage: float
    axes: Tensor
    steps: nn.ModuleList
    cells: MergeCells


class Erasure(Fitted):
    """Maps features (n, width) to ones that hold less of the group. Unfitted, it is the identity.

    If z is independent of the posterior P(group | x), it is independent of the group. So the steps
    match the distributions of rows with different posteriors, and never need a row's true group.
    """

    centre: Tensor  # (width,) in double precision, for features with a large offset
    scale: Tensor  # (width,)
    axes: Tensor  # (width, k) the directions that are kept, the strongest first
    grid: Tensor  # () the step to which the result is rounded, or 0

    def __init__(self) -> None:
        super().__init__()
        self.guess, self.match_means = Guess(), MatchMeans()
        self.steps = nn.ModuleList(
            [
                *(MatchCovariances(leading=None, trust=1), MatchMeans()),
                *(MatchSlices(), MatchMeans()),
                *(MatchCovariances(leading=128, trust=2), MatchMeans()),
            ]
        )
        self.cells = MergeCells()

    @property
    def is_fitted(self) -> bool:
        return len(self.centre) > 0

    def forward(self, features: Tensor) -> Tensor:
        """(n, width) -> (n, width), in the features' own floating-point type."""
        if not self.is_fitted:
            return features
        with torch.autocast(features.device.type, enabled=False):
            x = self._standardised(features)
            belief = Belief(*self.guess(x))
            z = self.match_means(x, belief) @ self.axes
            for step in self.steps:
                z = step(z, belief)
            x = self.cells(z, belief) @ self.axes.T
            rounded = ((x / self.grid).round() * self.grid).where(self.grid > 0, x)
            x = x + (rounded - x).detach()  # the gradient passes as if nothing were rounded
            return torch.addcmul(self.centre, x, self.scale).to(features.dtype)

    def posterior(self, features: Tensor) -> Tensor:
        """The groups' probabilities (n, groups) that the erasure acts on."""
        with torch.autocast(features.device.type, enabled=False):
            return self.guess(self._standardised(features))[0]

    def _standardised(self, features: Tensor) -> Tensor:
        return ((features - self.centre) / self.scale).to(self.scale.dtype)

    @torch.inference_mode(False)
    @torch.no_grad()
    def fit(
        self,
        features: Tensor,
        group: np.ndarray,
        person: np.ndarray,
        *,
        strength: float | None,
        seed: int,
        checked: np.ndarray | None = None,
    ) -> None:
        """Learn from `features` (n, width), on their device.

        `group` (n,) numbers the groups from 0 without a gap. `person` (n,) says whose row it is.
        With no `strength`, it checks the result and discards more detail if the group still shows.
        `checked` (n,) takes the place of `person` in that check.
        """
        check_strength(strength)
        level = STRENGTH if strength is None else strength
        faint, scarce, rounding = (
            float(np.interp(level, (0, 0.5, 1), values)) for values in (FAINT, SCARCE, ROUNDING)
        )
        checked = person if checked is None else checked
        if (is_wild := _wild_rows(features, group)).any():
            warnings.warn(
                f"The eraser was fitted without {is_wild.sum():,} of its rows, which lie far from "
                "all others. Look for placeholders such as -999 among the features.",
                Notice,
                stacklevel=2,
            )
            features, group, person = features[~is_wild], group[~is_wild], person[~is_wild]
            checked = checked[~is_wild]
        device, rng = features.device, stream(seed, "erasure")
        _, person, rows_a_person = np.unique(person, return_inverse=True, return_counts=True)
        # A person with many rows counts for more than one with a single row, but not in full.
        weight = torch.tensor(rows_a_person[person] ** -0.25, dtype=torch.float32, device=device)
        weight /= weight.sum()
        fold = torch.as_tensor(deal_folds(person, FOLDS, rng, [group]), device=device)

        with (
            torch.autocast(device.type, enabled=False),
            torch.random.fork_rng([device] if device.type == "cuda" else []),
        ):
            torch.manual_seed(rng.integers(2**62))
            z = self._fit_scale(features, weight)
            self.guess.fit(z, torch.tensor(group, device=device), weight, fold)
            posterior, membership = self.guess(z)
            rows = WeightedBelief(posterior, membership, weight)
            self.match_means.fit(z, rows)
            z = self.match_means(z, rows)
            self.axes, self.cells = _kept_axes(z, rows, faint, scarce), MergeCells()
            z = z @ self.axes
            erased = _fit_steps(self.steps, z, rows)
            if strength is None:
                self._tighten(z, erased, rows, group, checked)
            spread = (weight @ erased.square().sum(1) / len(self.centre)).sqrt()
            self.grid = rounding * 12**0.5 * spread  # rounding errs by its step / sqrt(12)

    def _tighten(
        self, z: Tensor, erased: Tensor, rows: WeightedBelief, group: np.ndarray, person: np.ndarray
    ) -> None:
        """If `erased` (n, k), which the steps made of `z` (n, k), still leaks, discard more detail.

        Features that a few numbers determine lie on a thin sheet for each group. The steps give the
        sheets one outline, but each keeps its own folds, by which a row's neighbours know it. In
        few enough directions the sheets fill the space, and where even that fails, cells mix them.
        """

        def trial(result: Tensor, steps: nn.ModuleList, cells: MergeCells) -> _Trial:
            axes = self.axes[:, : result.shape[1]].clone()
            return _Trial(quick_leakage(result, axes, group, person), axes, steps, cells)

        first = best = trial(erased, self.steps, self.cells)
        if first.leakage <= ALARM:
            return
        variance = (rows.weight @ z.square()).cpu().cumsum(0)
        for width in WIDTHS:
            if width < z.shape[1] and variance[width - 1] >= MIN_VARIANCE * variance[-1]:
                steps = deepcopy(self.steps)
                narrow = trial(_fit_steps(steps, z[:, :width], rows), steps, self.cells)
                if narrow.leakage <= GOAL or best is first:
                    best = narrow
                if narrow.leakage > GOAL:
                    break
        if best.leakage > ALARM:
            cells = MergeCells()
            cells.fit(erased, rows)
            merged = cells(erased, rows)
            kept, whole = (rows.weight @ values.square().sum(1) for values in (merged, erased))
            if kept >= MIN_VARIANCE * whole:
                best = min(best, trial(merged, self.steps, cells), key=lambda t: t.leakage)
        if best.leakage > max(ALARM, (first.leakage + 0.5) / 2):  # too little gain for the loss
            best = first
        self.axes, self.steps, self.cells = best.axes, best.steps, best.cells
        if best.leakage > ALARM:
            warnings.warn(
                "A quick probe still reads the group from the erased features, with a balanced "
                f"accuracy of {best.leakage:.2f} or more. If some rows belong to the same person, "
                "say whose they are. Otherwise try a strength of 1, and measure the leakage.",
                Notice,
                stacklevel=3,
            )

    def _fit_scale(self, features: Tensor, weight: Tensor) -> Tensor:
        """Set the centre and the scale, and return the features standardised.

        The columns share one scale, which keeps distances, unless one would drown the others.
        """
        blocks = blocks_of(*features.shape)

        def mean(values: Callable[[Tensor], Tensor]) -> Tensor:
            return torch.stack([weight[b].double() @ values(features[b]) for b in blocks]).sum(0)

        first = features[0].double()  # relative to a row, a constant column is exactly 0
        self.centre = first + mean(lambda rows: rows - first)
        spread = mean(lambda rows: (rows - self.centre).square()).sqrt()
        spread = spread if spread.any() else torch.ones_like(spread)
        excess = (spread / (4 * spread[spread > 0].quantile(0.75, interpolation="lower"))).clamp(1)
        self.scale = (excess * (spread / excess).square().mean().sqrt()).float()
        return in_blocks(self._standardised, features)


def check_strength(strength: float | None) -> None:
    if strength is not None and not (isinstance(strength, Real) and 0 <= strength <= 1):
        raise InputError(f"strength must be between 0 and 1, and it is {strength!r}.")


def blocks_of(rows: int, width: int) -> list[slice]:
    """Cuts rows into pieces that are quick to work on."""
    size = max(_BLOCK_CELLS // width, 256)
    return [slice(start, start + size) for start in range(0, rows, size)]


def in_blocks(function: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    """Apply a function of rows to any number of them."""
    return torch.cat([function(features[block]) for block in blocks_of(*features.shape)])


def sample_rows(group: np.ndarray, width: int, seed: int) -> np.ndarray:
    """The rows to fit to, in order: all, or a sample that takes from the largest groups first."""
    room = max(min(MAX_ROWS, MAX_CELLS // width), MIN_ROWS)
    order = stream(seed, "erasure's rows").permutation(len(group))
    order = order[group[order].argsort(kind="stable")]
    place_in_group = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return np.sort(order[place_in_group.argsort(kind="stable")[:room]])


def _fit_steps(steps: nn.ModuleList, z: Tensor, rows: WeightedBelief) -> Tensor:
    """Fit each step to what the one before made of `z` (n, k), and return the last result."""
    for step in steps:
        step.fit(z, rows)  # type: ignore[operator]
        z = step(z, rows)
    return z


def _wild_rows(features: Tensor, group: np.ndarray) -> np.ndarray:
    """A mask of the rows so far from their group's median that they would set every moment."""
    members = [np.flatnonzero(group == own) for own in range(group.max() + 1)]
    samples = (features[rows[:: len(rows) // 500 + 1]] for rows in members)
    # On the CPU, since a GPU finds no medians deterministically.
    medians = torch.stack([s.cpu().double().median(0).values for s in samples]).to(features.device)
    blocks = ((features[b] - medians[group[b].copy()]) for b in blocks_of(*features.shape))
    distance = torch.cat([block.norm(dim=1) for block in blocks]).cpu().numpy()
    usual = np.array([np.median(distance[rows]) for rows in members])[group]
    limit = WILD * usual.clip(min=np.quantile(distance, 0.95))
    return (distance > limit) & (limit > 0)


def _kept_axes(z: Tensor, rows: WeightedBelief, faint: float, scarce: float) -> Tensor:
    """The principal axes (width, k) without the weakest, which whitening probes would magnify."""
    variance, axes = torch.linalg.eigh(covariance(z, rows.weight).to(z.dtype))
    variance = variance.cpu().double()  # a GPU's running sums are not deterministic
    below = variance.cumsum(0) / variance.sum()  # the share of an axis and of all weaker ones
    rank = torch.arange(len(variance), 0, -1)  # 1 for the strongest
    smaller_groups = rows.sizes.sort().values[:-1].mean()
    enough = max(float(smaller_groups) / ROWS_PER_DIRECTION, SAFE_DIRECTIONS)
    affordable = (rank <= enough) | (below > scarce)
    kept = affordable & (below > faint) & (variance > 1e-6 * variance[-1])
    kept[-1] = True
    return axes[:, kept].flip(1)
