"""The features of a categorical column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

FEWEST_PEOPLE = 10  # a level that fewer have is neither learnt nor named in a saved model


@dataclass(frozen=True)
class Category:
    """Centred indicators of the levels that were learnt, except for the first.

    All other levels, rare or never seen, share one last indicator. If too few people in training
    had such levels to learn one from, they count as the commonest level. If none had, they count
    as the average, which is 0 in every feature.
    """

    codes: list[int]
    shares: list[float]  # of each code, and then of all others if they have an indicator
    stand_in: int | None = None  # the index into `codes` of the level that all others count as

    @classmethod
    def of_every_level(cls, values: np.ndarray) -> Self:
        """Learn every level that occurs, however few people have it."""
        counts = np.bincount(values[~np.isnan(values)].astype(np.int64))
        codes = np.flatnonzero(counts)
        return cls(codes.tolist(), (counts[codes] / counts.sum()).tolist())

    @classmethod
    def fit(cls, values: np.ndarray, person: np.ndarray) -> Self:
        known = ~np.isnan(values)
        level, person = values[known].astype(np.int64), person[known]
        is_common = count_people(level, person) >= FEWEST_PEOPLE
        counts = np.bincount(level)[is_common]
        others = person[~is_common[level]]
        stand_in = None
        if len(np.unique(others)) >= FEWEST_PEOPLE:
            counts = np.append(counts, len(others))
        elif len(others) and len(counts):
            # As averages, these few rows would be told apart by tiny differences and huge weights.
            stand_in = int(counts.argmax())
            counts[stand_in] += len(others)
        return cls(np.flatnonzero(is_common).tolist(), (counts / counts.sum()).tolist(), stand_in)

    @property
    def width(self) -> int:
        return max(len(self.shares) - 1, 0)

    def _place(self, values: np.ndarray) -> np.ndarray:
        """Each value's index (n,) into `shares`, or `len(shares)` if it counts as the average."""
        return self._places.take(np.fmin(values, len(self._places) - 1).astype(np.int64))

    def known(self, values: np.ndarray) -> np.ndarray:
        """(n,) the values, with NaN for every level that was not learnt."""
        return np.where(self._levels.take(self._place(values)) == values, values, np.nan)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(n,) -> (n, width) float32."""
        return self._features.take(self._place(values), axis=0)

    def times(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The features times `weights` (width, k), by looking up each level's product."""
        products = np.zeros((len(self.shares) + 1, weights.shape[1]))
        products[1:-1] = weights
        products[:-1] -= self.shares[1:] @ weights
        return products.take(self._place(values), axis=0)

    def indicators(self, values: np.ndarray) -> sparse.csr_array:
        """The sparse features (n, width) before centring, which are higher by `shares[1:]`."""
        return self._indicators[self._place(values)]

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        rows = [sparse.eye_array(len(self.shares)), sparse.csr_array([self.shares])]
        return sparse.vstack(rows, "csr", np.float32)[:, 1:]

    @cached_property
    def _features(self) -> np.ndarray:
        features = np.zeros((len(self.shares) + 1, self.width), dtype=np.float32)
        features[:-1] = (np.eye(len(self.shares)) - self.shares)[:, 1:]
        return features

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.array([*self.codes, np.nan])

    @cached_property
    def _places(self) -> np.ndarray:
        other = len(self.codes) if self.stand_in is None else self.stand_in
        places = np.full(max(self.codes, default=0) + 2, other)
        places[self.codes] = np.arange(len(self.codes))
        return places


def count_people(level: np.ndarray, person: np.ndarray) -> np.ndarray:
    """How many different people have each level, given both (n,) as whole numbers from 0."""
    if np.bincount(person).max(initial=0) <= 1:
        return np.bincount(level)
    people = person.max() + 1
    pairs = np.sort(level * people + person)
    return np.bincount(pairs[np.append(True, pairs[1:] > pairs[:-1])] // people)
