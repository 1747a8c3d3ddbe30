"""Finds a source whose labels, or whose groups, don't follow its inputs as they do elsewhere."""

from collections.abc import Iterator

import numpy as np

from fairlab.data.splits import deal_folds
from fairlab.defenses.consensus.findings import Comparison, Finding, Gravity, graded, strengths
from fairlab.defenses.consensus.forecasts import RANK_SPREAD, Forecast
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
_FOLDS, _MOST_ROWS = 3, 10_000  # for a source's own rule
_FIFTHS = "least likely fifth", "second", "third", "fourth", "most likely fifth"


def broken_labels(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    link, schema = relations.labels, sources.records.schema
    least = _GRAVE_LOSS if len(link.forecast.classes) == 1 else _GRAVE_LOSS_OF_MANY
    limit = relations.grave(risk, sources.large.sum())
    grave = _loss(link, least, limit)
    # Labels that plainly run backwards are grave even where the link is weak and varies a lot.
    backwards = reversal(link.seen, link.noise, limit)
    grave = np.where((backwards > 1) & ~relations.members, np.maximum(grave, backwards), grave)
    for source, _, gravity, strength in _losses(relations, link, grave, _ODD_LOSS, risk):
        kind, how = "labels and inputs", _manner(link, source, "the inputs")
        if step := _step(sources, link, source):
            kind, way = "labels out of step", "up" if step > 0 else "down"
            how = f"are out of step with their rows, and belong {abs(step)} row(s) further {way}"
        elif relations.is_remote[source] and _has_own_rule(sources, link, source):
            gravity, how = Gravity.ODD, "follow the inputs by another rule, as other people's may"
        text, rows = (
            f"Labels: they {how} ({_figures(link, source)}).",
            link.forecast.suspects(source),
        )
        picture = _picture(link.forecast, source, schema.label_name, schema.label_levels)
        yield Finding(source, kind, text, rows, picture, gravity, strength)


def broken_groups(sources: Sources, relations: Relations, risk: float) -> Iterator[Finding]:
    link, schema = relations.groups, sources.records.schema
    if link is None:
        return
    least = relations.allowed(_GRAVE_LOSS_AMONG_ALIKE, _GRAVE_LOSS, _GRAVE_LOSS_OF_OTHERS)
    least_odd = relations.allowed(_ODD_LOSS, _ODD_LOSS, _ODD_LOSS_OF_OTHERS)
    grave = _loss(link, least, relations.grave(risk, sources.large.sum()))
    for source, _, gravity, strength in _losses(relations, link, grave, least_odd, risk):
        how = f"{_manner(link, source, 'the inputs and labels')} ({_figures(link, source)})"
        text = f"Protected attribute: the values of {schema.group_name} {how}."
        kind, rows = "groups and inputs", link.forecast.suspects(source)
        picture = _picture(link.forecast, source, schema.group_name, schema.groups)
        yield Finding(source, kind, text, rows, picture, gravity, strength)


def _loss(link: Link, least: np.ndarray | float, limit: float) -> np.ndarray:
    """(sources,) as a multiple of a grave loss, which is both beyond doubt and large."""
    evidence = link.offsets.deviations[:, 0] / limit
    large = np.maximum(least * link.usual, 0.05) + np.sqrt(link.noise.clip(max=1))
    return -np.sign(evidence) * np.minimum(abs(evidence), abs(link.offsets.values[:, 0]) / large)


def _losses(
    relations: Relations, link: Link, grave: np.ndarray, least: np.ndarray | float, risk: float
) -> Iterator[tuple[int, int, Gravity, float]]:
    loss = link.usual - link.seen
    # A source can't lose a link that the others don't have.
    is_lost = link.usual > np.maximum(np.sqrt(link.offsets.error[:, 0]), loss / 4)
    is_lost &= loss > least * np.maximum(link.usual, np.median(link.usual))
    is_lost &= link.noise < _TOO_VAGUE
    odd = strengths(np.where(is_lost, -link.offsets.deviations[:, 0], 0), risk)
    is_reversed = reversal(link.seen, link.noise) > 1
    grave = grave * (is_reversed | (is_lost & relations.is_precise(link.noise)))
    return graded(odd[:, None], grave[:, None], Gravity.OUTVOTED)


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
    chances, marks = link.forecast.chances(source)[order], link.forecast.marks[source][order]

    def fit(step: int) -> float:
        return _link(chances, np.roll(marks, -step, axis=0))

    step = max(_STEPS, key=fit)
    beyond_chance = max(link.seen[source], 0) + _STANDARD_ERRORS * np.sqrt(link.noise[source])
    if fit(step) <= max(link.usual[source] / 2, beyond_chance):
        return 0
    return max(0, step, key=lambda by: _own_links(sources, source, link.forecast.classes, by)[0])


def _has_own_rule(sources: Sources, link: Link, source: int) -> bool:
    """Damage weakens the link or reverses it. It makes no stronger one of another kind."""
    here, elsewhere = _own_links(sources, source, link.forecast.classes, step=0)
    usual, chance = link.usual[source], _STANDARD_ERRORS * np.sqrt(link.noise[source])
    return here > usual + chance and elsewhere > -usual / 2


def _own_links(sources: Sources, source: int, classes: list[int], step: int) -> tuple[float, float]:
    """The link of a tree that is fitted to a source, with its labels moved `step` rows up the file.

    It is measured on the source's held-out people, and then on the rows of the other voters.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    records, rows = sources.records, sources.rows[source]
    rows = rows[np.argsort(records.row[rows], kind="stable")]
    others = np.flatnonzero(sources.others(source)[records.source])
    labels = np.roll(records.label[rows], -step)
    rows, labels, others = (each[:: 1 + len(each) // _MOST_ROWS] for each in (rows, labels, others))
    inputs, marks = records.inputs[rows], labels[:, None] == classes
    fold = deal_folds(records.person[rows], _FOLDS, np.random.default_rng(0))
    tree = DecisionTreeRegressor(min_samples_leaf=round(len(rows) ** 0.5), random_state=0)
    here, there = np.zeros(marks.shape), np.zeros((len(others), len(classes)))
    for is_held in (fold == index for index in np.unique(fold) if fold.any()):
        tree.fit(inputs[~is_held], marks[~is_held])
        here[is_held] = tree.predict(inputs[is_held]).reshape(-1, len(classes))
        there += tree.predict(records.inputs[others]).reshape(there.shape)
    return _link(here, marks), _link(there, records.label[others, None] == classes)


def _link(chances: np.ndarray, marks: np.ndarray) -> float:
    """(n, t) each -> the figure of `Forecast.contrast`, which ranks the rows of two classes."""
    if marks.shape[1] == 1:
        chances = np.searchsorted(np.sort(chances[:, 0]), chances)
    covariance = ((chances - chances.mean(axis=0)) * marks).mean(axis=0).sum()
    return covariance / (np.sqrt(chances.var(axis=0).mean()) * marks.var(axis=0).sum() + 1e-12)


def _picture(forecast: Forecast, source: int, name: str, values: tuple[str, ...]) -> Comparison:
    """Of two classes, the rate in each fifth of the rows. Of many, the agreement on each."""
    marks, chances = forecast.marks[source], forecast.chances(source)
    if len(forecast.classes) == 1:
        title = (
            f"How often {name} = {values[1]}, from the rows where the other sources "
            "expect it least to the rows where they expect it most"
        )
        names: tuple[str, ...] = _FIFTHS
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
