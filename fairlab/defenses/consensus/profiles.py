"""A summary of every column in every source, from which the checks of columns work."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairlab.data.records import Records
from fairlab.speed.threads import in_threads

PERCENTILES = np.arange(0, 101, 5)


@dataclass(frozen=True)
class Profiles:
    """A statistic of no values is NaN, and so are a category's percentiles."""

    filled: np.ndarray  # (sources, columns) the share of rows that have a value
    top_share: np.ndarray  # (sources, columns) of those, the share that has the commonest value
    percentiles: np.ndarray  # (sources, columns, PERCENTILES)
    numbers: list[int]  # the columns that are numbers
    levels: dict[int, np.ndarray]  # for each category (sources, levels) rows; empty cells aside

    @classmethod
    def of(cls, records: Records, rows: list[np.ndarray]) -> Self:
        """`rows` are each source's."""
        columns = records.schema.columns
        numbers = [j for j, column in enumerate(columns) if column.levels is None]
        known, top = np.zeros((2, len(rows), len(columns)))
        percentiles = np.full((len(rows), len(columns), len(PERCENTILES)), np.nan)
        levels = {
            j: np.zeros((len(rows), len(c.levels))) for j, c in enumerate(columns) if c.levels
        }

        def summarise(source: int) -> None:
            block = records.inputs.take(rows[source], axis=0).T
            ordered = block[numbers]
            ordered.sort(axis=1)  # NaN comes last
            known[source, numbers] = count = (~np.isnan(ordered)).sum(axis=1)
            places = np.outer(np.maximum(count - 1, 0), PERCENTILES / 100).round().astype(int)
            percentiles[source, numbers] = found = np.take_along_axis(ordered, places, axis=1)
            # Exact where it matters: a value in more than half of the rows is the median.
            top[source, numbers] = (ordered == found[:, [len(PERCENTILES) // 2]]).sum(axis=1)
            for j, counts in levels.items():
                codes = block[j][~np.isnan(block[j])].astype(int)
                counts[source] = np.bincount(codes, minlength=counts.shape[1])

        list(in_threads(summarise, range(len(rows))))
        for j, counts in levels.items():
            counts[:, [name == "" for name in columns[j].levels or ()]] = 0
            known[:, j], top[:, j] = counts.sum(axis=1), counts.max(axis=1)
        top_share = np.where(known > 0, top / np.maximum(known, 1), np.nan)
        return cls(known / [[len(own)] for own in rows], top_share, percentiles, numbers, levels)

    def at(self, percentile: int) -> np.ndarray:
        """(sources, columns)."""
        return self.percentiles[..., PERCENTILES.tolist().index(percentile)]

    @property
    def inner(self) -> np.ndarray:
        """The percentiles without the extremes."""
        return self.percentiles[..., 1:-1]

    @property
    def spread(self) -> np.ndarray:
        """(sources, columns) about the standard deviation, but deaf to the outer twentieths."""
        return (self.at(95) - self.at(5)) / 3.3
