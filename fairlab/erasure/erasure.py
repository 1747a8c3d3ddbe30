"""The whole erasure: estimate the group, then move every group onto one distribution."""

import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fairlab.data.splits import deal_folds
from fairlab.erasure.check import quick_leakage
from fairlab.erasure.fitted import Fitted
from fairlab.erasure.guess import FOLDS, Belief, Guess
from fairlab.erasure.merging import MergeCells
from fairlab.erasure.moments import MatchCovariances, MatchMeans, covariance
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
MAX_ROWS, MAX_ENTRIES, MIN_ROWS = 100_000, 25_000_000, 20_000
WILD = 10  # a row is left out of the fit at this many times the distance that 95% are within
_BLOCK_ENTRIES = 2**21


class _Trial(NamedTuple):
    """One way to finish an erasure, and what the quick probes read from its result."""

    leakage: float
    width: int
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
        shapes = MatchCovariances(), MatchSlices(), MatchCovariances(leading=128)
        self.steps = nn.ModuleList(step for shape in shapes for step in (shape, MatchMeans()))
        self.cells = MergeCells()
        self.register_load_state_dict_pre_hook(_add_cells)

    @property
    def is_fitted(self) -> bool:
        return len(self.centre) > 0

    def forward(self, features: Tensor) -> Tensor:
        """(n, width) -> (n, width), in the features' own floating-point type."""
        if not self.is_fitted:
            return features
        with torch.autocast(features.device.type, enabled=False):
            x = self._standardised(features)
            belief = self.guess(x)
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
            return self.guess(self._standardised(features)).posterior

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
    ) -> None:
        """Learn from `features` (n, width), on their device.

        `group` (n,) numbers the groups from 0 without a gap. `person` (n,) says whose row it is.
        With no `strength`, it checks the result and discards more detail if the group still shows.
        """
        check_strength(strength)
        level = STRENGTH if strength is None else strength
        faint, scarce, rounding = (
            float(np.interp(level, (0, 0.5, 1), values)) for values in (FAINT, SCARCE, ROUNDING)
        )
        if (is_wild := _wild_rows(features, group)).any():
            warnings.warn(
                f"The eraser was fitted without {is_wild.sum():,} of its rows, which lie far from "
                "all others. Look for placeholders such as -999 among the features.",
                Notice,
                stacklevel=2,
            )
            features, group, person = features[~is_wild], group[~is_wild], person[~is_wild]
        device, rng = features.device, stream(seed, "erasure")
        fold = torch.as_tensor(deal_folds(person, FOLDS, rng, [group]), device=device)

        with (
            torch.autocast(device.type, enabled=False),
            torch.random.fork_rng([device] if device.type == "cuda" else []),
        ):
            torch.manual_seed(rng.integers(2**62))
            z = self._fit_scale(features)
            self.guess.fit(z, torch.tensor(group, device=device), fold)
            belief = self.guess(z)
            z = _fit_steps([self.match_means], z, belief)
            self.axes, self.cells = _kept_axes(z, belief, faint, scarce), MergeCells()
            z = z @ self.axes
            erased = _fit_steps(self.steps, z, belief)
            if strength is None:
                self._discard_more(z, erased, belief, group, person)
            spread = (erased.square().sum(1).mean() / len(self.centre)).sqrt()
            self.grid = rounding * 12**0.5 * spread  # rounding errs by its step / sqrt(12)

    def _discard_more(
        self, z: Tensor, erased: Tensor, belief: Belief, group: np.ndarray, person: np.ndarray
    ) -> None:
        """If `erased` (n, k), which the steps made of `z` (n, k), still leaks, discard more detail.

        Features that a few numbers determine lie on a thin sheet for each group. The steps give the
        sheets one outline, but each keeps its own folds, by which a row's neighbours know it. In
        few enough directions the sheets fill the space, and where even that fails, cells mix them.
        """

        def trial(result: Tensor, steps: nn.ModuleList, cells: MergeCells) -> _Trial:
            axes = self.axes[:, : (width := result.shape[1])]
            return _Trial(quick_leakage(result, axes, group, person), width, steps, cells)

        first = trial(erased, self.steps, self.cells)
        if first.leakage <= ALARM:
            return
        trials, variance = [first], z.square().mean(0)
        for width in WIDTHS:
            if width < len(variance) and variance[:width].sum() >= MIN_VARIANCE * variance.sum():
                steps = deepcopy(self.steps)
                trials.append(trial(_fit_steps(steps, z[:, :width], belief), steps, self.cells))
                if trials[-1].leakage > GOAL:
                    break
        if all(each.leakage > GOAL for each in trials):
            merged = _fit_steps([cells := MergeCells()], erased, belief)
            if merged.square().mean() >= MIN_VARIANCE * erased.square().mean():
                trials.append(trial(merged, self.steps, cells))
        # The widest trial that reaches the goal, or else the one that leaks least.
        best = min(reversed(trials), key=lambda each: max(each.leakage, GOAL))
        if best.leakage > max(ALARM, (first.leakage + 0.5) / 2):  # too little gain for the loss
            best = first
        self.axes, self.steps = self.axes[:, : best.width].clone(), best.steps
        self.cells = best.cells
        if best.leakage > ALARM:
            warnings.warn(
                "A quick probe still reads the group from the erased features, with a balanced "
                f"accuracy of {best.leakage:.2f} or more. If some rows belong to the same person, "
                "say whose they are. Otherwise try a strength of 1, and measure the leakage.",
                Notice,
                stacklevel=3,
            )

    def _fit_scale(self, features: Tensor) -> Tensor:
        """Set the centre and the scale, and return the features standardised.

        The columns share one scale, which keeps distances, unless one would drown the others.
        """
        moments = (torch.std_mean(some.double(), 0, correction=0) for some in features.split(64, 1))
        spread, self.centre = map(torch.cat, zip(*moments, strict=True))
        spread = spread if spread.any() else torch.ones_like(spread)
        excess = (spread / (4 * spread[spread > 0].quantile(0.75, interpolation="lower"))).clamp(1)
        self.scale = (excess * (spread / excess).square().mean().sqrt()).float()
        return in_blocks(self._standardised, features)


