"""The table of group x label x decision, from which every rate is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairlab.data.records import Records

# Which rows a rate of one class counts, and which of those are its hits, given whether a row has
# that class as its label, whether it was given that class, and whether its decision is right.
RATES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "selection_rate": lambda has, given, right: (True, given),
    "base_rate": lambda has, given, right: (True, has),
    "true_positive_rate": lambda has, given, right: (has, given),
    "false_positive_rate": lambda has, given, right: (~has, given),
    "false_negative_rate": lambda has, given, right: (has, ~given),
    "precision": lambda has, given, right: (given, has),
    "accuracy": lambda has, given, right: (True, right),
}


@dataclass(frozen=True)
class Cells:
    """R rates, as masks (R, label x decision) of the cells that each counts, and of its hits."""

    counted: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, kinds: Sequence[tuple[str, int]], classes: int) -> Self:
        """For pairs of a name in `RATES` and a class."""
        label, decision = np.divmod(np.arange(classes**2), classes)
        masks = [RATES[name](label == k, decision == k, label == decision) for name, k in kinds]
        return cls(*np.array([np.broadcast_arrays(*pair) for pair in masks]).swapaxes(0, 1))

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """The rates (..., R, G) in counts (..., G, label, decision). One over no rows is NaN."""
        flat = counts.reshape(*counts.shape[:-2], -1).swapaxes(-1, -2)
        hits, others = ((self.counted & side) @ flat for side in (self.hits, ~self.hits))
        return hits / np.where(hits + others > 0, hits + others, np.nan)


@dataclass(frozen=True)
class Confusion:
    counts: np.ndarray  # (G, label, decision) the rows' weight
    squares: np.ndarray  # the same of the squared weights
    products: sparse.coo_array  # for two cells, the sum of each person's weight in one x the other

    @classmethod
    def of(cls, decisions: np.ndarray, rows: Records) -> Self:
        cell, shape = _cell(decisions, rows)
        by_person = sparse.csr_array(
            (rows.weight, (rows.person, cell)), (rows.person.max(initial=0) + 1, np.prod(shape))
        )
        squares = tally(decisions, rows.replace(weight=rows.weight**2))
        return cls(tally(decisions, rows), squares, (by_person.T @ by_person).tocoo())

    def independent_rows(self, cells: Cells) -> np.ndarray:
        """(R, G) how many independent rows would give each rate as precisely.

        Unequal weights count as fewer rows (Kish 1965), and so do a person's like decisions. A rate
        of 0 or 1 can't show how alike those are, so each person then counts once.
        """
        groups, size = len(self.counts), self.counts[0].size
        counts, squares = (table.reshape(groups, size) for table in (self.counts, self.squares))
        group, other = self.products.row // size, self.products.col // size
        found = np.zeros((len(cells.hits), groups))
        each = zip(found, cells.counted, cells.hits, cells.shares(self.counts), strict=True)
        for rows, counted, hits, share in each:
            misses = counted * np.where(share[:, None] % 1 > 0, hits - share[:, None], 1)
            pairs = misses.take(self.products.row) * misses.take(self.products.col)
            together = np.bincount(group, pairs * self.products.data * (group == other), groups)
            apart = (misses**2 * squares).sum(1)
            whole = squares @ counted * np.maximum(together, apart)
            np.divide((counts @ counted) ** 2 * apart, whole, out=rows, where=whole > 0)
        return found


def tally(decisions: np.ndarray, rows: Records) -> np.ndarray:
    """The rows' weight (G, label, decision), given their decided classes (n,)."""
    cell, shape = _cell(decisions, rows)
    return np.bincount(cell, rows.weight, np.prod(shape)).reshape(shape)


def gaps(shares: np.ndarray) -> np.ndarray:
    """The largest difference between two groups in rates (..., R, G). It is NaN if any rate is."""
    if shares.shape[-1] < 2:
        return np.full(shares.shape[:-2], np.nan)
    return np.ptp(shares, axis=-1).max(-1)


def compared_classes(classes: int, positive: int = 1) -> list[int]:
    """Each class is set against the rest. Of two, only the `positive` one is."""
    return [positive] if classes == 2 else list(range(classes))


def _cell(decisions: np.ndarray, rows: Records) -> tuple[np.ndarray, tuple[int, ...]]:
    groups, classes = len(rows.schema.groups), len(rows.schema.label_levels)
    return (rows.group * classes + rows.label) * classes + decisions, (groups, classes, classes)
