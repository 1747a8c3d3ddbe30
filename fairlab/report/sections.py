"""Decides what a sweep of each shape shows. A section's most telling figure comes first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from fairlab.report import kept_sources, pareto, sentences, tables
from fairlab.report.blocks import Block, Drawing, Section
from fairlab.report.captions import about_figure, condition
from fairlab.report.comparisons import Suite
from fairlab.report.figures import fates, scores, trade_offs, training
from fairlab.report.figures.look import Palette
from fairlab.report.measures import define, measured
from fairlab.report.naming import short
from fairlab.report.runs import Run
from fairlab.report.series import Series, across_attacks, across_settings, across_studies
from fairlab.report.studies import Study, grouped, with_suites
from fairlab.report.wording import listing, under

_MOST_METHODS = 8  # in one figure, beyond which each learner gets its own
_MOST_PANELS = 12


def arrange(studies: Sequence[Study], budget: float | None) -> list[Section]:
    """A section for each study, after one for each family of studies that makes a curve.

    `budget` is the most leakage that a chosen run may have.
    """
    palette = Palette.of(run.method for study in studies for run in study.runs)
    sections, single = [], []
    for family, own in grouped(studies, lambda study: study.label.family).items():
        if curves := across_studies(own):
            said = [sentence for series in curves for sentence in sentences.trends(series)]
            blocks = [block for series in curves for block in _curve(series, palette)]
            sections.append(Section(family, said, sentences.notices(own), blocks=blocks))
        else:
            single += [study for study in own if study.done]
        sections += [_study(study, palette, budget, is_detail=bool(curves)) for study in own]
    if overview := list(_overview(single, palette)):
        sections.insert(0, Section("Across datasets", blocks=overview))
    return sections


def choice(study: Study, budget: float) -> str | None:
    """The run that a leakage budget selects, in words. None if no run was probed."""
    if not (probed := _probed(study)):
        return None
    run = pareto.best_within(probed[0].runs, budget)
    if run is None:
        return f"On validation data, no run within a leakage of {budget:.1%} beats the majority."
    return (
        f"On validation data, the most accurate run with leakage at most {budget:.1%} is "
        f"{run.method} with seed {run.seed}, in {run.folder}. On test data its accuracy is "
        f"{run.get('test.accuracy'):.1%} and its leakage {run.get('leakage.worst'):.1%} "
        f"(width {run.get('leakage.width')}, chance {run.get('leakage.chance'):.1%})."
    )


def _overview(studies: Sequence[Study], palette: Palette) -> Iterator[Block]:
    """Studies with the same criterion and adversaries, side by side."""
    pairs = with_suites(studies)
    for alike in grouped(pairs, lambda p: (p[0].gap, *p[1].adversaries)).values():
        if len(alike) < 2:
            continue
        own, suites = zip(*alike, strict=True)
        families = {method.family for suite in suites for method in suite.methods}
        panels = [(str(s.label), suite, m) for s, suite in alike for m in s.measures[1:]]
        if len(panels) <= _MOST_PANELS and len(families) <= 2 * _MOST_METHODS:
            each = len(own[0].measures) - 1
            yield replace(_trade_off(panels, palette, 3 if each == 1 else each), name="datasets")
        yield from tables.across(own, suites)


def _study(study: Study, palette: Palette, budget: float | None, *, is_detail: bool) -> Section:
    attacks = across_attacks(study)
    said = [sentence for series in attacks for sentence in sentences.trends(series)]
    blocks = [block for series in attacks for block in _curve(series, palette)]
    for suite in study.suites if study.done else []:
        if not study.has_trade_off or len({method.family for method in suite.methods}) > 1:
            said += sentences.winner(study, suite)
        for series in across_settings(study, suite):
            said += sentences.trends(series)
        blocks += _comparison(study, suite, palette)
    blocks += _leakage(study, palette, budget)
    blocks += _selection(study)
    blocks += _training(study, palette)
    if budget is not None and (chosen := choice(study, budget)):
        said.insert(0, f"{study.label}: {chosen}")
    notices = [] if is_detail else sentences.notices([study])
    about = _about(str(study.label), blocks)
    return Section(str(study.label), said, notices, sentences.remarks(study.done), about, is_detail)


def _comparison(study: Study, suite: Suite, palette: Palette) -> Iterator[Block]:
    """The figure that compares a suite's methods best, and then its tables."""
    measures = measured(study.measures, suite.runs)
    if not measures:
        return
    has_leakage = any(measure.is_leakage for measure in measures)
    is_attacked = len(suite.adversaries) > 1
    if len(measures) > 1 and (study.has_trade_off or (has_leakage and not is_attacked)):
        yield _trade_off([("", suite, m) for m in measures[1:]], palette)
    elif is_attacked:
        for learner, part in _by_learner(suite).items():
            yield Drawing(
                name=f"adversaries {learner}",
                title="Test scores by adversary" + (learner and f", for the learner {learner}"),
                note=about_figure([part], "bars"),
                definitions=define(measures, part.runs),
                draw=partial(scores.by_adversary, part, measures, palette),
            )
    else:
        yield Drawing(
            name="scores",
            title=f"Test scores{condition(suite)}",
            note=about_figure([suite], "bars"),
            definitions=define(measures, suite.runs),
            draw=partial(scores.by_method, suite, measures, palette),
        )
    yield tables.scores(study, suite)
    if differences := tables.differences(study, suite):
        yield differences
    for series in across_settings(study, suite):
        yield _along(series, palette)
    if is_attacked:
        yield from tables.by_adversary(study, suite)


