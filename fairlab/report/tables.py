"""The report's tables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairlab.report.blocks import Bold, Table
from fairlab.report.captions import BEATS_MAJORITY, NO_SCORE, about_scores, condition, sources_note
from fairlab.report.comparisons import Suite, over_seeds
from fairlab.report.measures import ACCURACY, BIT_LEAKAGE, LEAKAGE, Measure, define, measured
from fairlab.report.naming import short
from fairlab.report.series import Series
from fairlab.report.studies import Study, grouped
from fairlab.report.table_parts import (
    axis_heading,
    cell,
    even_parts,
    has_bold,
    intervals,
    marked,
    marked_rows,
    matrix,
    method_columns,
    padded,
)
from fairlab.report.wording import spoken

_MOST_COLUMNS = 8  # of numbers, which is what a page's width holds
_MAJORITY = "Majority baseline"
_BESIDE_LEAKAGE = {
    "leakage.label_only": ("Label alone", "what the true label reveals of the group"),
    "leakage.adversary": ("Own group head", "the score of the head that trained with the model"),
    "retained.neighbours": ("Neighbours", "the share of nearest neighbours that an erasure kept"),
    "retained.attributes": ("Attributes", "the mean AUC for attributes unrelated to the group"),
}


def scores(study: Study, suite: Suite) -> Table:
    """A row for each method, and a column for each measure."""
    header, names = method_columns(suite.methods)
    columns = [_column(study, suite, measure) for measure in study.measures]
    titles = [measure.title for measure in study.measures]
    seeds = suite.summary(ACCURACY).seeds
    limits = _gap_intervals(study.gap, suite)
    if limits:
        columns.insert(2, limits)
        titles.insert(2, f"95% interval of {'fairness' if study.gap.complement else 'the gap'}")
    if len(set(seeds)) > 1:
        columns, titles = [*columns, list(map(str, seeds))], [*titles, "Seeds"]
    rows = [[*name, *cells] for name, *cells in zip(names, *columns, strict=True)]
    rows.append(padded([_MAJORITY], len(header)) + padded([cell(suite.majority)], len(columns)))
    note = about_scores([suite], bold=has_bold(rows))
    if limits:
        averaged = ", and is averaged over seeds" if seeds.max() > 1 else ""
        note += f" The interval allows for the size of the test set{averaged}."
    title = f"Test scores{condition(suite)}"
    return Table(
        name="scores",
        title=title,
        note=note,
        definitions=define(study.measures, suite.runs),
        header=header + titles,
        rows=rows,
        labels=len(header),
    )


def differences(study: Study, suite: Suite) -> Table | None:
    """Each method's paired differences from the baseline, or None if none can be taken."""
    partners = study.partners(suite)
    found = [suite.differences(measure, partners) for measure in study.measures]
    shown = [i for i, partner in enumerate(partners) if i != partner and found[0].seeds[i]]
    if not shown or study.is_scored_apart:
        return None
    header, rows = method_columns([suite.methods[index] for index in shown])
    labels = len(header)
    against = [suite.methods[partners[index]] for index in shown]
    baseline = str(against[0])
    if len(set(against)) > 1:
        baseline, labels = study.baseline, labels + 1
        header.append(f"Against {axis_heading(against[0].axes[0][0]).lower()}")
        for row, partner in zip(rows, against, strict=True):
            row.append(partner.place.partition("=")[2])
    is_useful = suite.beats_majority(suite.summary(ACCURACY).mean)[shown]
    for measure, spread in zip(study.measures, found, strict=True):
        if spread.seeds[shown].any():
            header.append(measure.title)
            means, margins = spread.mean[shown], spread.margin[shown]
            for row, mean, margin, counts in zip(rows, means, margins, is_useful, strict=True):
                text = cell(mean, margin, sign="+")
                row.append(Bold(text) if counts and abs(mean) > margin else text)
    seeds = found[0].seeds[shown]
    span = f"{seeds.min()} to {seeds.max()}" if seeds.min() < seeds.max() else seeds.min()
    note = "In percentage points, from one seed."
    if seeds.max() > 1:
        note = (
            f"In percentage points, paired over {span} seeds, ± half of the 95% interval. "
            f"Bold intervals exclude zero{'' if is_useful.all() else BEATS_MAJORITY}."
        )
    note = " ".join([note, *_pairing(study, suite, {index: partners[index] for index in shown})])
    definitions = define([m for m in study.measures if m.title in header], study.done)
    title = f"Differences from {baseline}{condition(suite)}"
    return Table(
        name="differences",
        title=title,
        note=note,
        definitions=definitions,
        header=header,
        rows=rows,
        labels=labels,
    )


