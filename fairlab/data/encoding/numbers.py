"""The features of a numeric column.

Standardising is enough for most columns. Wild values and heavy tails would flatten all other
rows, so such a column gets further features. The column itself always stays a linear combination
of them, so a truly linear effect can still be fitted exactly.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

_WILD_GAP = 4.0  # wild values lie past a gap this many times as wide as the values before it
_HEAVY = 1.5  # a tail is heavy if the deviation is this many times what the quartiles suggest
_NORMAL_IQR = 1.349  # the distance between a standard normal distribution's quartiles
_FEW_VALUES = 20  # a column with no more is a scale or a count, and has no tail to speak of
_GLANCE = 2000  # the size of the sample that tells whether a long column needs a closer look
_NORMAL_SCORES = np.linspace(-3, 3, 25)


@dataclass(frozen=True)
class Number:
    """A standardised number. A missing one counts as the mean, flagged if training had any."""

    mean: float
    scale: float
    flags_missing: bool
    low: float = -np.inf  # values are clipped to `low` and `high` before they are standardised
    high: float = np.inf
    # What clipping takes off: each feature rises from 0 to 1 between a start and an end.
    ramps: list[list[float]] = field(default_factory=list)
    # For a heavy tail, the rank on a normal scale, which takes these `quantiles` to these `scores`.
    quantiles: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @classmethod
    def standardising(cls, values: np.ndarray) -> Self:
        """Nothing but the mean and the standard deviation, whatever the column's shape."""
        missing = np.isnan(values)
        known = (values[~missing] if missing.any() else values).astype(np.float64, copy=False)
        if not len(known) or known.min() == known.max():
            # A constant teaches nothing, so other values met later must not move a prediction.
            return cls(0.0, np.inf, 0 < len(known) < len(values))
        return cls(float(known.mean()), float(known.std()), len(known) < len(values))

    @classmethod
    def fit(cls, values: np.ndarray, *, with_rank: bool = True) -> Self:
        """Without a rank, a linear model is linear in the column, apart from its wild values."""
        if len(values) > 2 * _GLANCE:  # a sample with the extremes spares most columns a sort
            extremes = np.fmin.reduce(values), np.fmax.reduce(values)
            glance = cls.fit(np.append(values[:: len(values) // _GLANCE + 1], extremes))
            if not glance.ramps and not glance.quantiles and np.isfinite(glance.scale):
                return cls.standardising(values)

        ordered = np.sort(values[~np.isnan(values)]).astype(np.float64, copy=False)
        if not len(ordered) or ordered[0] == ordered[-1]:
            return cls.standardising(values)
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        above, below = _wild_ramps(distinct), -_wild_ramps(-distinct[::-1])
        low = float(below[0, 0]) if len(below) else -np.inf
        high = float(above[0, 0]) if len(above) else np.inf
        tame = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
        if len(tame) < _FEW_VALUES or tame[0] == tame[-1]:  # no bulk that others could be far from
            return cls.standardising(values)

        mean, scale = float(tame.mean()), float(tame.std())
        ramps = [*below.tolist(), *above.tolist()]
        code = cls(mean, scale, len(ordered) < len(values), low, high, ramps)
        quartiles = tame[[len(tame) // 4, 3 * len(tame) // 4]]
        is_heavy = scale > _HEAVY * np.ptp(quartiles) / _NORMAL_IQR and len(distinct) > _FEW_VALUES
        return code._with_rank(tame) if is_heavy and with_rank else code

    def _with_rank(self, ordered: np.ndarray) -> Self:
        places = (ndtr(_NORMAL_SCORES) * len(ordered)).astype(int)
        quantiles, tie = np.unique(ordered[places], return_inverse=True)
        scores = np.bincount(tie, _NORMAL_SCORES) / np.bincount(tie)
        scores -= np.interp(ordered, quantiles, scores).mean()
        return replace(self, quantiles=quantiles.tolist(), scores=scores.tolist())

    @property
    def width(self) -> int:
        return 1 + len(self.ramps) + bool(self.quantiles) + self.flags_missing

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(n,) -> (n, width) float32: the number, its ramps, its rank and its flag."""
        values = values.astype(np.float64, copy=False)
        encoded = np.empty((self.width, len(values)), dtype=np.float32)
        is_clipped = self.low > -np.inf or self.high < np.inf
        tame = values.clip(self.low, self.high) if is_clipped else values
        encoded[0] = (tame - self.mean) / self.scale
        for place, (start, end) in enumerate(self.ramps, 1):
            encoded[place] = ((values - start) / (end - start)).clip(0, 1)
        if self.quantiles:
            encoded[1 + len(self.ramps)] = np.interp(values, self.quantiles, self.scores)
        if (missing := np.isnan(values)).any():
            encoded[:, missing] = 0
        if self.flags_missing:
            encoded[-1] = missing
        return encoded.T


def _wild_ramps(distinct: np.ndarray) -> np.ndarray:
    """Up to two ramps (ramps, 2): across the first wide gap above the middle, and beyond it.

    `distinct` holds the sorted distinct values. Since each counts once, a code such as 9999 is
    found however many rows have it.
    """
    quartile = (len(distinct) - 1) // 4
    upper = distinct[len(distinct) // 2 :]
    gaps = np.flatnonzero(np.diff(upper) > _WILD_GAP * (upper[:-1] - distinct[quartile]))
    edges = np.unique([upper[gaps[0]], upper[gaps[0] + 1], upper[-1]]) if len(gaps) else upper[:0]
    return np.column_stack([edges[:-1], edges[1:]])
