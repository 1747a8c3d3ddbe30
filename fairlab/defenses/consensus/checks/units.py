"""Finds a column that one source measures in other units, or spells in words of its own.

A change of unit multiplies the size of the values and their spread alike, and keeps their shape.
Other people, who are older or richer, seldom differ in just that way.
"""

from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus.findings import Finding, Gravity, shares, two_sided
from fairlab.defenses.consensus.sources import Sources

_LEAST_FACTOR, _GRAVE_FACTOR = 1.7, 8.0
_LEAST_NATURAL = 0.1  # the standard deviation granted to the logarithm of a column's size
_FEWEST_VALUES = 8
_APART = 5  # standard deviations of the column
_FAMILIAR = 0.99
_SAME_SHAPE = 0.06  # the change of shape that may come with each unit of the factor's logarithm


def other_units(sources: Sources, risk: float) -> Iterator[Finding]:
    profiles, percentiles = sources.profiles, sources.profiles.inner
    values = abs(percentiles)
    count = (values > 0).sum(axis=2)  # a zero is the same in any unit
    known = sources.known * count / values.shape[2]
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = values.sum(axis=2) / count
        variation = ((values / mean[..., None]) ** 2).sum(axis=2) / count - 1
        noise = 1.5 * sources.usual(variation).clip(0) / known + 1 / count**2
        size, width = np.log(mean), np.log(np.where(profiles.spread > 0, profiles.spread, np.nan))
    offset, widening = size - sources.elsewhere(size), width - sources.elsewhere(width)
    natural = np.maximum(1.5 * sources.elsewhere(abs(size - sources.usual(size))), _LEAST_NATURAL)
    is_scaled = abs(offset) > np.log(_LEAST_FACTOR)
    is_scaled &= widening * np.sign(offset) > abs(offset) / 2
    # Converted back, the values must lie far nearer to the usual ones.
    usual = sources.elsewhere(percentiles)
    before, after = (
        abs(p - usual).mean(axis=2) for p in (percentiles, percentiles / np.exp(offset)[..., None])
    )
    is_scaled &= after < before / np.exp(offset.clip(0)) * 0.6
    keeps_shape = after < _SAME_SHAPE * abs(offset) * abs(usual).mean(axis=2)
    deviation = np.nan_to_num(abs(offset) / np.sqrt(noise + natural**2))
    strength = np.where(is_scaled & (known >= _FEWEST_VALUES), deviation, 0)
    strength[:, profiles.numbers] = two_sided(strength[:, profiles.numbers], risk)

    for source, column in np.argwhere(strength > 1).tolist():
        at, factor = (source, column), np.exp(abs(offset[source, column]))
        values, is_own = sources.records.inputs[:, column], sources.records.source == source
        own = values[is_own & ~np.isnan(values)]
        if factor < _GRAVE_FACTOR and np.isin(own, values[~is_own]).mean() > _FAMILIAR:
            continue  # a conversion would have made values that no other source has
        times = f"{float(f'{factor:.2g}'):,.10g} times {'larger' if offset[at] > 0 else 'smaller'}"
        said = f"is about {times} than elsewhere, and may be in other units"
        is_grave = factor > _GRAVE_FACTOR and keeps_shape[at] and strength[at] > 1.5
        gravity, kind = Gravity.OUTVOTED.only_if(is_grave), "other units"
        yield sources.about(source, column, kind, said, gravity=gravity, strength=strength[at])


def other_ranges(sources: Sources) -> Iterator[Finding]:
    """A number that lies beyond the usual extremes in nearly all rows, as a year among ages."""
    profiles = sources.profiles
    low, median, high = map(profiles.at, (5, 50, 95))
    least, most = (sources.elsewhere(profiles.at(end)) for end in (0, 100))
    offset, spread = abs(median - sources.usual(median)), sources.usual(profiles.spread)
    is_apart = ((low > most) | (high < least)) & (high > low) & (spread > 0)
    is_apart &= offset > _APART * np.maximum(spread, 2 * sources.elsewhere(offset))
    for source, column in np.argwhere(is_apart & (sources.known >= _FEWEST_VALUES)).tolist():
        at = source, column
        said = (
            f"lies mostly between {low[at]:.6g} and {high[at]:.6g}, and elsewhere between "
            f"{least[at]:.6g} and {most[at]:.6g}. It may be measured from another zero"
        )
        yield sources.about(source, column, "other range", said)


def other_words(sources: Sources) -> Iterator[Finding]:
    """A category whose values in one source are nobody else's, as "M" and "F" among 1 and 2."""
    can_tell = (sources.usual(sources.profiles.top_share) < 1) & (sources.known >= _FEWEST_VALUES)
    for column, counts in sources.profiles.levels.items():
        own = (counts * (counts == counts.sum(axis=0))).sum(axis=1) / counts.sum(axis=1).clip(1)
        usual, levels = sources.elsewhere(own), sources.records.schema.columns[column].levels or ()
        for source in np.flatnonzero((own > 0.9) & (usual < 0.02) & can_tell[:, column]).tolist():
            example, found = levels[counts[source].argmax()], shares(own[source], usual[source])
            said = f"holds values that no other source has, such as {example!r} ({found})"
            yield sources.about(source, column, "other words", said)
