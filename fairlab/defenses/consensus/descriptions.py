"""Says how a source's population differs from the others'. No verdict rests on it."""

from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus.findings import shares
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.consensus.sources import Sources

_STANDARD_ERRORS = 3.5
_LEAST_SHARE, _LEAST_LEVEL_SHARE = 0.1, 0.25
_LEAST_SHIFT = 0.5  # standard deviations of the column


def describe(sources: Sources, profiles: Profiles | None) -> tuple[list[str], ...]:
    """For each source, up to a sentence each on its groups, its gap and its inputs."""
    said: tuple[list[str], ...] = tuple([] for _ in range(len(sources)))
    with np.errstate(invalid="ignore", divide="ignore"):
        inputs = {source: text for _, source, text in sorted(_inputs(sources, profiles))}
        for source, text in (*_groups(sources), *_gaps(sources), *inputs.items()):
            if sources.large[source]:
                said[source].append(text)
    return said


def _groups(sources: Sources) -> Iterator[tuple[int, str]]:
    schema = sources.records.schema
    for _, source, group, found in _other_mix(sources, sources.cells.sum(axis=2), _LEAST_SHARE):
        who = f"{schema.group_name} = {schema.groups[group]}"
        yield source, f"It has a different population: {who} for {found}."


def _gaps(sources: Sources) -> Iterator[tuple[int, str]]:
    """Between the two largest groups."""
    schema = sources.records.schema
    if len(schema.groups) < 2 or len(schema.label_levels) > 2:
        return
    pair = np.argsort(-sources.cells.sum(axis=(0, 2)), kind="stable")[:2]
    people = sources.cells[:, pair].sum(axis=2)
    gap = -np.diff(sources.cells[:, pair, 1] / people)[:, 0]
    usual, chance = sources.elsewhere(gap), np.sqrt((0.25 / people).sum(axis=1))
    for source in np.flatnonzero(
        abs(gap - usual) > np.maximum(_STANDARD_ERRORS * chance, _LEAST_SHARE)
    ).tolist():
        first, second = (schema.groups[group] for group in pair)
        yield (
            source,
            (
                f"Its gap differs: the positive rate of {first} less that of {second} is "
                f"{100 * gap[source]:+.0f} points here, {100 * usual[source]:+.0f} elsewhere."
            ),
        )


def _inputs(sources: Sources, profiles: Profiles | None) -> Iterator[tuple[float, int, str]]:
    """Each difference with its size, as a multiple of the least that is worth telling."""
    if profiles is None:
        return
    columns, medians = sources.records.schema.columns, profiles.at(50)
    for column, counts in profiles.levels.items():
        name, levels = columns[column].name, columns[column].levels or ()
        for size, source, level, found in _other_mix(sources, counts, _LEAST_LEVEL_SHARE):
            yield size, source, f"Its inputs differ: {name!r} is {levels[level]!r} for {found}."
    usual, means = sources.elsewhere(medians), profiles.percentiles[..., 1:-1].mean(axis=2)
    # A median that lies between two peaks jumps by chance, so the trimmed mean must move too.
    shift = np.minimum(abs(medians - usual), abs(means - sources.elsewhere(means)))
    least = np.maximum(_LEAST_SHIFT, 1.25 * _STANDARD_ERRORS / np.sqrt(sources.sizes))[:, None]
    sizes = np.nan_to_num(shift / sources.usual(profiles.spread) / least, posinf=0)
    for source, number in np.argwhere(
        (sizes > 1) & (sizes == sizes.max(1, keepdims=True, initial=0))
    ).tolist():
        yield (
            sizes[source, number],
            source,
            (
                f"Its inputs differ: the median of {columns[profiles.numbers[number]].name!r} is "
                f"{medians[source, number]:.6g} here, {usual[source, number]:.6g} elsewhere."
            ),
        )


def _other_mix(
    sources: Sources, counts: np.ndarray, least: float
) -> Iterator[tuple[float, int, int, str]]:
    """The sources that have far more of some kind among their `counts` (sources, kinds)."""
    here = counts / counts.sum(axis=1, keepdims=True)
    usual = sources.elsewhere(here)
    known = np.minimum(counts.sum(axis=1), sources.sizes)[:, None]
    sizes = np.nan_to_num(
        (here - usual) / np.maximum(least, _STANDARD_ERRORS * 0.5 / np.sqrt(known))
    )
    for source in np.flatnonzero(sizes.max(axis=1) > 1).tolist():
        kind = sizes[source].argmax()
        yield sizes[source, kind], source, kind, shares(here[source, kind], usual[source, kind])
