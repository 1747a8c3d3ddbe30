"""Finds a source that labels a group otherwise than the others would label the same rows."""

from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus.findings import Finding, Gravity, shares, two_sided
from fairlab.defenses.consensus.relations import Relations
from fairlab.defenses.consensus.sources import Sources

_ODD_GAP, _GRAVE_GAP = 0.15, 0.25  # on Anscombe's scale: near a rate of 50%, 7 and 12 points
_GRAVE_GAP_AMONG_DIVERSE, _GRAVE_GAP_OF_OTHERS = 0.4, 0.7


def broken_gaps(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    gaps, labels = relations.gaps, relations.labels.forecast
    if gaps is None or relations.groups is None:
        return
    size, deviation = abs(gaps.values), abs(gaps.deviations)
    least = np.interp(relations.variety, (0, 1), (_GRAVE_GAP, _GRAVE_GAP_AMONG_DIVERSE))
    least = least + relations.population_shift[:, None] * (_GRAVE_GAP_OF_OTHERS - least)
    odd = np.minimum(two_sided(deviation, risk), size / _ODD_GAP)
    grave = np.minimum(
        deviation / relations.grave(risk / 2, size[sources.large].size), size / least
    )
    is_narrower = (gaps.values * gaps.centre < 0) & (size < abs(gaps.centre))  # a fairer source
    grave *= relations.is_precise(gaps.noise) & ~is_narrower
    for source in np.flatnonzero(np.maximum(odd, grave).max(axis=1) > 1).tolist():
        is_grave = grave[source].max() > 1
        strength = (grave if is_grave else odd)[source]
        which, place = divmod(strength.argmax(), len(labels.classes))
        group, label = relations.groups.forecast.classes[which], labels.classes[place]
        rows = sources.rows[source][labels.least_likely(source)]
        has_excess = gaps.values[source, strength.argmax()] > 0
        is_favoured = (sources.records.group[rows] == group) == has_excess
        yield Finding(
            source,
            "labels and groups",
            _text(sources, source, group, label),
            Gravity.OUTVOTED.only_if(is_grave),
            strength.max(),
            rows=rows[is_favoured == (sources.records.label[rows] == label)],
            comparison=sources.rates_by_group(source, label),
        )


def _text(sources: Sources, source: int, group: int, label: int) -> str:
    schema = sources.records.schema
    cells = sources.cells[source], sources.cells[sources.others(source)].sum(axis=0)
    own, rest = [c[group] for c in cells], [c.sum(axis=0) - c[group] for c in cells]
    among = [shares(*(c[label] / max(c.sum(), 1e-9) for c in part)) for part in (own, rest)]
    return (
        f"Association of label and group: with {schema.group_name} = {schema.groups[group]}, "
        f"{schema.label_name} = {schema.label_levels[label]} for {among[0]}; for the rest, "
        f"{among[1]}. The inputs don't explain that."
    )
