"""Finds a column that one source measures in other units, or spells in words of its own.

A change of unit multiplies the size of the values and their spread alike, and keeps their shape.
Other people, who are older or richer, seldom differ in just that way.
"""

from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus.findings import Finding, Gravity, shares, two_sided
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.consensus.sources import Sources

_LEAST_FACTOR, _GRAVE_FACTOR = 1.7, 8.0
_LEAST_NATURAL = 0.1  # the standard deviation granted to the logarithm of a column's size
_FEWEST_VALUES = 8
_APART = 5  # standard deviations of the column
_FAMILIAR = 0.99
_SAME_SHAPE = 0.06  # the change of shape that may come with each unit of the factor's logarithm


def other_units(sources: Sources, profiles: Profiles, risk: float) -> Iterator[Finding]:
    percentiles = profiles.percentiles[..., 1:-1]
    values = abs(percentiles)
    count = (values > 0).sum(axis=2)  # a zero is the same in any unit
    known = profiles.people[:, profiles.numbers] * count / values.shape[2]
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
    strength = two_sided(np.where(is_scaled & (known >= _FEWEST_VALUES), deviation, 0), risk)

    for source, number in np.argwhere(strength > 1).tolist():
        column, factor = profiles.numbers[number], np.exp(abs(offset[source, number]))
        values, is_own = sources.records.inputs[:, column], sources.records.source == source
        own = values[is_own & ~np.isnan(values)]
        if factor < _GRAVE_FACTOR and np.isin(own, values[~is_own]).mean() > _FAMILIAR:
            continue  # a conversion would have made values that no other source has
        way = "larger" if offset[source, number] > 0 else "smaller"
        text = (
            f"Inputs: column {sources.records.schema.columns[column].name!r} is about "
            f"{float(f'{factor:.2g}'):,.10g} times {way} than elsewhere, and may be in other units."
        )
        gravity = Gravity.OUTVOTED.only_if(
            factor > _GRAVE_FACTOR
            and keeps_shape[source, number]
            and strength[source, number] > 1.5
        )
        found = source, "other units", text, gravity, strength[source, number]
        yield Finding(*found, columns=(column,), rows=sources.rows[source])


def other_ranges(sources: Sources, profiles: Profiles) -> Iterator[Finding]:
    """A number that lies beyond the usual extremes in nearly all rows, as a year among ages."""
    low, median, high = map(profiles.at, (5, 50, 95))
    least, most = (sources.elsewhere(profiles.at(end)) for end in (0, 100))
    offset, spread = abs(median - sources.usual(median)), sources.usual(profiles.spread)
    is_apart = ((low > most) | (high < least)) & (high > low) & (spread > 0)
    is_apart &= offset > _APART * np.maximum(spread, 2 * sources.elsewhere(offset))
    for source, number in np.argwhere(
        is_apart & (profiles.people[:, profiles.numbers] >= _FEWEST_VALUES)
    ).tolist():
        column, at = profiles.numbers[number], (source, number)
        text = (
            f"Inputs: column {sources.records.schema.columns[column].name!r} lies mostly between "
            f"{low[at]:.6g} and {high[at]:.6g}, and elsewhere between {least[at]:.6g} and "
            f"{most[at]:.6g}. It may be measured from another zero."
        )
        yield Finding(source, "other range", text, columns=(column,), rows=sources.rows[source])


def other_words(sources: Sources, profiles: Profiles) -> Iterator[Finding]:
    """A category whose values in one source are nobody else's, as "M" and "F" among 1 and 2."""
    varies = sources.usual(profiles.top_share) < 1
    for column, counts in profiles.levels.items():
        own = (counts * (counts == counts.sum(axis=0))).sum(axis=1) / counts.sum(axis=1).clip(1)
        usual, described = sources.elsewhere(own), sources.records.schema.columns[column]
        is_odd = (own > 0.9) & (usual < 0.02) & (profiles.people[:, column] >= _FEWEST_VALUES)
        for source in np.flatnonzero(is_odd & varies[column]).tolist():
            example = (described.levels or ())[counts[source].argmax()]
            text = (
                f"Inputs: column {described.name!r} holds values that no other source has, such "
                f"as {example!r} ({shares(own[source], usual[source])})."
            )
            yield Finding(source, "other words", text, columns=(column,), rows=sources.rows[source])