def _trade_off(panels: Sequence[trade_offs.Panel], palette: Palette, across: int = 3) -> Drawing:
    suites = [suite for _, suite, _ in panels]
    against = list(dict.fromkeys(measure for _, _, measure in panels))
    swept = [method for suite in suites for method in suite.methods if method.axes]
    growth = []
    for key, methods in grouped(swept, lambda method: method.axes[0][0]).items():
        families = listing(dict.fromkeys(method.family for method in methods))
        values = listing(f"{value:g}" for value in sorted({m.axes[0][1] for m in methods}))
        growth.append(f"The markers of {families} grow with {short(key)}: {values}.")
    marks = ["bands"] if swept else []
    if any(not method.axes for suite in suites for method in suite.methods):
        marks.append("bars")
    return Drawing(
        name="trade-off",
        title=f"Accuracy against {listing(m.name for m in against)}{condition(suites[0])}",
        note=" ".join([*growth, about_figure(suites, listing(marks))]),
        definitions=define(against, [run for suite in suites for run in suite.runs]),
        draw=partial(trade_offs.trade_offs, panels, palette, across),
    )


def _curve(series: Series, palette: Palette) -> list[Block]:
    if not any(run.result for run in series.runs):
        return []
    blocks = [_along(series, palette), *tables.along(series)]
    if series.axis.startswith("adversary."):
        blocks = [replace(b, name=f"{series.runs[0].adversary.family} {b.name}") for b in blocks]
    return _about(series.subject, blocks)


def _along(series: Series, palette: Palette) -> Drawing:
    suites = list(series.points.values())
    return Drawing(
        name=f"by-{short(series.axis)}",
        title=f"Test scores by {series.axis_name}{condition(suites[0])}",
        note=about_figure(suites, "bands"),
        definitions=define(series.study.measures, series.runs),
        draw=partial(scores.along, series, palette),
    )


def _leakage(study: Study, palette: Palette, budget: float | None) -> Iterator[Block]:
    """A table for each adversary. A budget adds the front, with no attack if that was run."""
    probed = _probed(study)
    yield from map(tables.leakage, probed)
    if probed and budget is not None:
        suite = probed[0]
        kinds, chosen = measured(study.leakages, suite.runs), pareto.best_within(suite.runs, budget)
        yield Drawing(
            name="front",
            title=f"Accuracy against leakage for each run{condition(suite)}",
            note="Another run beats each pale one on both axes.",
            definitions=define(kinds, suite.runs),
            draw=partial(trade_offs.front, suite, kinds, chosen, palette),
        )


def _selection(study: Study) -> Iterator[Block]:
    """Which sources the defenses kept."""
    if runs := kept_sources.filtered(study.done):
        suite = Suite("", runs)
        yield from tables.selection(suite, kept_sources.shares(runs))
        if len(suite.methods) > _MOST_PANELS:
            return
        yield Drawing(
            name="sources",
            title="Sources kept, run by run",
            note="Each adversary's band has one row for each seed.",
            draw=partial(fates.by_run, suite),
        )


def _training(study: Study, palette: Palette) -> Iterator[Block]:
    """The training curves under the first adversary, at the middle value of a swept setting."""
    if not study.done:
        return
    suite, *others = _by_adversary(study.done)
    families = grouped(suite.methods, lambda method: method.family).values()
    shown = [members[len(members) // 2] for members in families][:_MOST_METHODS]
    aside = f" {suite.title}." if others and not condition(suite) else ""
    by_clock = grouped((run for run in suite.runs if run.method in shown), training.clock)
    for step, runs in by_clock.items():
        if step:
            rows = "validation" if runs[0].result.get("validation") else "test"
            early = ", before any erasure or rule for the gap" if step == "epoch" else ""
            has_seeds = len({run.seed for run in runs}) > 1
            what = "Means and ranges over seeds" if has_seeds else "From one seed,"
            yield Drawing(
                name=f"training-by-{step}",
                title=f"Training{condition(suite)}",
                note=f"{what} on the {rows} rows{early}.{aside}",
                draw=partial(training.curves, runs, palette),
            )


def _probed(study: Study) -> list[Suite]:
    """The runs of the methods whose leakage was measured, as a suite for each adversary."""
    probed = {run.method for run in study.done if run.get("leakage.worst") is not None}
    suites = _by_adversary([run for run in study.runs if run.method in probed])
    return [suite for suite in suites if measured(study.leakages, suite.runs)]


def _by_adversary(runs: Sequence[Run]) -> list[Suite]:
    parts = sorted(grouped(runs, lambda run: run.adversary).items(), key=lambda p: p[0].order)
    return [Suite(under(adversary), own) for adversary, own in parts]


def _by_learner(suite: Suite) -> dict[str, Suite]:
    """Cut a suite with too many methods for one figure. Learners with one method share a part."""
    if len(suite.methods) <= _MOST_METHODS:
        return {"": suite}
    parts = grouped(suite.runs, lambda run: run.choices["learner"])
    lone = [name for name, runs in parts.items() if len({run.method for run in runs}) == 1]
    if len(lone) > 1:
        parts[listing(lone, "or")] = [run for name in lone for run in parts.pop(name)]
    return {name: Suite(suite.title, runs) for name, runs in parts.items()}


def _about(subject: str, blocks: Iterable[Block]) -> list[Block]:
    """Give the blocks a subject, unless they have one."""
    return [replace(block, subject=block.subject or subject) for block in blocks]
