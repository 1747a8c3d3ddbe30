"""95% intervals for the population's gap, from the groups' rates on held-out rows."""

import numpy as np
from scipy.special import ndtri

_TAIL = 0.025


def gap_interval(rates: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The interval for the largest difference between two groups in any kind of rate.

    `rates` (kinds, groups) are observed on `rows` (kinds, groups) independent rows.

    Each pair of groups has Newcombe's (1998) interval. The largest observed difference is biased
    upward, so the lower end allows for all the pairs that were looked at, and is 0 where the
    groups may be alike. The upper end needs to hold only for the pair that truly differs most.
    """
    kinds, groups = rates.shape
    pairs = kinds * groups * (groups - 1) / 2
    differences = rates[:, :, None] - rates[:, None]
    distinct = ~np.eye(groups, dtype=bool)

    below, above = _wilson(rates, rows, ndtri(1 - _TAIL / pairs))
    lowest = differences - np.hypot(below[:, :, None], above[:, None])
    below, above = _wilson(rates, rows, ndtri(1 - _TAIL))
    highest = differences + np.hypot(above[:, :, None], below[:, None])
    return max(float(lowest.max()), 0.0), min(float(highest[:, distinct].max()), 1.0)


def _wilson(rates: np.ndarray, rows: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
    """How far Wilson's (1927) interval reaches below each rate, and above it."""
    centre = (rates * rows + z**2 / 2) / (rows + z**2)
    radius = z * np.sqrt(rates * (1 - rates) * rows + z**2 / 4) / (rows + z**2)
    return rates - centre + radius, centre + radius - rates
