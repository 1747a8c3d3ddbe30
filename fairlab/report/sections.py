"""Decides what a sweep of each shape shows. A section's most telling figure comes first."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from fairlab.report import kept_sources, sentences, tables
from fairlab.report.blocks import Block, Drawing, Section
from fairlab.report.captions import about_figure, define
from fairlab.report.comparisons import Comparison
from fairlab.report.figures import scores, sources, trade_offs, training
from fairlab.report.figures.look import Palette, palette_of
from fairlab.report.measures import LEAKAGE
from fairlab.report.naming import short
from fairlab.report.studies import alone, curves, side_by_side
from fairlab.report.wording import axis_name, listing

_MOST_METHODS = 8  # in one figure, beyond which each learner gets its own
_MOST_PANELS = 12


def arrange(studies: Sequence[Comparison], budget: float | None) -> list[Section]:
    """A section for each study, after one for each family of studies that makes a curve.

    `budget` is the most leakage that a chosen run may have.
    """
    palette = palette_of(method for study in studies for method in study.methods)
    families, alike, sections = defaultdict(list), defaultdict(list), []
    for study in studies:
        families[study.first.study.family].append(study)
    for family, own in families.items():
        runs = pd.concat(study.runs for study in own)
        if found := curves(runs, "study"):
            said = [sentence for curve in found for sentence in sentences.trends(curve)]
            blocks = [block for curve in found for block in _curve(curve, palette)]
            sections.append(Section(family, said, list(sentences.notices(runs)), blocks=blocks))
        for study in own:
            sections.append(_study(study, palette, budget, is_detail=bool(found)))
            for suite in study.suites if study.measured and not found else ():
                alike[suite.first.criterion, suite.first.suite].append(suite)
    overview = [b for suites in alike.values() if len(suites) > 1 for b in _across(suites, palette)]
    return [Section("Across datasets", blocks=overview), *sections] if overview else sections


def probed(study: Comparison) -> list[Comparison]:
    """The runs of the methods whose leakage was measured, under each adversary in turn."""
    runs = study.runs[study.runs.method.isin(study.runs.method[study.runs.leakage.notna()])]
    attacks = (pair for pair in runs.groupby("adversary") if pair[1].leakage.count())
    return [Comparison(own.assign(suite=alone(adversary))) for adversary, own in attacks]


def _across(suites: Sequence[Comparison], palette: Palette) -> Iterator[Block]:
    """Studies with the same criterion and adversaries, side by side."""
    shown = side_by_side(suites)
    panels = sum(len(suite.measures) - 1 for suite in suites)
    if panels <= _MOST_PANELS and shown.runs.family.nunique() <= 2 * _MOST_METHODS:
        yield replace(_trade_off(shown, palette), name="datasets")
    yield from tables.across(suites)


def _study(study: Comparison, palette: Palette, budget: float | None, is_detail: bool) -> Section:
    title, attacks = str(study.first.study), curves(study.runs, "adversary")
    said = [sentence for curve in attacks for sentence in sentences.trends(curve)]
    blocks = [b for c in attacks for b in _curve(c, palette, f"{c.first.adversary} ")]
    for suite in (suite for suite in study.suites if suite.measured):
        settings = curves(suite.runs, "method")
        if not study.first.has_trade_off or suite.runs.family.nunique() > 1:
            said += sentences.winner(suite)
        said += [sentence for curve in settings for sentence in sentences.trends(curve)]
        blocks += [*_main_figures(suite, palette), tables.scores(suite), *tables.differences(suite)]
        blocks += [_along(curve, palette) for curve in settings]
        if len(suite.first.suite.adversaries) > 1:
            blocks += tables.by_point("adversaries", "Test scores by adversary", suite.by_adversary)
    blocks += map(tables.leakage, suites := probed(study))
    if suites and budget is not None:
        said.insert(0, sentences.choice(suites[0], budget))
        blocks.append(_front(suites[0], budget, palette))
    blocks += [*_selection(study), *_training(study, palette)]
    notices = [] if is_detail else list(sentences.notices(study.runs))
    remarks = list(sentences.remarks(study.runs))
    return Section(title, said, notices, remarks, _about(title, blocks), is_detail)


def _main_figures(suite: Comparison, palette: Palette) -> Iterator[Drawing]:
    """The figure that compares a suite's methods best."""
    is_attacked = len(suite.first.suite.adversaries) > 1
    is_probed = LEAKAGE in suite.measured and not is_attacked
    if len(suite.measured) > 1 and (suite.first.has_trade_off or is_probed):
        yield _trade_off(suite, palette)
    elif is_attacked:
        for learner, part in _by_learner(suite).items():
            title = "Test scores by adversary" + (learner and f", for the learner {learner}")
            draw = partial(scores.by_adversary, part.by_adversary, palette)
            yield _drawing(f"adversaries {learner}", title, part, "bars", draw)
    else:
        draw = partial(scores.by_method, suite, palette)
        yield _drawing("scores", f"Test scores{suite.first.suite.clause}", suite, "bars", draw)


