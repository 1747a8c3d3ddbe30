"""How well guesses tell each pair of groups apart, and how certain that figure is."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

CHANCE = 0.5
RISK = 0.025  # the chance that the truth lies beyond one end of an interval


@dataclass(frozen=True)
class Separation:
    """Balanced accuracies of several guessers on the rows of each pair of groups."""

    pairs: np.ndarray  # (pairs, 2) group numbers
    accuracy: np.ndarray  # (guessers, pairs)
    error: np.ndarray  # (guessers, pairs) standard errors, with people as the units

    @property
    def floor(self) -> np.ndarray:
        """Lower confidence bounds (guessers, pairs) that hold all at once (Bonferroni)."""
        return self.accuracy + NormalDist().inv_cdf(RISK / self.accuracy.size) * self.error

    @property
    def clearest(self) -> int:
        """The pair that is most certainly told apart. A rare group can't win it by chance."""
        return int(self.floor.max(0).argmax())

    def interval(self, pair: int) -> tuple[float, float]:
        """The 95% interval for the best guesser's accuracy on a pair."""
        ceiling = self.accuracy - NormalDist().inv_cdf(RISK) * self.error
        low, high = np.clip([self.floor[:, pair].max(), ceiling[:, pair].max()], 0, 1)
        return float(low), float(high)


def separation(likelihoods: np.ndarray, group: np.ndarray, person: np.ndarray) -> Separation:
    """Score `likelihoods` (guessers, n, groups) on every pair of the groups in `group` (n,).

    Between two groups a guesser picks the likelier, and a tie is half right. One that is
    reliably wrong counts as its mirror image.
    """
    present = np.unique(group)
    recall, variance = np.empty((2, len(likelihoods), len(present), len(present)))
    for index, own in enumerate(present):
        rows = likelihoods[:, group == own]
        right = (1 + np.sign(rows[:, :, [own]] - rows[:, :, present])) / 2
        recall[:, index], variance[:, index] = _mean(right.swapaxes(0, 1), person[group == own])
    first, second = np.triu_indices(len(present), 1)
    accuracy = (recall[:, first, second] + recall[:, second, first]) / 2
    error = np.sqrt(variance[:, first, second] + variance[:, second, first]) / 2
    pairs = np.column_stack([present[first], present[second]])
    return Separation(pairs, np.maximum(accuracy, 1 - accuracy), error)


def pair_accuracy(scores: np.ndarray, group: np.ndarray, first: int, second: int) -> float:
    """The plain balanced accuracy of `scores` (n, groups) on the rows of two groups."""
    says_first = scores[:, first] >= scores[:, second]
    return float(says_first[group == first].mean() + 1 - says_first[group == second].mean()) / 2


def _mean(right: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `right` (n, ...) over its rows, and that mean's variance over people."""
    mean = right.mean(0, dtype=np.float64)
    order = person.argsort()
    _, starts = np.unique(person[order], return_index=True)
    by_person = np.add.reduceat(right[order] - mean, starts)
    # As in Agresti and Coull's interval, a few people who all agree don't make a figure certain.
    doubt = 2 / (len(starts) + 2) ** 2
    return mean, np.square(by_person).sum(0) / len(right) ** 2 + doubt
