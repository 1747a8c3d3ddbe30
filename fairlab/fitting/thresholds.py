"""The rule for two classes and a known group: a threshold for each group, found by trying all."""

from collections.abc import Callable
from itertools import product

import numpy as np

from fairlab.fitting.rates import Sample, ratio
from fairlab.fitting.windows import Windows

_CUTS, _CENTRES = 512, 2048  # the most that are tried
_ROUNDS = 5
_TIED = 1e-4  # scores that are closer than this are not told apart, whatever their rounding


def best_thresholds(
    scores: np.ndarray,
    worth: np.ndarray,
    sample: Sample,
    windows_for: Callable[[np.ndarray], Windows],
) -> np.ndarray:
    """(G,) for scores (n,) of the second class, given each row's worth (n, 2) of each decision.

    Given the windows' centres, each group picks its best cut on its own. So it suffices to try the
    centres, and those that put some group's rates on an edge will do.
    """
    group, thresholds = sample.rows.group, np.zeros(len(sample.mass.T))
    worth = worth * (sample.rows.weight / sample.rows.weight.sum())[:, None]
    cuts = {g: _cuts(scores, worth, sample, g) for g in np.unique(group).tolist()}
    windows = windows_for(1 * (scores > 0))
    for _ in range(_ROUNDS):  # the windows depend on the rates, so each solution sets them anew
        edges = [
            rates - windows.noise[:, g] + np.multiply(sides, windows.radius[:, g])
            for sides in product((-1, 1), repeat=len(sample.decided))
            for g, (_, _, rates) in cuts.items()
        ]
        centres = np.concatenate(edges)
        centres = centres[:: -(-len(centres) // _CENTRES), None]
        total, choices = np.zeros(len(centres)), []
        for g, (at, gain, rates) in cuts.items():
            values = gain - sum(windows.charges(rates - centres, g).transpose(2, 0, 1))
            total += values.max(1)
            choices.append(at[values.argmax(1)])
        thresholds[list(cuts)] = np.array(choices)[:, total.argmax()]
        before, windows = windows, windows_for(1 * (scores > thresholds[group]))
        if np.allclose(windows.radius, before.radius, rtol=0.03):
            break
    return thresholds


def _cuts(
    scores: np.ndarray, worth: np.ndarray, sample: Sample, group: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A group's thresholds (C,), each one's gain (C,) over no positives, and its rates (C, R)."""
    rows = np.flatnonzero(sample.rows.group == group)
    rows = rows[np.argsort(-scores[rows])]
    edges = np.concatenate([scores[rows[:1]] + 20, scores[rows], scores[rows[-1:]] - 20])
    table = np.column_stack([worth[rows], sample.weights[:, rows].T])
    above = np.vstack([np.zeros(table.shape[1]), table.cumsum(0)])
    places = np.flatnonzero(edges[:-1] - edges[1:] > _TIED)
    # Both classes get half of the cuts, so that a rare one's rates move as finely.
    progress = ratio(above[places, :2], above[-1, :2]).sum(1)
    picks = progress.searchsorted(np.linspace(0, progress[-1], _CUTS))
    places = np.union1d(places[picks], places[-1])
    rates = ratio(above[places, 2:], sample.mass[:, group])
    rates = np.where(sample.decided == 1, rates, rates[-1] - rates)
    return (edges[places] + edges[places + 1]) / 2, above[places, 1] - above[places, 0], rates
