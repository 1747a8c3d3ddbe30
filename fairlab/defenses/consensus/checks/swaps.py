"""Finds two columns that have changed places in one source: each looks like the other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fairlab.defenses.consensus.findings import Finding, Gravity
from fairlab.defenses.consensus.sources import Sources

_LEAST_DISTANCE, _GRAVE_DISTANCE = 0.25, 1.0  # in standard deviations of the column
_STANDARD_ERRORS = 3.0
_FEWEST_VALUES = 5  # two columns of fewer, such as 0 and 1, look alike for other reasons

Swap = tuple[int, int, int, bool]  # a source, two columns, and whether it is beyond doubt


def swapped_columns(sources: Sources) -> Iterator[Finding]:
    columns = sources.records.schema.columns
    for source, a, b, is_sure in (*_numbers(sources), *_categories(sources)):
        text = (
            f"Inputs: columns {columns[a].name!r} and {columns[b].name!r} seem to be swapped: "
            "each looks as the other does elsewhere."
        )
        rows, gravity = sources.rows[source], Gravity.OUTVOTED.only_if(is_sure)
        yield Finding(source, "swapped columns", text, rows, gravity=gravity, columns=(a, b))


def _numbers(sources: Sources) -> Iterator[Swap]:
    """The distance between two distributions is the mean gap between their percentiles."""
    here, own_spread = sources.profiles.inner, sources.profiles.spread
    usual, spread = sources.usual(here), sources.usual(own_spread)
    distance = abs(here - usual).mean(axis=2)
    chance = _STANDARD_ERRORS / np.sqrt(sources.known.clip(1))
    allowed = spread * (_LEAST_DISTANCE + chance) + sources.elsewhere(distance)
    is_rich = (np.diff(usual) > 0).sum(axis=1) + 1 >= _FEWEST_VALUES
    is_off = (distance > allowed) & (spread > 0) & (own_spread > 0)
    for source in np.flatnonzero(is_off.sum(axis=1) > 1).tolist():
        off = np.flatnonzero(is_off[source])
        across = abs(here[source, off, None] - usual[off]).mean(axis=2)  # (off, off)
        left = np.where(across < allowed[source, off], across / distance[source, off, None], np.inf)
        left = np.maximum(left, left.T)  # the share of the distance that swapping back would leave
        for a, b in enumerate(left.argmin(axis=1)):
            pair = off[[a, b]]
            if a < b and left[b].argmin() == a and left[a, b] < 1 / 3 and is_rich[pair].any():
                is_sure = (distance[source, pair] > _GRAVE_DISTANCE * spread[pair]).all()
                yield source, off[a], off[b], is_sure


def _categories(sources: Sources) -> Iterator[Swap]:
    """Most of a source's values in each column are, elsewhere, values of the other column."""
    names = {j: np.array(sources.records.schema.columns[j].levels) for j in sources.profiles.levels}
    is_usual = {j: sources.usual(counts) > 0 for j, counts in sources.profiles.levels.items()}

    def mostly(column: int, levels: np.ndarray | bool) -> np.ndarray:
        counts = sources.profiles.levels[column]
        return counts[:, levels & ~is_usual[column]].sum(axis=1) > counts.sum(axis=1) / 2

    def looks_like(column: int, other: int) -> np.ndarray:
        return mostly(column, np.isin(names[column], names[other][is_usual[other]]))

    is_rich = {j: usual.sum() > 1 for j, usual in is_usual.items()}
    for a, b in combinations([j for j in names if is_rich[j] and mostly(j, True).any()], 2):
        for source in np.flatnonzero(looks_like(a, b) & looks_like(b, a)).tolist():
            yield source, a, b, True
