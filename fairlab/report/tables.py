"""The report's tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairlab.report.blocks import INCOMPLETE, Bold, Table
from fairlab.report.captions import BEATS_MAJORITY, about_scores, about_sources, define
from fairlab.report.comparisons import Comparison
from fairlab.report.kept_sources import shares
from fairlab.report.measures import LEAKAGE, Measure
from fairlab.report.naming import Label, short
from fairlab.report.studies import side_by_side
from fairlab.report.wording import span, spoken

_NO_SCORE = "n/a"
_MAJORITY = Label("", "Majority baseline")  # the last row of a table of scores
_BESIDE_LEAKAGE = {
    "label_alone": "what the true label reveals of the group",
    "own_group_head": "the score of the head that trained with the model",
    "neighbours": "the share of nearest neighbours that an erasure kept",
    "attributes": "the mean AUC for attributes unrelated to the group",
}

Column = tuple[str, Mapping[Any, str]]  # a heading, and the cell of each method that has one


def scores(suite: Comparison) -> Table:
    """A row for each method, and a column for each measure."""
    columns, gap, seeds = _score_columns(suite), suite.first.criterion, suite.summary.seeds
    note = about_scores(suite, bold=_has_bold(columns))
    if len(suite.first.suite.adversaries) == 1 and (limits := _intervals(suite, gap)):
        name = "the gap" if gap.sign < 0 else "fairness"
        columns.insert(2, (f"95% interval of {name}", limits))
        averaged = ", and is averaged over seeds" if seeds.max() > 1 else ""
        note += f" The interval allows for the size of the test set{averaged}."
    if seeds.nunique() > 1:
        columns.append(("Seeds", seeds.map(str).to_dict()))
    return _by_method("scores", "Test scores", note, suite, [*suite.methods, _MAJORITY], columns)


def across(suites: Sequence[Comparison]) -> Iterator[Table]:
    """A row for each method, and a group of columns for each study, up to eight in a table."""
    methods = list(dict.fromkeys(method for suite in suites for method in suite.methods))
    families = [method.family for method in methods]
    rows = [*sorted(methods, key=lambda method: families.index(method.family)), _MAJORITY]
    for part in _even_parts(suites, 8 // max(len(suite.measures) for suite in suites)):
        columns = [column for suite in part for column in _score_columns(suite)]
        shown = side_by_side(part)
        note = about_scores(shown, bold=_has_bold(columns))
        table = _by_method("datasets", "Test scores across datasets", note, shown, rows, columns)
        yield replace(table, spans=[(str(s.first.study), len(s.measures)) for s in part])


def differences(suite: Comparison) -> Iterator[Table]:
    """Each method's paired differences from the baseline, if any can be taken."""
    if (found := suite.differences).empty:
        return
    is_useful, baseline = suite.summary.beats_majority[found.index], found.baseline.iloc[0]
    measures = [measure for measure in suite.measures if found[measure.column].count()]
    columns: list[Column] = []
    if is_varied := found.baseline.nunique() > 1:
        values = {method: other.place.partition("=")[2] for method, other in found.baseline.items()}
        columns.append((f"Against {_heading(baseline.axes[0][0]).lower()}", values))
        baseline = suite.first.baseline
    for measure in measures:
        mean, margin = found[measure.column], found[f"{measure.column}_margin"]
        cells = map(partial(_cell, sign="+"), mean, margin, is_useful & (mean.abs() > margin))
        columns.append((measure.title, dict(zip(found.index, cells, strict=True))))
    note, seeds = "In percentage points, from one seed.", set(map(int, found.seeds))
    if max(seeds) > 1:
        note = f"In percentage points, paired over {span(min(seeds), max(seeds))} seeds, ± half of "
        note += "the 95% interval. Bold intervals exclude zero"
        note += "." if is_useful.all() else f"{BEATS_MAJORITY}."
    title, note = f"Differences from {baseline}", " ".join([note, *_pairing(suite)])
    table = _by_method("differences", title, note, suite, list(found.index), columns)
    yield replace(table, labels=table.labels + is_varied, definitions=define(suite, measures))


