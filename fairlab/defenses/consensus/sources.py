"""The sources under examination: their rows, how many people those stand for, and who votes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairlab.data.copies import frequencies
from fairlab.data.records import Column, Records
from fairlab.defenses.consensus.findings import Finding
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.features import features

TOO_SMALL = 30  # people
FEWEST_VOTERS = 3


@dataclass(frozen=True)
class Sources:
    records: Records  # a table: pictures have been reduced to a few numbers
    rows: list[np.ndarray]  # each source's
    profiles: Profiles
    weight: np.ndarray  # (n,) adds up to 1 for each person in each source
    twins: tuple[int, ...] = ()  # sources whose vote would be another's second
    faulty: tuple[int, ...] = ()  # those that a fault has cost their vote

    @classmethod
    def of(cls, records: Records) -> Self:
        if records.are_images:
            inputs = features(records)
            columns = tuple(Column(f"component {j}") for j in range(inputs.shape[1]))
            schema = replace(records.schema, columns=columns)
            records = records.replace(inputs=inputs, schema=schema)
        rows, weight = records.rows_by_source(), 1 / occurrences(records.person, records.source)
        return cls(records, rows, Profiles.of(records, rows), weight)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(sources,) people."""
        return np.bincount(self.records.source, self.weight, len(self))

    @property
    def known(self) -> np.ndarray:
        """(sources, columns) the people that have a value."""
        return self.profiles.filled * self.sizes[:, None]

    @cached_property
    def cells(self) -> np.ndarray:
        """(sources, groups, labels) people."""
        return cell_counts(self.records, self.weight)

    @cached_property
    def large(self) -> np.ndarray:
        """(sources,) those that are not too small to judge."""
        return self.sizes.round() >= TOO_SMALL

    @property
    def can_outvote(self) -> bool:
        """Whether enough sources are large and independent for a majority to overrule one."""
        return np.delete(self.large, list(self.twins)).sum() >= FEWEST_VOTERS

    @cached_property
    def voters(self) -> np.ndarray:
        """(sources,) those that say what is usual.

        Where too few are large, the larger half stands in, so that findings can still be flagged.
        """
        enough = min(np.median(self.sizes), np.sort(self.sizes)[-FEWEST_VOTERS])
        allowed = self.large if self.large.sum() >= FEWEST_VOTERS else self.sizes >= enough
        sound = allowed & ~np.isin(range(len(self)), self.twins + self.faulty)
        return sound if sound.sum() >= FEWEST_VOTERS else allowed

    def others(self, source: int) -> np.ndarray:
        """(sources,) the voters that judge `source`."""
        return self.voters & (np.arange(len(self)) != source)

    def usual(self, values: np.ndarray) -> np.ndarray:
        """(sources, ...) -> (...) the voters' median, of the values that aren't NaN."""
        return self._medians(values, np.zeros_like(values[:1], dtype=bool))[0]

    def elsewhere(self, values: np.ndarray) -> np.ndarray:
        """(sources, ...) for each source, the same without its own value."""
        has_voted = self.voters.reshape(-1, *[1] * (values.ndim - 1)) & ~np.isnan(values)
        return self._medians(values, has_voted)

    def _medians(self, values: np.ndarray, is_left_out: np.ndarray) -> np.ndarray:
        ordered = np.sort(values[self.voters], axis=0)  # NaN comes last
        count = (~np.isnan(ordered)).sum(axis=0) - is_left_out

        def at(place: np.ndarray) -> np.ndarray:
            lower, upper = (
                np.take_along_axis(ordered, p.clip(0, len(ordered) - 1), 0)
                for p in (place, place + 1)
            )
            return np.where(is_left_out & (lower >= values[: len(lower)]), upper, lower)

        return np.where(count > 0, (at((count - 1) // 2) + at(count // 2)) / 2, np.nan)

    def about(self, source: int, column: int, kind: str, said: str, **evidence: Any) -> Finding:
        """A finding in one column, and in all of the source's rows unless `evidence` names some."""
        text = f"Inputs: column {self.records.schema.columns[column].name!r} {said}."
        evidence.setdefault("rows", self.rows[source])
        return Finding(source, kind, text, columns=(column,), **evidence)


def occurrences(values: np.ndarray, source: np.ndarray) -> np.ndarray:
    """(n,) how many rows of the same source have each row's value, a whole number from 0."""
    return frequencies(values * (source.max() + 1) + source)


def cell_counts(records: Records, weight: np.ndarray | None = None) -> np.ndarray:
    """(sources, groups, labels) the number of rows with each source, group and label."""
    schema = records.schema
    shape = len(schema.sources), len(schema.groups), len(schema.label_levels)
    cells = np.ravel_multi_index((records.source, records.group, records.label), shape)
    return np.bincount(cells, weight, np.prod(shape)).reshape(shape)