def by_adversary(study: Study, suite: Suite) -> Iterator[Table]:
    """A column for each method, and under each measure a row for each adversary."""
    competes = suite.beats_majority(over_seeds(suite.scores(ACCURACY)).mean)
    competes &= suite.is_candidate[:, None] & (not study.is_scored_apart)
    cells = {
        measure.title: marked_rows(
            over_seeds(suite.scores(measure)), measure, competes, suite.lacks
        )
        for measure in study.measures
    }
    note = about_scores([suite], bold=competes.sum(axis=0).max() > 1, worst_case=False)
    rows = list(map(spoken, suite.adversaries))
    yield from matrix(
        "adversaries",
        "Test scores by adversary",
        note,
        "Adversary",
        rows,
        suite.methods,
        cells,
        define(study.measures, suite.runs),
    )


def along(series: Series) -> Iterator[Table]:
    """A column for each method, and under each measure a row for each value of the swept number."""
    suites, study = list(series.points.values()), series.study
    competes = (series.aligned(s.competes for s in suites) == 1) & (not study.is_scored_apart)
    lacking = series.aligned(suite.is_complete for suite in suites) == 0
    cells = {m.title: marked_rows(series.summary(m), m, competes, lacking) for m in study.measures}
    note = about_scores(suites, bold=competes.sum(axis=0).max() > 1)
    title = f"Test scores by {series.axis_name}{condition(suites[0])}"
    rows, corner = [f"{value:.12g}" for value in series.points], short(series.axis)
    yield from matrix(
        f"by-{corner}",
        title,
        note,
        axis_heading(series.axis),
        rows,
        series.methods,
        cells,
        define(study.measures, series.runs),
    )


