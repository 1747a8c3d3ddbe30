"""Decides what a sweep of each shape shows. A section's most telling figure comes first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from fairlab.report import figures, score_tables, sentences
from fairlab.report.blocks import Block, Drawing
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import LEAKAGE
from fairlab.report.plotting import Palette, palette_of
from fairlab.report.studies import curves, probed, side_by_side

_MOST_PANELS = 12  # that fit on a page


@dataclass(frozen=True)
class Section:
    title: str
    findings: Sequence[str] = ()
    notices: Sequence[str] = ()  # the report's doubts about these runs
    remarks: Sequence[str] = ()  # the runs' own notices
    blocks: Sequence[Block] = ()
    is_detail: bool = False  # one point of a curve, which the page folds away


def arrange(studies: Sequence[Comparison]) -> list[Section]:
    """A section for each study, after one for each family of studies that makes a curve."""
    palette = palette_of(method for study in studies for method in study.methods)
    families, alike, sections = defaultdict(list), defaultdict(list), []
    for study in studies:
        families[study.first.study.family].append(study)
    for family, own in families.items():
        runs = pd.concat(study.runs for study in own)
        if blocks := list(_curves(runs, "study", palette)):
            sections.append(Section(family, notices=list(sentences.notices(runs)), blocks=blocks))
        for study in own:
            sections.append(_study(study, palette, is_detail=bool(blocks)))
            for suite in study.suites if study.runs.finished.any() and not blocks else ():
                alike[suite.first.criterion, suite.first.suite].append(suite)
    overview = [b for suites in alike.values() if len(suites) > 1 for b in _across(suites, palette)]
    return [Section("Across datasets", blocks=overview), *sections] if overview else sections


def _across(suites: Sequence[Comparison], palette: Palette) -> Iterator[Block]:
    """Studies with the same criterion and adversaries, side by side."""
    shown = side_by_side(suites)
    panels = sum(len(suite.measures) - 1 for suite in suites)
    if panels <= _MOST_PANELS and shown.runs.family.nunique() <= 2 * figures.MOST_LINES:
        yield figures.trade_off(shown, palette, "datasets")
    yield from score_tables.across(suites)


def _study(study: Comparison, palette: Palette, is_detail: bool) -> Section:
    findings, blocks = [], list(_curves(study.runs, "adversary", palette))
    for suite in (suite for suite in study.suites if suite.runs.finished.any()):
        findings += sentences.winner(suite)
        blocks += [
            _main_figure(suite, palette),
            score_tables.scores(suite),
            *score_tables.differences(suite),
        ]
        blocks += [figures.along(curve, palette) for curve in curves(suite.runs, "method")]
        if len(suite.first.suite) > 1:
            blocks += score_tables.by_point(suite.by_adversary, "adversaries")
    blocks += map(score_tables.leakage, probed(study))
    blocks += [*score_tables.kept_sources(study), *figures.training(study, palette)]
    notices = [] if is_detail else list(sentences.notices(study.runs))
    remarks = list(sentences.remarks(study.runs))
    return Section(str(study.first.study), findings, notices, remarks, blocks, is_detail)


def _main_figure(suite: Comparison, palette: Palette) -> Drawing:
    """The figure that compares a suite's methods best."""
    is_attacked = len(suite.first.suite) > 1
    if suite.first.has_trade_off or (LEAKAGE in suite.measures and not is_attacked):
        return figures.trade_off(suite, palette)
    if is_attacked and len(suite.methods) <= figures.MOST_LINES:
        return figures.by_adversary(suite.by_adversary, palette)
    return figures.by_method(suite, palette)


def _curves(runs: pd.DataFrame, part: str, palette: Palette) -> Iterator[Block]:
    """A figure and tables along each swept number of the "study" or the "adversary"."""
    for curve in curves(runs, part):
        prefix = f"{curve.first.adversary} " if part == "adversary" else ""
        yield (figure := figures.along(curve, palette, prefix))
        yield from score_tables.by_point(curve, figure.name)
