"""The report's tables, each with its caption."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairlab.report.blocks import INCOMPLETE, Bold, Table
from fairlab.report.captions import BEATS_MAJORITY, about_scores, captioned
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import LEAKAGE, Measure
from fairlab.report.naming import Label, in_words, short
from fairlab.report.studies import side_by_side
from fairlab.report.wording import seed_range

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
    notes = [about_scores(suite)]
    if len(suite.first.suite) == 1 and (limits := _intervals(suite, gap)):
        columns.insert(2, (f"95% interval of {'the gap' if gap.sign < 0 else 'fairness'}", limits))
        averaged = ", and is averaged over seeds" if seeds.max() > 1 else ""
        notes.append(f"The interval allows for the size of the test set{averaged}.")
    if seeds.nunique() > 1:
        columns.append(("Seeds", seeds.map(str)))
    caption = captioned(suite, "scores", "Test scores", *notes)
    return _by_method(caption, [*suite.methods, _MAJORITY], columns)


def across(suites: Sequence[Comparison]) -> Iterator[Table]:
    """A row for each method, and a group of columns for each study, up to eight in a table."""
    methods = sorted({method for suite in suites for method in suite.methods})
    for part in _even_parts(suites, 8 // max(len(suite.measures) for suite in suites)):
        columns = [column for suite in part for column in _score_columns(suite)]
        shown = side_by_side(part)
        caption = captioned(shown, "datasets", "Test scores across datasets", about_scores(shown))
        spans = [(str(suite.first.study), len(suite.measures)) for suite in part]
        yield _by_method(caption | {"subject": "", "spans": spans}, [*methods, _MAJORITY], columns)


def differences(suite: Comparison) -> Iterator[Table]:
    """Each method's paired differences from the baseline, if any can be taken."""
    if (found := suite.differences).empty:
        return
    is_useful, baseline = suite.summary.beats_majority[found.index], found.baseline.iloc[0]
    measures = [measure for measure in suite.measures if found[measure.column].count()]
    columns: list[Column] = []
    if is_varied := found.baseline.nunique() > 1:
        values = found.baseline.map(lambda other: other.place.partition("=")[2])
        columns.append((f"Against {_heading(baseline.axes[0][0]).lower()}", values))
        baseline = suite.first.baseline
    for measure in measures:
        mean, margin = found[measure.column], found[f"{measure.column}_margin"]
        cells = map(partial(_cell, sign="+"), mean, margin, is_useful & (mean.abs() > margin))
        columns.append((measure.title, dict(zip(found.index, cells, strict=True))))
    note = "In percentage points, from one seed."
    if found.seeds.max() > 1:
        note = f"In percentage points, paired over {seed_range(found.seeds)}, ± half of the 95% "
        note += f"interval. Bold intervals exclude zero{'' if is_useful.all() else BEATS_MAJORITY}."
    family = suite.first.baseline
    if any(to.axes and to.family == family != own.family for own, to in found.baseline.items()):
        note += f" A row is against {family} at the same setting if there is one, and otherwise "
        note += f"at the setting where its {suite.ranked_by.name} is best."
    title = f"Differences from {baseline}"
    caption = captioned(suite, "differences", title, note, defines=measures)
    table = _by_method(caption, list(found.index), columns)
    yield replace(table, labels=table.labels + is_varied)


def leakage(suite: Comparison) -> Table:
    """What stands behind each method's leakage under one adversary."""
    means = suite.runs.groupby("method", sort=False)[["width", "chance", *_BESIDE_LEAKAGE]].mean()
    means = means[suite.summary.leakage.notna()].dropna(axis=1, how="all")
    columns: list[Column] = [("Leakage", _column(suite, LEAKAGE))]
    columns += [("95% interval of leakage", _intervals(suite, LEAKAGE))]
    notes = [about_scores(suite)]
    if suite.summary.seeds.max() > 1:
        notes.append("The interval is one run's, averaged over seeds.")
    for name, values in means.items():
        spelling = "{:.0f}" if name == "width" else "{:.1f}"
        columns.append((_heading(name), values.dropna().map(spelling.format)))
        if name in _BESIDE_LEAKAGE:
            notes.append(f"{_heading(name)} is {_BESIDE_LEAKAGE[name]}.")
    caption = captioned(suite, "leakage", "Leakage", *notes, defines=[LEAKAGE])
    return _by_method(caption, list(means.index), columns)


def by_point(shown: Comparison, name: str) -> Iterator[Table]:
    """A column for each method, and under each measure a row for each adversary or swept value."""
    parts: list[Column] = [(measure.title, _marked(shown, measure)) for measure in shown.measures]
    rows = {p: p.spoken if isinstance(p, Label) else f"{p:.12g}" for p in shown.points}
    caption = captioned(shown, name, f"Test scores by {in_words(shown.axis)}", about_scores(shown))
    return _matrix(caption, _heading(shown.axis), rows, shown.methods, parts)