def across(studies: Sequence[Study], suites: Sequence[Suite]) -> Iterator[Table]:
    """A row for each method, and a group of columns for each study."""
    methods = list(dict.fromkeys(method for suite in suites for method in suite.methods))
    methods = [m for family in grouped(methods, lambda m: m.family).values() for m in family]
    step = max(1, _MOST_COLUMNS // max(len(study.measures) for study in studies))
    for part in even_parts(list(zip(studies, suites, strict=True)), step):
        header, rows = method_columns(methods)
        labels = len(header)
        last = padded([_MAJORITY], labels)
        for study, suite in part:
            last += padded([cell(suite.majority)], len(study.measures))
            for measure in study.measures:
                header.append(measure.title)
                cells = dict(zip(suite.methods, _column(study, suite, measure), strict=True))
                for method, row in zip(methods, rows, strict=True):
                    row.append(cells.get(method, NO_SCORE))
        used = dict.fromkeys(measure for study, _ in part for measure in study.measures)
        yield Table(
            name="datasets",
            title=f"Test scores across datasets{condition(suites[0])}",
            note=about_scores([suite for _, suite in part], bold=has_bold(rows)),
            definitions=define(used, [run for _, suite in part for run in suite.runs]),
            header=header,
            rows=[*rows, last],
            labels=labels,
            spans=[(str(study.label), len(study.measures)) for study, _ in part],
        )


def leakage(suite: Suite) -> Table:
    """What stands behind each method's leakage under one adversary, by kind of representation."""
    header, names = method_columns(suite.methods)
    kinds = measured([LEAKAGE, BIT_LEAKAGE], suite.runs)

    def mean(key: str) -> np.ndarray:
        return over_seeds(suite.cube([run.get(key) for run in suite.runs])[:, 0]).mean

    limits = [run.get("leakage.interval") for run in suite.runs]
    details = {
        "95% interval of leakage": intervals(suite, limits),
        "Width": [NO_SCORE if np.isnan(n) else f"{n:.0f}" for n in mean("leakage.width")],
        "Chance": list(map(cell, 100 * mean("leakage.chance"))),
    }
    meanings = []
    for key, (heading, meaning) in _BESIDE_LEAKAGE.items():
        if not np.isnan(values := 100 * mean(key)).all():
            details[heading] = list(map(cell, values))
            meanings.append(f"{heading} is {meaning}.")
    rows = []
    for kind in kinds:
        spread = suite.summary(kind)
        if len(kinds) > 1:
            rows.append(["One bit" if kind.one_bit else "Wide representations"])
        cells = marked(spread, kind, suite.competes, ~suite.is_complete)
        lines = zip(names, spread.seeds, cells, *details.values(), strict=True)
        rows += [[*name, *numbers] for name, seeds, *numbers in lines if seeds]
    if suite.summary(ACCURACY).seeds.max() > 1:
        meanings.insert(0, "The interval is one run's, averaged over seeds.")
    note = " ".join([about_scores([suite], bold=has_bold(rows)), *meanings])
    title, labels = f"Leakage{condition(suite)}", len(header)
    header += ["Leakage", *details]
    return Table(
        name="leakage",
        title=title,
        note=note,
        definitions=define(kinds, suite.runs),
        header=header,
        rows=rows,
        labels=labels,
    )


def selection(suite: Suite, shares: Mapping[str, Sequence[float]]) -> Iterator[Table]:
    """Which sources were kept. `shares` has a percentage for each run, under each heading."""
    rows = list(map(spoken, suite.adversaries))
    is_attack = np.array([adversary.name != "identity" for adversary in suite.adversaries])
    means = {heading: over_seeds(suite.cube(values)).mean for heading, values in shares.items()}
    if is_attack.sum() > 1:
        rows.append("mean over the attacks")
        means = {k: np.column_stack([v, v[:, is_attack].mean(axis=1)]) for k, v in means.items()}
    cells = {heading: [list(map(cell, row)) for row in v.T] for heading, v in means.items()}
    how = "as means over seeds" if len({run.seed for run in suite.runs}) > 1 else "from one seed"
    note = f"In percent, {how}. {sources_note([suite])}"
    yield from matrix("sources", "Sources kept", note, "Adversary", rows, suite.methods, cells)


def _pairing(study: Study, suite: Suite, partners: Mapping[int, int]) -> Iterator[str]:
    """At which of its swept values the baseline stands, unless there was nothing to choose."""
    if not any(method.axes and method.family == study.baseline for method in suite.methods):
        return
    pairs = [(suite.methods[own], suite.methods[other]) for own, other in partners.items()]
    rivals = [(own, other) for own, other in pairs if own.family != other.family]
    if alike := [other for own, other in rivals if own.axes == other.axes]:
        setting = short(alike[0].axes[0][0])
        yield f"Where it can be, a row is against {study.baseline} at the same {setting}."
    if best := [other for own, other in rivals if own.axes != other.axes]:
        rows, measure = "The other rows" if alike else "All rows", study.ranked_by(suite)
        yield f"{rows} are against {best[0]}, the setting at which its {measure.name} is best."


def _gap_intervals(gap: Measure, suite: Suite) -> list[str]:
    """The column of the gap's intervals. It is empty for a worst case, which has none."""
    limits = [(run.get("test.intervals") or {}).get(gap.field) for run in suite.runs]
    if len(suite.adversaries) > 1 or not any(limits):
        return []
    if gap.complement:
        limits = [pair and [1 - pair[1], 1 - pair[0]] for pair in limits]
    return intervals(suite, limits)


def _column(study: Study, suite: Suite, measure: Measure) -> list[str]:
    competes = suite.competes & (not study.is_scored_apart)
    return marked(suite.summary(measure), measure, competes, ~suite.is_complete)
