"""Says how a source's population differs from the others'. No verdict rests on it."""

from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus import Verdicts
from fairlab.defenses.consensus.findings import shares
from fairlab.defenses.consensus.sources import Sources, cell_counts

_STANDARD_ERRORS = 3.5
_LEAST_SHARE, _LEAST_LEVEL_SHARE = 0.1, 0.25
_LEAST_SHIFT = 0.5  # standard deviations of the column
_FEW_OF_GROUP = 15  # rows
_MINOR_GROUP = 0.05  # a group with a smaller share of the table is few everywhere

Difference = tuple[float, int, str]  # a multiple of the least worth telling, a source, a sentence


def remarks(verdicts: Verdicts) -> list[list[str]]:
    """For each source, up to a sentence each on its groups, gap and inputs, and on thin groups."""
    sources, schema = verdicts.sources, verdicts.sources.records.schema
    said: list[list[str]] = [[] for _ in schema.sources]
    with np.errstate(invalid="ignore", divide="ignore"):
        for aspect in _groups, _gaps, _inputs:
            largest = {source: text for _, source, text in sorted(aspect(sources))}
            for source, text in largest.items():
                if not verdicts.findings[source]:  # a fault would pass for a trait of its people
                    said[source].append(text)
    sizes = cell_counts(sources.records).sum(axis=2)
    is_thin = (sizes < _FEW_OF_GROUP) & (sizes.sum(axis=0) >= _MINOR_GROUP * sizes.sum())
    for source in np.flatnonzero(is_thin.any(axis=1)).tolist():
        few = [
            {0: "no row has", 1: "only one row has"}.get(rows, f"only {rows} rows have")
            + f" {schema.group_name} = {schema.groups[group]}"
            for group, rows in enumerate(sizes[source])
            if is_thin[source, group]
        ]
        whom = "One group" if len(few) == 1 else "Some groups"
        said[source].append(f"{whom} can't be judged here: {', and '.join(few)}.")
    return [own if is_large else [] for own, is_large in zip(said, sources.large, strict=True)]


def _groups(sources: Sources) -> Iterator[Difference]:
    schema = sources.records.schema
    for size, source, group, found in _other_mix(sources, sources.cells.sum(axis=2), _LEAST_SHARE):
        who = f"{schema.group_name} = {schema.groups[group]}"
        yield size, source, f"It has a different population: {who} for {found}."


def _gaps(sources: Sources) -> Iterator[Difference]:
    """Between the two largest groups."""
    schema = sources.records.schema
    if len(schema.groups) < 2 or len(schema.label_levels) > 2:
        return
    pair = np.argsort(-sources.cells.sum(axis=(0, 2)), kind="stable")[:2]
    people = sources.cells[:, pair].sum(axis=2)
    gap = -100 * np.diff(sources.cells[:, pair, 1] / people)[:, 0]
    usual, chance = sources.elsewhere(gap), np.sqrt((0.25 / people).sum(axis=1))
    sizes = abs(gap - usual) / 100 / np.maximum(_STANDARD_ERRORS * chance, _LEAST_SHARE)
    what = "the positive rate of {} less that of {}".format(*(schema.groups[g] for g in pair))
    for source in np.flatnonzero(sizes > 1).tolist():
        found = f"{gap[source]:+.0f} points here, {usual[source]:+.0f} elsewhere"
        yield sizes[source], source, f"Its gap differs: {what} is {found}."


def _inputs(sources: Sources) -> Iterator[Difference]:
    profiles, columns = sources.profiles, sources.records.schema.columns
    for column, counts in profiles.levels.items():
        name, levels = columns[column].name, columns[column].levels or ()
        for size, source, level, found in _other_mix(sources, counts, _LEAST_LEVEL_SHARE):
            yield size, source, f"Its inputs differ: {name!r} is {levels[level]!r} for {found}."
    medians, means = profiles.at(50), profiles.inner.mean(axis=2)
    usual = sources.elsewhere(medians)
    # A median that lies between two peaks jumps by chance, so the trimmed mean must move too.
    shift = np.minimum(abs(medians - usual), abs(means - sources.elsewhere(means)))
    least = np.maximum(_LEAST_SHIFT, 1.25 * _STANDARD_ERRORS / np.sqrt(sources.sizes))[:, None]
    sizes = np.nan_to_num(shift / sources.usual(profiles.spread) / least, posinf=0)
    for source, column in np.argwhere(sizes > 1).tolist():
        found = f"{medians[source, column]:.6g} here, {usual[source, column]:.6g} elsewhere"
        text = f"Its inputs differ: the median of {columns[column].name!r} is {found}."
        yield sizes[source, column], source, text


def _other_mix(
    sources: Sources, counts: np.ndarray, least: float
) -> Iterator[tuple[float, int, int, str]]:
    """The sources that have far more of some kind among their `counts` (sources, kinds)."""
    here = counts / counts.sum(axis=1, keepdims=True)
    usual, known = sources.elsewhere(here), np.minimum(counts.sum(axis=1), sources.sizes)
    sizes = (here - usual) / np.maximum(least, _STANDARD_ERRORS * 0.5 / np.sqrt(known[:, None]))
    for source, kind in np.argwhere(sizes > 1).tolist():
        yield sizes[source, kind], source, kind, shares(here[source, kind], usual[source, kind])
