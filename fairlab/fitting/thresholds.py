"""The best decision thresholds within windows on the groups' rates, found by trying them all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairlab.fitting.sample import Sample, ratio
from fairlab.fitting.windows import Windows

_CUTS = 4096  # the most thresholds to try
_CENTRES = 40_000  # the most placements of the windows to try
_MARGIN = 1e-4  # keeps a cut clear of tied scores, whatever their rounding


@dataclass(frozen=True)
class Cuts:
    """C candidate thresholds, highest first, and what each would do in each group."""

    at: np.ndarray  # (C,)
    gain: np.ndarray  # (C, G) how much better than saying no to everyone
    rates: np.ndarray  # (C, R, G), which rise along C
    present: np.ndarray  # (G,) whether the group has rows

    @classmethod
    def of(cls, scores: np.ndarray, gain: np.ndarray, sample: Sample) -> Self:
        """`gain` (n,) is what saying yes to a row is worth."""
        ordered = np.sort(scores)
        inner = ordered[:: -(-len(scores) // _CUTS)] + _MARGIN
        at = np.unique([ordered[0] - 1, *inner, ordered[-1] + 1])
        slot = np.searchsorted(at, scores) * 2 * sample.groups + sample.cell

        def above(values: np.ndarray) -> np.ndarray:
            table = np.bincount(slot, values, (len(at) + 1) * 2 * sample.groups)
            return table.reshape(-1, 2, sample.groups)[::-1].cumsum(0)[:-1]

        rates = ratio(sample.criterion @ above(sample.weight), sample.mass)
        return cls(at[::-1], above(gain).sum(1), rates, sample.mass.sum(0) > 0)

    def best_shared(self, windows: Windows) -> np.ndarray:
        """One threshold for all groups (G,): the best of those that come nearest to fitting."""
        best = np.lexsort((-self.gain.sum(1), windows.excess(self.rates)))[0]
        return np.full(len(self.present), self.at[best])

    def best_by_group(self, windows: Windows) -> np.ndarray:
        """A threshold for each group (G,). If none fit the windows, they say no to everyone.

        Given the windows' centres, each group picks its best cut inside on its own, so it
        suffices to try the centres. In a best solution some rate can sit on its lower edge.
        """
        true = self.rates - windows.luck
        highest, lowest = true + windows.radius, true - windows.radius
        most = round(_CENTRES ** (1 / true.shape[1]))
        options = [np.unique(edges) for edges in highest.swapaxes(0, 1)]
        options = [np.append(o[:: -(-len(o) // most)], o[-1]) for o in options]
        centres = [axis.ravel() for axis in np.meshgrid(*options)]

        total, choices = np.zeros(len(centres[0])), []
        for group, gain in enumerate(self.gain.T):
            by_rate = list(zip(highest.T[group], lowest.T[group], centres, strict=True))
            first = np.max([high.searchsorted(c) for high, _, c in by_rate], axis=0)
            end = np.min([low.searchsorted(c, "right") for _, low, c in by_rate], axis=0)
            choices.append(_argmax_in_ranges(gain, first, end))
            total += np.where(first < end, gain[choices[-1]], -np.inf)
        if np.isneginf(total.max()):
            return np.full(len(self.present), self.at[0])
        chosen = self.at[np.array(choices)[:, total.argmax()]]
        return np.where(self.present, chosen, 0)  # a group without rows keeps the usual one


def _argmax_in_ranges(values: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For each range [first, end), where `values` is largest. Two runs of length 2^k cover it."""
    order = np.argsort(values, kind="stable")
    runs = [np.argsort(order)]  # the highest rank in the run of 2^k that starts at each place
    for k in range(len(values).bit_length() - 1):
        runs.append(np.maximum(runs[-1], np.roll(runs[-1], -(2**k))))
    table, first = np.stack(runs), np.minimum(first, len(values) - 1)
    length = np.maximum(end - first, 1)
    level = np.frexp(length)[1] - 1
    return order[np.maximum(table[level, first], table[level, first + length - 2**level])]
