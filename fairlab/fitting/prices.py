"""The Lagrange multipliers of the windows on the groups' rates, by Newton's method.

Saying yes to a row is worth its margin, and adds to each group's rate as far as the row is likely
to count there. With a price on each rate, the best rule says yes where the margin exceeds the
row's price (Menon and Williamson 2018; Xian and Zhao 2024).

A multiplier is the accuracy that the rule gives up to move a rate by one unit. For a group that the
inputs hardly reveal it is huge, since that rate moves only if everyone's decisions do. So each
multiplier has a limit, which rises with the evidence that there is more to correct than luck.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit, ndtr

from fairlab.fitting.sample import Sample, ratio
from fairlab.fitting.windows import SIGNIFICANCE, Windows, variances

_STEPS = 36


def find_prices(
    *,
    margin: np.ndarray,
    joint: np.ndarray,
    decide: Callable[[np.ndarray], np.ndarray],
    sample: Sample,
    windows: Windows,
    limit: np.ndarray,
    blur: float,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Prices (2, G) that enforce the windows ever more firmly, and the last multipliers (R, G).

    Args:
        margin: What a yes to each row (n,) is worth.
        joint: Each row's probabilities (n, 2, G) of the labels and groups. They only steer the
            steps, and the rates are always counted with the true labels and groups.
        decide: Gives the decisions (n,) for some prices.
        sample: The rows.
        windows: The bounds on their rates.
        limit: The largest multipliers (R, G) for a difference that may be luck.
        blur: The size of the ripple that `decide` adds to the prices.
    """
    shape = windows.radius.shape
    weight = sample.weight / sample.weight.sum()
    counted = (sample.criterion @ joint).reshape(len(margin), -1)
    per_share = ratio((sample.mass > 0).ravel(), weight @ counted)
    influence = counted * per_share  # (n, R G) how much a yes adds to each rate
    variance = np.where(windows.error > 0, windows.error**2, 1).ravel()

    path = [np.zeros((2, sample.groups))]
    multipliers, least_slack = np.zeros((2, len(variance)))
    surplus = margin
    aim = 0.98  # the share of the windows' radius to aim at
    for progress in np.linspace(0, 1, _STEPS):
        # A rate may miss its window by `slack` times its multiplier. The slack shrinks from step
        # to step, unless that would push the multiplier over its limit.
        due_slack = variance / (1e-4 * 1e5**progress)
        slack = np.maximum(due_slack, least_slack)

        # The first steps look at soft decisions, which lead the way across tied scores.
        width = max(0.2 * 0.1**progress, blur)
        soft = expit(surplus / width)
        rates = sample.rates(soft if progress < 0.5 else decide(path[-1]))
        if progress > 0.65:  # hard rates jump about, so aim further inside until they fit
            enforced = windows.without((slack > due_slack).reshape(shape))
            aim = 0.8 * aim if enforced.excess(rates) else min(1.1 * aim, 0.98)
        slopes = (influence.T * (weight * soft * (1 - soft) / width)) @ influence
        unpriced = (rates - windows.luck).ravel() + slopes @ multipliers
        slopes += np.diag(slack)
        wanted = _balance(unpriced, slopes, aim * windows.radius)
        evidence = SIGNIFICANCE / _p_values(wanted, slopes, rates, windows.rows)
        least_slack = slack * ratio(np.abs(wanted), limit.ravel() * np.maximum(evidence, 1))

        # Shorten the step until it moves the rates no more than the slopes foretold.
        step = wanted - multipliers
        shift, pace = influence @ step, 1 if progress < 0.5 else 0.6
        for _ in range(20):
            moved = (weight * shift) @ (soft - expit((surplus - pace * shift) / width))
            if moved <= 1.5 * pace * step @ slopes @ step:
                break
            pace /= 2
        multipliers, surplus = multipliers + pace * step, surplus - pace * shift
        path.append(sample.criterion.T @ (multipliers * per_share).reshape(shape))
    return path[1:], multipliers.reshape(shape)


def _balance(unpriced: np.ndarray, slopes: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The cheapest multipliers m that put the rates `unpriced - slopes @ m` into the windows.

    That is a projection onto the windows, whose centres are free, in the metric of 1 / `slopes`.
    """
    kinds, groups = radius.shape
    root = np.linalg.cholesky(slopes)
    places = np.hstack([np.eye(kinds * groups), np.eye(kinds).repeat(groups, axis=0)])
    bound = np.append(radius, np.full(kinds, np.inf))
    whitened = solve_triangular(root, np.column_stack([places, unpriced]), lower=True)
    projection = lsq_linear(whitened[:, :-1], whitened[:, -1], (-bound, bound), method="bvls")
    return solve_triangular(root.T, -projection.fun)


def _p_values(
    multipliers: np.ndarray, slopes: np.ndarray, rates: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """How often luck alone would call for multipliers (R G,) as large as these.

    The multipliers of the windows that bind are linear in the rates, so their standard errors
    follow from those of the rates. The p-values are multiplied by the number of comparisons.
    """
    kinds, groups = rates.shape
    # A group of a few rows is noisier than the pooled rate suggests, if that is near 0 or 1.
    own = (rates * rows + 1) / (rows + 2)
    variance = np.maximum(variances(rates, rows), ratio(own * (1 - own), rows)).ravel()
    binds = np.flatnonzero(np.abs(multipliers) > 1e-9)
    centres = np.eye(kinds)[binds // groups]
    system = np.block([[slopes[binds][:, binds], centres], [centres.T, np.zeros((kinds, kinds))]])
    response = np.linalg.pinv(system, hermitian=True)[: len(binds), : len(binds)]
    error = np.zeros_like(multipliers)
    error[binds] = np.sqrt(response**2 @ variance[binds])
    z = ratio(np.abs(multipliers), error).clip(max=8)
    return 2 * ndtr(-z) * kinds * max(groups - 1, 1)
