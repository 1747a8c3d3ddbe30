"""Finds a source whose labels, or whose groups, don't follow its inputs as they do elsewhere."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairlab.defenses.consensus.findings import Comparison, Finding, Gravity, strengths
from fairlab.defenses.consensus.forecasts import RANK_SPREAD, Forecast, tally
from fairlab.defenses.consensus.own_rule import own_links
from fairlab.defenses.consensus.relations import Link, Relations, reversal
from fairlab.defenses.consensus.sources import Sources

_ODD_LOSS, _GRAVE_LOSS = 0.15, 0.4  # shares of the usual link
_GRAVE_LOSS_OF_MANY = 0.6  # among many classes, annotators who do their best differ widely
_GRAVE_LOSS_AMONG_ALIKE = 0.12  # for groups, which unlike labels don't depend on anyone's skill
# "Not white" means other people in Hawaii than in Georgia, so the others' rule may fit poorly.
_ODD_LOSS_OF_OTHERS, _GRAVE_LOSS_OF_OTHERS = 0.55, 0.85
_TOO_VAGUE = 0.45**2  # noise, above which a loss isn't even worth a look
_STANDARD_ERRORS = 2.5  # by which one fit has to beat another
_STEPS = (1, -1, 2, -2, 3, -3)


def broken_labels(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    link, schema = relations.labels, sources.records.schema
    grave = _label_loss(sources, relations, risk)
    for source, gravity, strength in _losses(relations, link, grave, _ODD_LOSS, risk):
        kind, how = "labels and inputs", _manner(link, source, "the inputs")
        if step := _step(sources, link, source):
            kind, way = "labels out of step", "up" if step > 0 else "down"
            how = f"are out of step with their rows, and belong {abs(step)} row(s) further {way}"
        elif relations.is_remote[source] and _has_own_rule(sources, link, source):
            gravity, how = Gravity.ODD, "follow the inputs by another rule, as other people's may"
        text = f"Labels: they {how} ({_figures(link, source)})."
        yield Finding(
            source,
            kind,
            text,
            gravity,
            strength,
            rows=sources.rows[source][link.forecast.least_likely(source)],
            comparison=_picture(link.forecast, source, schema.label_name, schema.label_levels),
        )


def broken_groups(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    link, schema = relations.groups, sources.records.schema
    if link is None:
        return
    least = np.interp(relations.variety, (0, 1), (_GRAVE_LOSS_AMONG_ALIKE, _GRAVE_LOSS))
    least = least + relations.population_shift * (_GRAVE_LOSS_OF_OTHERS - least)
    grave = _loss(sources, relations, link, least, risk)
    least_odd = np.interp(relations.population_shift, (0, 1), (_ODD_LOSS, _ODD_LOSS_OF_OTHERS))
    for source, gravity, strength in _losses(relations, link, grave, least_odd, risk):
        how = _manner(link, source, "the inputs and labels")
        figures = _figures(link, source)
        text = f"Protected attribute: the values of {schema.group_name} {how} ({figures})."
        yield Finding(
            source,
            "groups and inputs",
            text,
            gravity,
            strength,
            rows=sources.rows[source][link.forecast.least_likely(source)],
            comparison=_picture(link.forecast, source, schema.group_name, schema.groups),
        )


def _label_loss(sources: Sources, relations: Relations, risk: float) -> np.ndarray:
    """(sources,) how much of the labels' link is lost, as a multiple of a grave loss.

    Labels that plainly run backwards are grave even where the link is weak and varies a lot.
    """
    link = relations.labels
    least = _GRAVE_LOSS if len(link.forecast.classes) == 1 else _GRAVE_LOSS_OF_MANY
    loss = _loss(sources, relations, link, least, risk)
    backwards = reversal(link.seen, link.noise, relations.grave(risk, sources.large.sum()))
    return np.where((backwards > 1) & ~relations.members, np.maximum(loss, backwards), loss)


def _loss(
    sources: Sources, relations: Relations, link: Link, least: np.ndarray | float, risk: float
) -> np.ndarray:
    """A grave loss is both beyond doubt and large. A gain counts as a negative loss."""
    evidence = link.offsets.deviations[:, 0] / relations.grave(risk, sources.large.sum())
    large = np.maximum(least * link.usual, 0.05) + np.sqrt(link.noise.clip(max=1))
    return -np.sign(evidence) * np.minimum(abs(evidence), abs(link.offsets.values[:, 0]) / large)


def _losses(
    relations: Relations, link: Link, grave: np.ndarray, least: np.ndarray | float, risk: float
) -> Iterator[tuple[int, Gravity, float]]:
    loss = link.usual - link.seen
    # A source can't lose a link that the others don't have.
    is_lost = link.usual > np.maximum(np.sqrt(link.offsets.error[:, 0]), loss / 4)
    is_lost &= loss > least * np.maximum(link.usual, np.median(link.usual))
    is_lost &= link.noise < _TOO_VAGUE
    odd = strengths(np.where(is_lost, -link.offsets.deviations[:, 0], 0), risk)
    is_reversed = reversal(link.seen, link.noise) > 1
    is_grave = (grave > 1) & (is_reversed | (is_lost & relations.is_precise(link.noise)))
    for source in np.flatnonzero(is_grave | (odd > 1)).tolist():
        strength = grave[source] if is_grave[source] else odd[source]
        yield source, Gravity.OUTVOTED.only_if(is_grave[source]), strength


def _manner(link: Link, source: int, what: str) -> str:
    seen, chance = link.seen[source], 2 * np.sqrt(link.noise[source])
    if seen < -chance:
        return f"run against {what}, as if swapped"
    is_gone = seen < min(chance, link.usual[source] / 4)
    return f"have no link to {what}" if is_gone else f"follow {what} less closely"


def _figures(link: Link, source: int) -> str:
    if len(link.forecast.classes) == 1:
        aucs = np.clip(0.5 + RANK_SPREAD * np.array([link.seen[source], link.usual[source]]), 0, 1)
        return "AUC {:.2f}, where {:.2f} is expected".format(*aucs)
    share = link.seen[source] / max(link.usual[source], 1e-3)
    return f"the link has {np.clip(share, 0, 1):.0%} of its expected strength"


def _step(sources: Sources, link: Link, source: int) -> int:
    """By how many rows the labels have slipped down in the file, or 0."""
    order = np.argsort(sources.records.row[sources.rows[source]], kind="stable")
    bins, marks = link.forecast.bins[source][order], link.forecast.marks[source][order]

    def fit(step: int) -> float:
        people, hits = tally(bins, np.roll(marks, -step, axis=0), np.ones(len(bins)))[:, None]
        chance = link.forecast.chance[[source]]
        return replace(link.forecast, people=people, hits=hits, chance=chance).contrast(hits)[0][0]

    step = max(_STEPS, key=fit)
    beyond_chance = max(link.seen[source], 0) + _STANDARD_ERRORS * np.sqrt(link.noise[source])
    if fit(step) <= max(link.usual[source] / 2, beyond_chance):
        return 0
    return max(0, step, key=lambda by: own_links(sources, source, link.forecast.classes, by)[0])


def _has_own_rule(sources: Sources, link: Link, source: int) -> bool:
    """Damage weakens the link or reverses it. It makes no stronger one of another kind."""
    here, elsewhere = own_links(sources, source, link.forecast.classes, step=0)
    usual, chance = link.usual[source], _STANDARD_ERRORS * np.sqrt(link.noise[source])
    return here > usual + chance and elsewhere > -usual / 2


def _picture(forecast: Forecast, source: int, name: str, values: tuple[str, ...]) -> Comparison:
    """Of two classes, the rate in each fifth of the rows. Of many, the agreement on each."""
    marks, chances = forecast.marks[source], forecast.chances(source)
    if len(forecast.classes) == 1:
        title = (
            f"How often {name} = {values[1]}, from the rows where the other sources "
            "expect it least to the rows where they expect it most"
        )
        names: tuple[str, ...] = (
            "least likely fifth",
            "second",
            "third",
            "fourth",
            "most likely fifth",
        )
        order = np.argsort(forecast.bins[source][:, 0], kind="stable")
        cells = [(rows, 0) for rows in np.array_split(order, len(names))]
    else:
        title, names = f"Rows that have the {name} which the other sources would give them", values
        cells = [(np.flatnonzero(chances.argmax(axis=1) == c), c) for c in forecast.classes]
    here, usual = (
        np.array([array[cell].mean() if len(cell[0]) else np.nan for cell in cells])
        for array in (marks, chances)
    )
    return Comparison(title, names, here, usual)