def kept_sources(study: Comparison) -> Iterator[Table]:
    """The sources that the filters kept, against the truth. The first share is the FLEA paper's."""
    runs = study.runs[study.runs.finished & ~study.runs.defense.isin(["none", "ensemble"])]
    if runs.empty:
        return
    runs = runs.assign(method=_filters(runs)).drop_duplicates(["method", "adversary", "seed"])
    kept, corrupted, flagged, names = (
        runs.sources.map(lambda sources, key=key: set(sources.get(key) or ()))
        for key in ("kept", "corrupted", "flagged", "names")
    )
    corrupted = corrupted.mask(runs.attack == "identity", frozenset())
    parts: list[Column] = []
    for heading, some, among in (
        ("Share of the kept sources that are corrupted", corrupted, kept),
        ("Share of the untouched sources that are kept", kept, names - corrupted),
        ("Share of the kept sources that are flagged", flagged, kept),
    ):
        shares = 100 * some.combine(among, operator.and_).map(len) / among.map(len)
        means = shares.groupby([runs.adversary, runs.method]).mean().dropna()
        parts += [(heading, means.map("{:.1f}".format).to_dict())] if any(some) else []
    rows = {one: one.spoken for one in sorted(runs.adversary.unique())}
    note = f"In percent, {'as means over seeds' if runs.seed.nunique() > 1 else 'from one seed'}."
    caption = captioned(Comparison(runs, "adversary"), "sources", "Sources kept", note, defines=[])
    yield from _matrix(caption, "Adversary", rows, list(runs.method.unique()), parts)


def _filters(runs: pd.DataFrame) -> pd.Series:
    """Each run's method, or just its defense if all methods with that kept the same sources."""
    kept = runs.sources.map(lambda sources: tuple(sources["kept"]))
    choices = kept.groupby([runs.defense, runs.adversary, runs.seed]).transform("nunique")
    is_shared = runs.groupby("defense").family.transform("nunique") > 1
    names = runs.family.mask(is_shared, runs.defense)
    return names.mask(choices.groupby(runs.defense).transform("max") > 1, runs.method.map(str))


def _by_method(caption: dict[str, Any], methods: list[Label], columns: list[Column]) -> Table:
    """A row for each method. A swept setting has a column of its own."""
    axes = {key for method in methods for key, _ in method.axes}
    names: list[Column] = [("Method", {method: method.family for method in methods})]
    if len(axes) > 1:
        names.append(("Setting", {method: method.place for method in methods}))
    elif axes:
        names.append((_heading(*axes), {m: m.place.partition("=")[2] for m in methods}))
    header, cells = zip(*names, *columns, strict=True)
    rows = [[own.get(m, "" if m == _MAJORITY else _NO_SCORE) for own in cells] for m in methods]
    return Table(**caption, header=list(header), rows=rows, labels=len(names))


def _matrix(
    caption: dict[str, Any], corner: str, rows: dict[Any, str], methods: list, parts: list[Column]
) -> Iterator[Table]:
    """A table with a column for each method, from `parts` with cells by row and method.

    It is split where it would be wider than the 104 characters that a page holds.
    """
    width = sum(max(len(str(method)), len("00.0 ± 0.0")) + 2 for method in methods)
    pieces = _even_parts(methods, max(1, len(methods) * 104 // width))
    for number, piece in enumerate(pieces, 1):
        lines = []
        for heading, cells in parts:
            lines.append([heading])
            lines += [[rows[r], *(cells.get((r, m), _NO_SCORE) for m in piece)] for r in rows]
        title = caption["title"] + f" ({number} of {len(pieces)})" * (len(pieces) > 1)
        yield Table(**caption | {"title": title}, header=[corner, *map(str, piece)], rows=lines)


def _score_columns(suite: Comparison) -> list[Column]:
    columns = {measure.title: _column(suite, measure) for measure in suite.measures}
    columns["Accuracy"][_MAJORITY] = _cell(suite.summary.majority.iloc[0], np.nan)
    return list(columns.items())


def _column(suite: Comparison, measure: Measure) -> dict[Label, str]:
    return {method: text for (_, method), text in _marked(suite, measure).items()}


def _marked(shown: Comparison, measure: Measure) -> dict[tuple[Any, Label], str]:
    """A cell for each point and method, with a dagger if it lacks runs.

    Of two or more methods that compete at a point, those with the best mean as printed are bold.
    """
    found = shown.summary.reset_index()
    mean, spread = found[measure.column], found[f"{measure.column}_std"]
    merit = (measure.sign * mean.map(partial(round, ndigits=1))).where(found.competes)
    rivals = merit.groupby(found.point, sort=False)
    is_best = (merit == rivals.transform("max")) & (rivals.transform("count") > 1)
    texts = map(_cell, mean, spread, is_best, ~found.complete)
    return dict(zip(zip(found.point, found.method, strict=True), texts, strict=True))


def _cell(
    centre: float, width: float, is_bold: bool = False, lacks_runs: bool = False, sign: str = ""
) -> str:
    """A number, with "±" and its `width` if that is known. `sign="+"` shows a plus sign."""
    if np.isnan(centre):
        return _NO_SCORE
    text = f"{centre:{sign}z.1f}".replace("-", "\u2212") + f" ± {width:.1f}" * (not np.isnan(width))
    return Bold(text) if is_bold else text + INCOMPLETE * lacks_runs


def _intervals(suite: Comparison, measure: Measure) -> dict[Label, str]:
    """The mean over seeds of each run's limits, for the methods that have some."""
    ends = [f"{measure.column}_low", f"{measure.column}_high"]
    limits = suite.runs.groupby("method", sort=False)[ends].mean().dropna()
    return {method: f"{low:.1f} to {high:.1f}" for method, low, high in limits.itertuples()}


def _heading(key: str) -> str:
    return short(key).replace("_", " ").capitalize()


def _even_parts(items: Sequence, most: int) -> list[Any]:
    """Cut the items into as few parts of at most `most` as possible, and of about equal size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]