def check_strength(strength: float | None) -> None:
    if strength is not None and not (isinstance(strength, Real) and 0 <= strength <= 1):
        raise InputError(f"strength must be between 0 and 1, and it is {strength!r}.")


def blocks_of(rows: int, width: int) -> list[slice]:
    """Cuts rows into pieces that are quick to work on."""
    size = max(_BLOCK_ENTRIES // width, 256)
    return [slice(start, start + size) for start in range(0, rows, size)]


def in_blocks(function: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    """Apply a function of rows to any number of them."""
    return torch.cat([function(features[block]) for block in blocks_of(*features.shape)])


def sample_rows(group: np.ndarray, width: int, seed: int) -> np.ndarray:
    """The rows to fit to, in order: all, or a sample that takes from the largest groups first."""
    room = max(min(MAX_ROWS, MAX_ENTRIES // width), MIN_ROWS)
    order = stream(seed, "erasure's rows").permutation(len(group))
    order = order[group[order].argsort(kind="stable")]
    place_in_group = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return np.sort(order[place_in_group.argsort(kind="stable")[:room]])


def _add_cells(erasure: Erasure, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """Older files have no cells."""
    for name, empty in MergeCells().named_buffers(f"{prefix}cells"):
        state.setdefault(name, empty)


def _fit_steps(steps: Iterable[Any], z: Tensor, belief: Belief) -> Tensor:
    """Fit each step to what the one before made of `z` (n, k), and return the last result."""
    for step in steps:
        step.fit(z, belief)
        z = step(z, belief)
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


def _kept_axes(z: Tensor, belief: Belief, faint: float, scarce: float) -> Tensor:
    """The principal axes (width, k) without the weakest, which whitening probes would magnify."""
    variance, axes = torch.linalg.eigh(covariance(z).to(z.dtype))
    variance = variance.cpu().double()  # a GPU's running sums are not deterministic
    below = variance.cumsum(0) / variance.sum()  # the share of an axis and of all weaker ones
    rank = torch.arange(len(variance), 0, -1)  # 1 for the strongest
    smaller_groups = belief.sizes.sort().values[:-1].mean()
    enough = max(float(smaller_groups) / ROWS_PER_DIRECTION, SAFE_DIRECTIONS)
    affordable = (rank <= enough) | (below > scarce)
    kept = affordable & (below > faint) & (variance > 1e-6 * variance[-1])
    kept[-1] = True
    return axes[:, kept].flip(1)
