"""Turns a bound on the population's gap into bounds on a sample's rates.

Rates are arrays (R, G), for the R rates of a criterion in G groups, and `rows` holds the number
of independent rows behind each. A rate over no rows is free.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtri

from fairlab.errors import InputError
from fairlab.fitting.sample import ratio

SIGNIFICANCE = 0.05  # a difference that luck gives less often than this counts as real
_DRAWS = 20_000


@dataclass(frozen=True)
class Windows:
    """Asks that each rate, less its `luck`, lie within its `radius` of a centre that all share."""

    luck: np.ndarray  # (R, G) the part of a rate that is put down to sampling
    radius: np.ndarray  # (R, G)
    error: np.ndarray  # (R, G) a rate's standard error
    rows: np.ndarray  # (R, G)

    @classmethod
    def for_sample(cls, rates: np.ndarray, rows: np.ndarray, max_gap: float) -> Self:
        """Windows in which the sample's own gap is at most `max_gap`."""
        return cls._of(np.zeros_like(rates), max_gap / 2, rates, rows)

    @classmethod
    def for_population(cls, rates: np.ndarray, rows: np.ndarray, max_gap: float) -> Self:
        """Windows in which the population's gap is `max_gap` on average, for the plain `rates`.

        Half of the groups may end at either edge of the window, and the highest of their true
        rates lies beyond it. So the window narrows by that maximum's expectation (Blom 1958),
        and by a third of a standard error at least, since a gap grows with errors of either sign.
        """
        noise, trust = _luck(rates, rows, level=0.5)
        at_edge = np.maximum(np.count_nonzero(rows, axis=1, keepdims=True) / 2, 1)
        overshoot = np.maximum(ndtri((at_edge - 0.375) / (at_edge + 0.25)), 1 / 3)
        radius = max_gap / 2 - overshoot * np.sqrt(trust * variances(rates, rows))
        return cls._of(noise, radius, rates, rows)

    @classmethod
    def with_confidence(
        cls, rates: np.ndarray, rows: np.ndarray, max_gap: float, confidence: float
    ) -> Self:
        """Windows in which the population's gap is at most `max_gap` with that `confidence`.

        The window is the widest for which that holds when the noisiest groups sit at opposite
        edges, with normal sampling errors.
        """
        error = np.sqrt(variances(rates, rows))
        side = 1 - 2 * ((-error).argsort(1).argsort(1) % 2)
        noise = np.random.default_rng(0).standard_normal((_DRAWS, *error.shape)) * error

        def likely_gap(radius: float) -> float:
            return float(np.quantile(_gap(side * radius + noise, rows), confidence))

        if (least := likely_gap(0)) >= max_gap:
            raise InputError(
                f"The rows are too few to hold a gap of {max_gap:g} with confidence "
                f"{confidence:g}: sampling error alone reaches {least:.3f}. Ask for a larger gap, "
                f"drop the confidence, or bring about {(least / max(max_gap, 1e-3)) ** 2:.1f} "
                "times the rows."
            )
        low, high = 0.0, max_gap / 2
        for _ in range(10):
            middle = (low + high) / 2
            low, high = (middle, high) if likely_gap(middle) <= max_gap else (low, middle)
        return cls._of(np.zeros_like(rates), low, rates, rows)

    @classmethod
    def _of(
        cls, luck: np.ndarray, radius: np.ndarray | float, rates: np.ndarray, rows: np.ndarray
    ) -> Self:
        # A rate moves by a row at a time, and would step over any narrower window.
        radius = np.where(rows > 0, np.maximum(radius, ratio(np.asarray(0.5), rows)), 1)
        return cls(luck, radius, np.sqrt(variances(rates, rows)), rows)

    def widened(self, errors: float) -> Self:
        """These windows, wider by so many standard errors on either side."""
        return replace(self, radius=self.radius + errors * self.error)

    def without(self, freed: np.ndarray) -> Self:
        """These windows, except that the rates in the mask `freed` (R, G) may be anything."""
        return replace(self, radius=np.where(freed, 1, self.radius))

    def excess(self, rates: np.ndarray) -> np.ndarray:
        """For rates (..., R, G), how far they are from fitting into the windows (...,)."""
        true = rates - self.luck
        return ((true - self.radius).max(-1) - (true + self.radius).min(-1)).max(-1).clip(min=0)

    def total_fine(self, rates: np.ndarray, fine: np.ndarray) -> float:
        """The sum of each rate's distance from its window times its `fine`, at the best centres."""
        true = rates - self.luck
        # The sum is piecewise linear in a centre, so it is least where some rate is on an edge.
        centres = np.hstack([true - self.radius, true + self.radius]).T[:, :, None]  # (2 G, R, 1)
        distance = (np.abs(true - centres) - self.radius).clip(min=0)
        return float((fine * distance).sum(2).min(0).sum())


def _gap(rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The largest difference (...,) between two groups in rates (..., R, G)."""
    highest, lowest = np.where(rows > 0, rates, -1), np.where(rows > 0, rates, 2)
    return (highest.max(-1) - lowest.min(-1)).max(-1).clip(min=0)


def exceeds_beyond_noise(rates: np.ndarray, rows: np.ndarray, max_gap: float) -> bool:
    """Whether the gap is above `max_gap` once all that may well be luck is taken out."""
    return bool(_gap(rates - _luck(rates, rows, 1 - SIGNIFICANCE)[0], rows) > max_gap)


def _luck(rates: np.ndarray, rows: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The part of each rate that shrinking towards the mean removes, and the share that it keeps.

    The variance between the groups' true rates is estimated after DerSimonian and Laird (1986),
    from the spread beyond what alike groups stay under with probability `level`. No rate loses
    more than luck can explain (Efron and Morris 1972), so one small group that really differs
    is not lost among large ones that don't.
    """
    variance = variances(rates, rows)
    precision = ratio(np.ones_like(variance), variance)
    present = np.maximum(np.count_nonzero(rows, axis=1, keepdims=True), 2)

    def deviations(weights: np.ndarray) -> np.ndarray:
        return rates - ratio(_total(weights * rates), _total(weights))

    spread = _total(precision * deviations(precision) ** 2) - chdtri(present - 1, 1 - level)
    scale = _total(precision) - ratio(_total(precision**2), _total(precision))
    between = ratio(spread.clip(min=0), scale)
    trust = ratio(between, between + variance)
    limit = ndtri((1 + level ** (1 / present)) / 2) * np.sqrt(variance)
    removed = (1 - trust) * deviations(ratio(rows > 0, between + variance))
    return removed.clip(-limit, limit), trust


def variances(rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rates' sampling variances if the groups were alike."""
    pooled = (_total(rates * rows) + 1) / (_total(rows) + 2)
    return ratio(pooled * (1 - pooled), rows)


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(1, keepdims=True)
