"""How well scores rank the rows and match their labels, and how certain that is."""

import numpy as np

from fairlab.fitting.rates import Rates, ratio


def auc(scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray) -> float:
    """The chance that a positive outscores a negative, a tie counting half. NaN without both."""
    return _auc_and_influence(scores, is_positive, weight)[0]


def auc_interval(
    scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray, person: np.ndarray
) -> tuple[float, float, float]:
    """The AUC and its 95% interval, for arrays (n,).

    Its variance is DeLong's (1988) by person, or Hanley and McNeil's (1982) where that is larger,
    as it is if a few rows happen to be ranked perfectly.
    """
    area, influence = _auc_and_influence(scores, is_positive, weight)
    m, n = _kish(weight * is_positive), _kish(weight * ~is_positive)
    return area, *_limits(area, 3 * m * n / (m + n + 1), influence, person)


def calibration_interval(
    chances: np.ndarray, is_positive: np.ndarray, weight: np.ndarray, person: np.ndarray
) -> tuple[float, float, float]:
    """The mean probability less the share of positives, and its 95% interval."""
    share = weight / weight.sum()
    expected, seen = share @ chances, min(share @ is_positive, 1)
    influence = share * (is_positive - chances - (seen - expected))
    low, high = _limits(seen, _kish(weight), influence, person)
    return expected - seen, expected - high, expected - low


def _auc_and_influence(
    scores: np.ndarray, is_positive: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    distinct, rank = np.unique(scores, return_inverse=True)
    cell = 2 * rank + is_positive
    table = np.bincount(cell, weight, 2 * len(distinct)).reshape(-1, 2).T.copy()
    if not (totals := table.sum(1)).all():
        return np.nan, np.zeros(len(scores))
    shares = table / totals[:, None]
    negatives_below, positives_below = shares.cumsum(1) - shares / 2
    area = min(float(shares[1] @ negatives_below), 1.0)
    placements = np.column_stack([1 - positives_below, negatives_below])
    return area, weight * ((placements - area) / totals).take(cell)


def _kish(weight: np.ndarray) -> float:
    return float(ratio(weight.sum() ** 2, weight @ weight))


def _limits(
    share: float, rows: float, influence: np.ndarray, person: np.ndarray
) -> tuple[float, float]:
    """The interval of a rate over so many `rows`, or over fewer if its people vary more."""
    by_person = np.bincount(np.unique(person, return_inverse=True)[1], influence)
    excess = ratio(by_person @ by_person * rows, np.array(share * (1 - share)))
    rates = Rates(np.array([[share]]), np.array([[rows / max(float(excess), 1)]]))
    low, high = rates.limits()
    return low.item(), high.item()
