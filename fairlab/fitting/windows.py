"""Turns a bound on the population's gap into windows for a sample's rates, which are (R, G)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from fairlab.errors import InputError
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Rates, ratio

# What is paid for each of a group's decisions that must change, in correct decisions, if its rate
# lies one standard error outside its window.
_PRICE = 4.5
_MOST_NOISE = 3.0  # standard errors
_NO_GIVE = 1e-7


@dataclass(frozen=True)
class Windows:
    """Asks that each rate, less its `noise`, lie within its `radius` of a centre that all share.

    A rate that lies e outside is charged e^2 / (2 give) in accuracy. The larger a group is, and the
    better its rate is known, the less give it has.
    """

    noise: np.ndarray  # the part of a rate that is put down to sampling
    radius: np.ndarray
    give: np.ndarray

    @classmethod
    def of(cls, goal: Goal, rates: Rates, own: Rates) -> Self:
        """For a rule that has about these `rates`, on a model whose decisions have its `own`."""
        assert goal.max_gap is not None
        variance = _variance(rates, goal.max_gap)
        noise, margin, give = np.zeros_like(variance), 0.0, np.full_like(variance, _NO_GIVE)
        if goal.confidence is not None:
            margin = _margin(variance, rates, goal.max_gap, goal.confidence) / 2
        elif not goal.of_sample:
            noise, trust = _shrink(own, _variance(own, goal.max_gap))
            margin, share = np.sqrt(trust * variance), ratio(rates.rows, _total(rates.rows))
            give += ratio(np.sqrt(variance), _PRICE * share)
        # A rate moves by a row at a time, and would step over any narrower window.
        radius = np.maximum(goal.max_gap / 2 - margin, ratio(0.5, rates.rows))
        return cls(noise, np.where(rates.rows > 0, radius, 1), give)

    def charges(self, distance: np.ndarray, group: int | slice = slice(None)) -> np.ndarray:
        """For rates that lie `distance` (..., R, G) from the centres, or one group's (..., R)."""
        outside = (np.abs(distance - self.noise[:, group]) - self.radius[:, group]).clip(min=0)
        return outside**2 / (2 * self.give[:, group])

    def charge(self, rates: np.ndarray) -> float:
        """The sum of the charges, at the best of the centres that put some rate on an edge."""
        edges = np.hstack([rates - self.noise + side * self.radius for side in (-1, 1)])
        return float(self.charges(rates - edges.T[:, :, None]).sum(2).min(0).sum())


def _variance(rates: Rates, max_gap: float) -> np.ndarray:
    """The sampling variances, each at the noisiest rate that the bound allows."""
    pooled = (_total(rates.values * rates.rows) + 1) / (_total(rates.rows) + 2)
    edge = np.clip(0.5, pooled - max_gap, pooled + max_gap)
    return ratio(edge * (1 - edge), rates.rows)


def _margin(variance: np.ndarray, rates: Rates, max_gap: float, confidence: float) -> np.ndarray:
    """(R, 1) what sampling error adds to no pair's difference, with that `confidence`."""
    z = -ndtri((1 - confidence) / max(rates.pairs.sum(), 2))
    margin = z * np.sqrt(_total(np.sort(variance)[:, -2:]))
    if (least := margin.max()) >= max_gap:
        raise InputError(
            f"The rows are too few to hold a gap of {max_gap:g} with confidence {confidence:g}: "
            f"sampling error alone reaches {least:.3f}. Ask for a larger gap, drop the confidence, "
            f"or bring about {(least / max(max_gap, 1e-3)) ** 2:.1f} times the rows."
        )
    return margin


def _shrink(rates: Rates, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What shrinking towards the mean takes off each rate, and the share that it leaves.

    The true rates' variance is estimated after DerSimonian and Laird (1986). Three groups or fewer
    say too little of it to be shrunk at all (Morris 1983).
    """
    values, precision, groups = rates.values, ratio(1, variance), _total(rates.rows > 0)
    spread = _total(precision * (values - _mean(values, precision)) ** 2) - (groups - 1)
    between = ratio(spread.clip(min=0), _total(precision) - _mean(precision, precision))
    removed = ratio(variance, between + variance) * ratio(groups - 3, groups - 1).clip(min=0)
    noise = removed * (values - _mean(values, ratio(rates.rows > 0, between + variance)))
    # One small group that really differs is not lost among large ones (Efron and Morris 1972).
    limit = _MOST_NOISE * np.sqrt(variance)
    return noise.clip(-limit, limit), 1 - removed


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(_total(weights * values), _total(weights))


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(1, keepdims=True)
