"""Turns a bound on the population's gap into windows for a sample's rates, which are (R, G)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from fairlab.errors import InputError
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Rates, ratio

_GIVE = 0.6  # a rate's `give`, in standard errors
_NO_GIVE = 1e-7
# A rate that the inputs predict is wrong by about this much, plus half its distance from the rest.
_LEAST_MODEL_ERROR = 0.005


@dataclass(frozen=True)
class Windows:
    """Asks that each rate, less its `noise`, lie within its `radius` of a centre that all share."""

    noise: np.ndarray  # the part of a rate that is put down to sampling
    radius: np.ndarray
    give: np.ndarray  # a rate that lies e outside is charged e^2 / (2 give) in accuracy

    @classmethod
    def of(cls, goal: Goal, rates: Rates, plain: Rates, predicted: np.ndarray | None) -> Self:
        """The windows for a rule that has about these `rates`.

        `plain` has those of the model's own decisions. For a rule that is not told the group,
        `predicted` is what its estimate of the group makes of them.
        """
        assert goal.max_gap is not None
        variance = _variance(rates, goal.max_gap)
        noise, margin, give = np.zeros_like(variance), 0.0, np.full_like(variance, _NO_GIVE)
        if goal.confidence is not None:
            margin = _margin(variance, rates, goal.max_gap, goal.confidence) / 2
        elif not goal.of_sample:
            noise, trust = _shrink(plain, predicted, _variance(plain, goal.max_gap))
            margin, give = np.sqrt(trust * variance), give + _GIVE * np.sqrt(variance)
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


def _shrink(
    plain: Rates, predicted: np.ndarray | None, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What shrinking towards a prior takes off each rate, and the share of its distance that stays.

    The prior is the predicted rate, or else the groups' mean. The true rates' variance around it
    is estimated after DerSimonian and Laird (1986).
    """
    precision, groups = ratio(1, variance), _total(plain.rows > 0)
    distance = plain.values if predicted is None else plain.values - predicted
    spread = _total(precision * (distance - _mean(distance, precision)) ** 2) - (groups - 1)
    between = ratio(spread.clip(min=0), _total(precision) - _mean(precision, precision))
    if predicted is None:
        distance = distance - _mean(distance, ratio(plain.rows > 0, between + variance))
        # Three groups or fewer say too little of that variance to be shrunk (Morris 1983).
        removed = ratio(variance, between + variance) * ratio(groups - 3, groups - 1).clip(min=0)
    else:
        model_error = _LEAST_MODEL_ERROR**2 + (predicted - _mean(predicted, plain.rows)) ** 2 / 4
        removed = variance / (between + model_error + variance)
    return removed * distance, 1 - removed


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(_total(weights * values), _total(weights))


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(1, keepdims=True)
