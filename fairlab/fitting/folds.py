"""Deals rows out to the folds of a cross-validation, keeping each person whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairlab.data.records import Records

_ENOUGH_ROWS = 20_000  # with so many held-out rows, a group's rate has an error below 0.004


@dataclass(frozen=True)
class Folds:
    """Each of the first `used` folds is held out in turn. The others are always trained on."""

    of_row: np.ndarray  # (n,)
    used: int

    @classmethod
    def deal(cls, rows: Records, rng: np.random.Generator, *, hold_out_all: bool = False) -> Self:
        """Folds that are alike in labels and groups.

        A small table gets five, since there each training row counts, and a larger one four. If a
        tenth or two hold enough rows of every group, only those are held out.
        """
        _, first, person = np.unique(rows.person, return_index=True, return_inverse=True)
        sizes = np.bincount(rows.group)
        tenths = int(np.ceil(10 * _ENOUGH_ROWS / sizes[sizes > 0].min()))
        count = used = 5 if len(rows) < 10_000 else 4
        if tenths <= 2 and not hold_out_all:
            count, used = 10, tenths
        order = np.lexsort((rng.random(len(first)), rows.group[first], rows.label[first]))
        return cls((np.argsort(order) % count)[person], min(used, len(first)))

    @property
    def held_out(self) -> np.ndarray:
        """The mask (n,) of the rows that get a score from a model that has not seen them."""
        return self.of_row < self.used