def leakage(suite: Comparison) -> Table:
    """What stands behind each method's leakage under one adversary."""
    means = suite.runs.groupby("method", sort=False)[["width", "chance", *_BESIDE_LEAKAGE]].mean()
    means = means[suite.summary.leakage.notna()].dropna(axis=1, how="all")
    columns: list[Column] = [("Leakage", _column(suite, LEAKAGE))]
    columns += [("95% interval of leakage", _intervals(suite, LEAKAGE))]
    notes = [about_scores(suite, bold=_has_bold(columns))]
    if suite.summary.seeds.max() > 1:
        notes.append("The interval is one run's, averaged over seeds.")
    for name, values in means.items():
        spelling = "{:.0f}" if name == "width" else "{:.1f}"
        columns.append((_heading(name), values.dropna().map(spelling.format).to_dict()))
    notes += [
        f"{_heading(name)} is {text}." for name, text in _BESIDE_LEAKAGE.items() if name in means
    ]
    table = _by_method("leakage", "Leakage", " ".join(notes), suite, list(means.index), columns)
    return replace(table, definitions=define(suite, [LEAKAGE]))


def by_point(name: str, title: str, shown: Comparison) -> Iterator[Table]:
    """A column for each method, and under each measure a row for each adversary or swept value."""
    parts: list[Column] = [(measure.title, _marked(shown, measure)) for measure in shown.measures]
    rows = {point: f"{point:.12g}" if shown.axis else spoken(point) for point in shown.points}
    note = about_scores(shown, bold=_has_bold(parts))
    blank = Table(name=name, title=title, note=note, definitions=define(shown))
    return _matrix(blank, _heading(shown.axis or "adversary"), rows, shown.methods, parts)


def selection(runs: pd.DataFrame, sources: pd.DataFrame) -> Iterator[Table]:
    """Which sources were kept, given the defenses' `decisions` in these runs."""
    means = shares(sources)
    rows: dict[Any, str] = {one: spoken(one) for one in sorted(sources.adversary.unique())}
    if len(attacks := [one for one in rows if one.name != "identity"]) > 1:
        rows["mean"] = "mean over the attacks"
        attacked = means.loc[attacks].groupby("method")
        overall = attacked.mean().where(attacked.count() == len(attacks))
        means = pd.concat([means, pd.concat({"mean": overall})])
    parts = [(name, own.dropna().map("{:.1f}".format).to_dict()) for name, own in means.items()]
    how = "as means over seeds" if sources.seed.nunique() > 1 else "from one seed"
    note = " ".join([f"In percent, {how}.", *about_sources(runs)])
    blank = Table(name="sources", title="Sources kept", note=note)
    return _matrix(blank, "Adversary", rows, list(sources.method.unique()), parts)


def _by_method(
    name: str, title: str, note: str, shown: Comparison, methods: list[Label], columns: list[Column]
) -> Table:
    """A row for each method. A swept setting has a column of its own."""
    axes = {key for method in methods for key, _ in method.axes}
    names: list[Column] = [("Method", {method: method.family for method in methods})]
    if len(axes) > 1:
        names.append(("Setting", {method: method.place for method in methods}))
    elif axes:
        names.append((_heading(*axes), {m: m.place.partition("=")[2] for m in methods}))
    header, cells = zip(*names, *columns, strict=True)
    return Table(
        name=name,
        title=title + shown.first.suite.clause,
        note=note,
        definitions=define(shown),
        header=list(header),
        rows=[[own.get(m, "" if m == _MAJORITY else _NO_SCORE) for own in cells] for m in methods],
        labels=len(names),
    )