def _drawing(name: str, title: str, shown: Comparison, spread: str, draw: Callable) -> Drawing:
    note = about_figure(shown, spread)
    return Drawing(name=name, title=title, note=note, definitions=define(shown), draw=draw)


def _trade_off(shown: Comparison, palette: Palette) -> Drawing:
    steps = [(m.family, *m.axes[0]) for m in shown.methods if m.axes]
    growth = [
        f"The markers of {listing(own.family.unique())} grow with {short(axis)}: "
        f"{listing(f'{value:g}' for value in sorted(set(own.value)))}. "
        for axis, own in pd.DataFrame(steps, columns=["family", "axis", "value"]).groupby(
            "axis", sort=False
        )
    ]
    marks = ["bands"] * bool(steps) + ["bars"] * (len(steps) < len(shown.methods))
    against = listing(measure.name for measure in shown.measured[1:] or shown.measures[1:])
    title = f"Accuracy against {against}{shown.first.suite.clause}"
    draw = partial(trade_offs.trade_offs, shown, palette)
    drawing = _drawing("trade-off", title, shown, listing(marks), draw)
    return replace(drawing, note="".join(growth) + drawing.note)


def _curve(curve: Comparison, palette: Palette, prefix: str = "") -> list[Block]:
    """A figure and tables along a swept number, with a `prefix` to their names."""
    figure = _along(curve, palette, prefix)
    blocks = [figure, *tables.by_point(figure.name, figure.title, curve)]
    return _about(str(curve.first.study), blocks)


def _along(curve: Comparison, palette: Palette, prefix: str = "") -> Drawing:
    title = f"Test scores by the {axis_name(curve.axis)}{curve.first.suite.clause}"
    draw = partial(scores.along, curve, palette)
    return _drawing(f"{prefix}by-{short(curve.axis)}", title, curve, "bands", draw)


def _front(suite: Comparison, budget: float, palette: Palette) -> Drawing:
    return Drawing(
        name="front",
        title=f"Accuracy against leakage for each run{suite.first.suite.clause}",
        note="Another run beats each pale one on both axes.",
        definitions=define(suite, [LEAKAGE]),
        draw=partial(trade_offs.front, suite, budget, palette),
    )


def _selection(study: Comparison) -> Iterator[Block]:
    """Which sources the defenses kept."""
    if (decisions := kept_sources.decisions(study.runs)).empty:
        return
    yield from tables.selection(study.runs, decisions)
    if decisions.method.nunique() <= _MOST_PANELS:
        yield Drawing(
            name="sources",
            title="Sources kept, run by run",
            note="Each adversary's band has one row for each seed.",
            draw=partial(sources.by_run, decisions),
        )


def _training(study: Comparison, palette: Palette) -> Iterator[Block]:
    """The training curves under the first adversary, at the middle value of a swept setting."""
    if (done := study.runs[study.runs.finished]).empty:
        return
    suite = alone(first := min(done.adversary.unique()))
    aside = f" {suite.title}." if done.adversary.nunique() > 1 and not suite.clause else ""
    done = done[done.adversary == first]
    families = done.groupby("family", sort=False).method.unique()[:_MOST_METHODS]
    done = done[done.method.isin([members[len(members) // 2] for members in families])]
    for step, runs in done.groupby(done.curves.map(training.step_name), sort=False):
        rows = "validation" if runs.validation_accuracy.count() else "test"
        early = ", before any erasure or rule for the gap" if step == "epoch" else ""
        what = "Means and ranges over seeds" if runs.seed.nunique() > 1 else "From one seed,"
        yield Drawing(
            name=f"training-by-{step}",
            title=f"Training{suite.clause}",
            note=f"{what} on the {rows} rows{early}.{aside}",
            draw=partial(training.curves, runs, step, palette),
        )


def _by_learner(suite: Comparison) -> dict[str, Comparison]:
    """Cut a suite with too many methods for one figure. Learners with one method share a part."""
    if len(suite.methods) <= _MOST_METHODS:
        return {"": suite}
    learners = suite.runs.learner
    is_lone = suite.runs.groupby("learner").method.transform("nunique") == 1
    shared = listing(learners[is_lone].unique(), "or") if is_lone.any() else ""
    parts = suite.parts(learners.mask(is_lone, shared))
    return dict(sorted(parts.items(), key=lambda part: part[0] == shared))


def _about(subject: str, blocks: Iterable[Block]) -> list[Block]:
    return [replace(block, subject=subject) for block in blocks]
