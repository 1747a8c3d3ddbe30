"""Finds a source that gives one label only, to all its rows or to a group, or a label too often."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri_exp

from fairlab.defenses.consensus.findings import (
    Finding,
    Gravity,
    limit,
    shares,
    strengths,
    two_sided,
)
from fairlab.defenses.consensus.relations import Relations, angle
from fairlab.defenses.consensus.sources import Sources

_LEEWAY = 1.3, 3.0  # by what factor a sound source's odds may fall short: at least, and at most
_LEAST_NATURAL = 0.12  # the standard deviation granted to a rate, on Anscombe's scale
_LEAST_SHIFT = 0.4  # on that scale: from 50% to 70%, or from 5% to 17%


def one_label(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    """Along the second axis of each array, the whole source comes first, and then each group."""
    cells, usual = (
        np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
        for counts in (sources.cells, _usual_cells(sources, relations))
    )
    people, label = cells.sum(axis=2), cells.argmax(axis=2)
    chance = np.take_along_axis(usual, label[..., None], 2)[..., 0] / (people + 1e-9)
    rest = (1 - chance).clip(1e-9)
    # Inputs that speak for the label make the others rarer still.
    lift = relations.labels.forecast.lift
    lift = np.take_along_axis(np.hstack([-lift, lift]) if lift.shape[1] == 1 else lift, label, 1)
    rest *= np.exp(-lift.clip(0) / rest[:, :1])
    natural = np.take_along_axis(_natural_spread(sources), label[:, :1], 1)
    leeway = np.exp(np.clip(2 * natural / np.sqrt(rest[:, :1] + 1e-9), *np.log(_LEEWAY)))
    log_chance = -people * np.log1p(rest / (1 - rest + 1e-9) / leeway)

    is_one = (cells > 0).sum(axis=2) == 1
    is_one[:, 1:] &= ~is_one[:, :1]
    deviation = np.where(is_one, -ndtri_exp(log_chance - 1e-9), 0)
    parts = np.hsplit(deviation, [1])
    odd = np.hstack([strengths(part, risk / 2) for part in parts])
    grave = np.hstack([part / limit(risk / 5, part[sources.large].size) for part in parts])
    for source in np.flatnonzero(np.maximum(odd, grave).max(axis=1) > 1).tolist():
        place = deviation[source].argmax()
        given, is_grave = label[source, place], grave[source, place] > 1
        rows = sources.rows[source]
        suspects = rows[relations.labels.forecast.least_likely(source)]
        if place:
            rows, suspects = (r[sources.records.group[r] == place - 1] for r in (rows, suspects))
        text = _all_rows(sources, len(rows), place, given)
        yield Finding(
            source,
            "one label",
            f"{text}, against {chance[source, place]:.0%} elsewhere.",
            Gravity.FAULT.only_if(is_grave),
            (grave if is_grave else odd)[source].max(),
            rows=suspects,
            comparison=sources.rates_by_group(source, given),
        )


def odd_rates(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    """A rate that neither a source's groups nor its inputs explain. Sound sources have such too.

    It is grave only as the mirror image of the usual rate, where the inputs don't vouch for it.
    """
    link, schema = relations.labels, sources.records.schema
    classes, people = link.forecast.classes, sources.sizes[:, None]
    hits, usual = (
        c.sum(axis=1)[:, classes] for c in (sources.cells, _usual_cells(sources, relations))
    )
    seen = angle(hits, people)
    centre = sources.elsewhere(seen)
    expected = np.array(
        [centre, angle(usual, people), angle(usual + link.forecast.lift * people, people)]
    )
    offset = abs(seen - np.clip(seen, expected.min(axis=0), expected.max(axis=0)))
    natural = np.maximum(_natural_spread(sources)[:, classes], _LEAST_NATURAL)
    spread = np.sqrt(1 / people + natural**2)
    strength = np.minimum(two_sided(offset / spread, risk), offset / _LEAST_SHIFT)

    is_mirrored = (abs(np.pi - seen - centre) < 2.5 * spread) & (offset > 5 * spread)
    is_vouched_for = link.seen > np.maximum(link.usual / 2, 2 * np.sqrt(link.noise))
    is_swapped = is_mirrored[:, 0] & ~is_vouched_for & (len(classes) == 1)
    for source in np.flatnonzero(strength.max(axis=1) > 1).tolist():
        place = strength[source].argmax()
        found = shares(*(count[source, place] / people[source, 0] for count in (hits, usual)))
        why = (
            "as if the two were swapped"
            if is_swapped[source]
            else "and the inputs don't explain it"
        )
        label = schema.label_levels[classes[place]]
        text = f"Labels: {schema.label_name} = {label} for {found}, {why}."
        yield Finding(
            source,
            "label rate",
            text,
            Gravity.OUTVOTED.only_if(is_swapped[source]),
            strength[source, place],
            rows=sources.rows[source][link.forecast.least_likely(source)],
            comparison=sources.rates_by_group(source, classes[place]),
        )


def _natural_spread(sources: Sources) -> np.ndarray:
    """(sources, labels) how much the other sources' rates differ beyond noise, going by medians."""
    people = sources.sizes[:, None]
    rates = angle(sources.cells.sum(axis=1), people)
    return np.sqrt(
        sources.elsewhere(2.2 * (rates - sources.usual(rates)) ** 2 - 1 / people).clip(0)
    )


def _all_rows(sources: Sources, count: int, place: int, label: int) -> str:
    schema = sources.records.schema
    have = f"have {schema.label_name} = {schema.label_levels[label]}"
    if not place:
        return f"Labels: all {count:,} rows {have}"
    whom = f"{schema.group_name} = {schema.groups[place - 1]}"
    return f"Association of label and group: all {count:,} rows with {whom} {have}"


def _usual_cells(sources: Sources, relations: Relations) -> np.ndarray:
    """(sources, groups, labels) the people in each cell, at the other members' rates by group."""
    cells, sizes = sources.cells, sources.sizes
    has_labels = (cells.sum(axis=1) > 0).sum(axis=1) > 1
    say = (
        relations.members
        * np.where(has_labels, 1, 1e-3)
        * np.minimum(1, sources.usual(sizes) / sizes)
    )
    votes = cells * say[:, None, None]
    theirs = votes.sum(axis=0) - votes
    theirs += theirs.sum(axis=1, keepdims=True) / theirs.sum(axis=(1, 2), keepdims=True)
    return cells.sum(axis=2, keepdims=True) * theirs / theirs.sum(axis=2, keepdims=True)
