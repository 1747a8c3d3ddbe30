"""Finds a source that gives a label too often or always, to all its rows or to a group."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import ndtri_exp

from fairlab.defenses.consensus.findings import (
    Comparison,
    Finding,
    Gravity,
    graded,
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
_ODD_GAP = 0.15  # on that scale: 7 points near a rate of 50%
_GRAVE_GAPS = 0.25, 0.4, 0.7  # among like sources, among diverse ones, and for other people
_ASSOCIATION = "Association of label and group"


def one_label(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    """Along the second axis of each array, the whole source comes first, and then each group."""
    schema = sources.records.schema
    cells, usual = (
        np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
        for counts in (sources.cells, _usual_cells(sources, relations))
    )
    people, label = cells.sum(axis=2), cells.argmax(axis=2)
    chance = np.take_along_axis(usual, label[..., None], 2)[..., 0] / (people + 1e-9)
    # Inputs that speak for the label make the others rarer still, as in a logistic model.
    lift, rest = relations.labels.forecast.lift, (1 - chance[:, :1]).clip(1e-9)
    lift = np.take_along_axis(np.hstack([-lift, lift]) if lift.shape[1] == 1 else lift, label, 1)
    odds = (1 - chance) / (chance + 1e-9) * np.exp(-lift.clip(0) / (rest * (1 - rest) + 1e-9))
    natural = np.take_along_axis(_natural_spread(sources), label[:, :1], 1)
    leeway = np.exp(np.clip(2 * natural / np.sqrt(rest), *np.log(_LEEWAY)))
    log_chance = -people * np.log1p(odds / leeway)

    is_one = (cells > 0).sum(axis=2) == 1
    is_one[:, 1:] &= ~is_one[:, :1]
    deviation = np.where(is_one, -ndtri_exp(log_chance - 1e-9), 0)
    parts = np.hsplit(deviation, [1])
    odd = np.hstack([strengths(part, risk / 2) for part in parts])
    grave = np.hstack([part / limit(risk / 5, part[sources.large].size) for part in parts])
    for source, place, gravity, strength in graded(odd, grave, Gravity.FAULT):
        rows, suspects = sources.rows[source], relations.labels.forecast.suspects(source)
        given, topic, whom = label[source, place], "Labels", ""
        if place:
            rows, suspects = (r[sources.records.group[r] == place - 1] for r in (rows, suspects))
            topic, whom = _ASSOCIATION, f" with {schema.group_name} = {schema.groups[place - 1]}"
        text = (
            f"{topic}: all {len(rows):,} rows{whom} have {schema.label_name} = "
            f"{schema.label_levels[given]}, against {chance[source, place]:.0%} elsewhere."
        )
        picture = _rates_by_group(sources, source, given)
        yield Finding(source, "one label", text, suspects, picture, gravity, strength)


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
    odd = np.minimum(two_sided(offset / spread, risk), offset / _LEAST_SHIFT)

    is_mirrored = (abs(np.pi - seen - centre) < 2.5 * spread) & (offset > 5 * spread)
    is_vouched_for = link.seen > np.maximum(link.usual / 2, 2 * np.sqrt(link.noise))
    is_swapped = is_mirrored & ~is_vouched_for[:, None] & (len(classes) == 1)
    for source, place, gravity, strength in graded(odd, odd * is_swapped, Gravity.OUTVOTED):
        found = shares(*(count[source, place] / people[source, 0] for count in (hits, usual)))
        why = "as if the two were swapped" if gravity else "and the inputs don't explain it"
        label, rows = classes[place], link.forecast.suspects(source)
        text = f"Labels: {schema.label_name} = {schema.label_levels[label]} for {found}, {why}."
        picture = _rates_by_group(sources, source, label)
        yield Finding(source, "label rate", text, rows, picture, gravity, strength)


def broken_gaps(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    """A group is labelled otherwise than the other sources would label the same rows."""
    gaps, labels, records = relations.gaps, relations.labels.forecast, sources.records
    if gaps is None or relations.groups is None:
        return
    size, deviation, schema = abs(gaps.values), abs(gaps.deviations), records.schema
    odd = np.minimum(two_sided(deviation, risk), size / _ODD_GAP)
    certain = deviation / relations.grave(risk / 2, size[sources.large].size)
    grave = np.minimum(certain, size / relations.allowed(*_GRAVE_GAPS)[:, None])
    is_narrower = (gaps.values * gaps.centre < 0) & (size < abs(gaps.centre))  # a fairer source
    grave *= relations.is_precise(gaps.noise) & ~is_narrower
    for source, place, gravity, strength in graded(odd, grave, Gravity.OUTVOTED):
        group, label = list(product(relations.groups.forecast.classes, labels.classes))[place]
        rows = labels.suspects(source)
        is_favoured = (records.group[rows] == group) == (gaps.values[source, place] > 0)
        rows = rows[is_favoured == (records.label[rows] == label)]
        cells = sources.cells[source], sources.cells[sources.others(source)].sum(axis=0)
        own, rest = [c[group] for c in cells], [c.sum(axis=0) - c[group] for c in cells]
        among = [shares(*(c[label] / max(c.sum(), 1e-9) for c in part)) for part in (own, rest)]
        text = (
            f"{_ASSOCIATION}: with {schema.group_name} = {schema.groups[group]}, "
            f"{schema.label_name} = {schema.label_levels[label]} for {among[0]}; for the rest, "
            f"{among[1]}. The inputs don't explain that."
        )
        picture = _rates_by_group(sources, source, label)
        yield Finding(source, "labels and groups", text, rows, picture, gravity, strength)


def _natural_spread(sources: Sources) -> np.ndarray:
    """(sources, labels) how much the other sources' rates differ beyond noise, going by medians."""
    people = sources.sizes[:, None]
    rates = angle(sources.cells.sum(axis=1), people)
    excess = 2.2 * (rates - sources.usual(rates)) ** 2 - 1 / people
    return np.sqrt(sources.elsewhere(excess).clip(0))


def _usual_cells(sources: Sources, relations: Relations) -> np.ndarray:
    """(sources, groups, labels) the people in each cell, at the other members' rates by group."""
    cells, sizes = sources.cells, sources.sizes
    has_labels, size = (cells.sum(axis=1) > 0).sum(axis=1) > 1, sources.usual(sizes)
    say = relations.members * np.where(has_labels, 1, 1e-3) * np.minimum(1, size / sizes)
    votes = cells * say[:, None, None]
    theirs = votes.sum(axis=0) - votes
    theirs += theirs.sum(axis=1, keepdims=True) / theirs.sum(axis=(1, 2), keepdims=True)
    return cells.sum(axis=2, keepdims=True) * theirs / theirs.sum(axis=2, keepdims=True)


def _rates_by_group(sources: Sources, source: int, label: int) -> Comparison:
    schema = sources.records.schema
    cells = sources.cells[source], sources.cells[sources.others(source)].sum(axis=0)
    with np.errstate(invalid="ignore"):
        here, elsewhere = (counts[:, label] / counts.sum(axis=1) for counts in cells)
    title = f"Rows with {schema.label_name} = {schema.label_levels[label]}"
    if len(schema.groups) == 1:
        return Comparison(title, ("",), here, elsewhere)
    return Comparison(f"{title}, by {schema.group_name}", schema.groups, here, elsewhere)