def _matrix(
    blank: Table, corner: str, rows: Mapping[Any, str], methods: list[Label], parts: list[Column]
) -> Iterator[Table]:
    """Fill a table with a column for each method, from `parts` with cells by row and method.

    It is split where it would be wider than the 104 characters that a page holds.
    """
    width = sum(max(len(str(method)), len("00.0 ± 0.0")) + 2 for method in methods)
    pieces = _even_parts(methods, max(1, len(methods) * 104 // width))
    for number, piece in enumerate(pieces, 1):
        lines = []
        for heading, cells in parts:
            lines.append([heading])
            lines += [[rows[r], *(cells.get((r, m), _NO_SCORE) for m in piece)] for r in rows]
        title = blank.title + f" ({number} of {len(pieces)})" * (len(pieces) > 1)
        yield replace(blank, title=title, header=[corner, *map(str, piece)], rows=lines)


def _score_columns(suite: Comparison) -> list[Column]:
    columns = {measure.title: _column(suite, measure) for measure in suite.measures}
    columns["Accuracy"][_MAJORITY] = _cell(suite.summary.majority.iloc[0])
    return list(columns.items())


def _column(suite: Comparison, measure: Measure) -> dict[Label, str]:
    return {method: text for (_, method), text in _marked(suite, measure).items()}


def _marked(shown: Comparison, measure: Measure) -> dict[tuple[Any, Label], str]:
    """A cell for each point and method, with a dagger if it lacks runs.

    Of two or more methods that compete at a point, those with the best mean as printed are bold.
    """
    found, cells = shown.summary, {}
    mean, spread = found[measure.column], found[f"{measure.column}_std"]
    printed = np.array([measure.sign * round(value, 1) for value in mean])
    merit = pd.Series(np.where(found.competes & (not shown.first.scored_apart), printed, np.nan))
    rivals = merit.groupby(found.point.factorize()[0])
    is_best = (merit == rivals.transform("max")) & (rivals.transform("count") > 1)
    texts = map(_cell, mean, spread, is_best)
    for point, method, is_complete, text in zip(
        found.point, found.index, found.complete, texts, strict=True
    ):
        cells[point, method] = text if is_complete or text == _NO_SCORE else text + INCOMPLETE
    return cells


def _cell(centre: float, width: float = np.nan, is_bold: bool = False, sign: str = "") -> str:
    """A number, with "±" and its `width` if that is known. `sign="+"` shows a plus sign."""
    text = _NO_SCORE if np.isnan(centre) else f"{centre:{sign}z.1f}".replace("-", "\u2212")
    return (Bold if is_bold else str)(text if np.isnan(width) else f"{text} ± {width:.1f}")


def _intervals(suite: Comparison, measure: Measure) -> dict[Label, str]:
    """The mean over seeds of each run's limits, for the methods that have some."""
    ends = [f"{measure.column}_low", f"{measure.column}_high"]
    limits = suite.runs.groupby("method", sort=False)[ends].mean().dropna()
    return {method: f"{low:.1f} to {high:.1f}" for method, low, high in limits.itertuples()}


def _pairing(suite: Comparison) -> Iterator[str]:
    """At which of its swept values the baseline stands, unless there was nothing to choose."""
    baseline, pairs = suite.first.baseline, suite.differences.baseline.items()
    rivals = [(own, to) for own, to in pairs if to.axes and to.family == baseline != own.family]
    if alike := [other for own, other in rivals if own.axes == other.axes]:
        setting = short(alike[0].axes[0][0])
        yield f"Where it can be, a row is against {baseline} at the same {setting}."
    if best := [other for own, other in rivals if own.axes != other.axes]:
        rows, measure = "The other rows" if alike else "All rows", suite.ranked_by
        yield f"{rows} are against {best[0]}, the setting at which its {measure.name} is best."


def _heading(key: str) -> str:
    return short(key).replace("_", " ").capitalize()


def _even_parts(items: Sequence, most: int) -> list[Any]:
    """Cut the items into as few parts of at most `most` as possible, and of about equal size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _has_bold(columns: Sequence[Column]) -> bool:
    return any(isinstance(text, Bold) for _, cells in columns for text in cells.values())
