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
_MARGIN, _MOST_NOISE = 0.8, 3.0  # in standard errors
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
    def of(cls, goal: Goal, rates: Rates, own: Rates, strata: int) -> Self:
        """For a rule that has about these `rates`, on a model whose decisions have its `own`."""
        bound = _bound(goal, rates)
        variance = _variance(rates, bound)
        noise, margin, give = np.zeros_like(variance), 0.0, np.full_like(variance, _NO_GIVE)
        if goal.confidence is not None:
            margin = _margin(variance, bound, goal.confidence, strata * rates.pairs.sum()) / 2
        elif not goal.of_sample:
            noise, trust = _shrink(own, _variance(own, bound))
            margin, share = (
                _MARGIN * np.sqrt(trust * variance),
                ratio(rates.rows, _total(rates.rows)),
            )
            give += ratio(np.sqrt(variance), _PRICE * share)
        # A rate moves by a row at a time, and would step over any narrower window.
        radius = np.maximum(bound / 2 - margin, ratio(0.5, rates.rows))
        return cls(noise, np.where(rates.rows > 0, radius, 1), give)

    def charges(self, distance: np.ndarray, group: int | slice = slice(None)) -> np.ndarray:
        """For rates that lie `distance` (..., R, G) from the centres, or one group's (..., R)."""
        outside = (np.abs(distance - self.noise[:, group]) - self.radius[:, group]).clip(min=0)
        return outside**2 / (2 * self.give[:, group])

    def charge(self, rates: np.ndarray) -> float:
        """The sum of the charges, at the best of the centres that put some rate on an edge."""
        edges = np.hstack([rates - self.noise + side * self.radius for side in (-1, 1)])
        return float(self.charges(rates - edges.T[:, :, None]).sum(2).min(0).sum())


def _bound(goal: Goal, rates: Rates) -> np.ndarray:
    """(R, 1) the largest difference allowed. A ratio allows a share of the highest rate."""
    bound = np.full((len(rates.values), 1), goal.max_gap, dtype=float)
    if goal.min_ratio is None:
        return bound
    highest = rates.values.max(1, keepdims=True)
    highest = np.minimum(highest, _mean(rates.values, rates.rows) / goal.min_ratio)
    return np.minimum(bound, (1 - goal.min_ratio) * highest)


def _variance(rates: Rates, bound: np.ndarray) -> np.ndarray:
    """The sampling variances, each at the noisiest rate that the bound allows."""
    pooled = (_total(rates.values * rates.rows) + 1) / (_total(rates.rows) + 2)
    edge = np.clip(0.5, pooled - bound, pooled + bound)
    return ratio(edge * (1 - edge), rates.rows)


def _margin(variance: np.ndarray, bound: np.ndarray, confidence: float, pairs: int) -> np.ndarray:
    """(R, 1) what sampling error adds to none of so many differences, with that `confidence`."""
    margin = -ndtri((1 - confidence) / max(pairs, 2)) * np.sqrt(_total(np.sort(variance)[:, -2:]))
    if (margin >= bound).any():
        worst = (margin - bound).argmax()
        least, most = margin.flat[worst], bound.flat[worst]
        raise InputError(
            f"The rows are too few to hold a gap of {most:.3g} with confidence {confidence:g}: "
            f"sampling error alone reaches {least:.3f}. Ask for a larger gap, drop the confidence, "
            f"or bring about {(least / max(most, 1e-3)) ** 2:.1f} times the rows."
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
