"""Sorts a sweep's runs into studies, suites and curves, within which methods can be compared."""

from collections.abc import Iterable

import pandas as pd

from fairlab.errors import InputError, suggest
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import GAPS, fairness
from fairlab.report.naming import PAPER_ADVERSARIES, Label


def find_studies(runs: pd.DataFrame, baseline: str | None = None) -> list[Comparison]:
    """The runs that count, by study. A study's default baseline is its first finished method."""
    runs = runs[~runs.status.isin(["repeated", "refused"])]
    known = dict.fromkeys(name for m in runs.method.unique() for name in (m.family, str(m)))
    if baseline is not None and baseline not in known:
        raise InputError(f"No method is called {baseline!r}. {suggest(baseline, known)}")
    if runs.empty:
        return []
    # Rows are taken faster from Python's strings than from Arrow's.
    runs = runs.astype(dict.fromkeys(runs.select_dtypes(exclude=["number", "bool"]), object))
    runs = runs.assign(family=[m.family for m in runs.method])
    studies = _without_idle_settings(runs).copy().groupby("study", sort=False)
    return [Comparison(_with_context(own, baseline).copy()) for _, own in studies]


def side_by_side(suites: Iterable[Comparison]) -> Comparison:
    """Suites of different studies, with a point for each."""
    return Comparison(pd.concat(suite.runs.assign(point=suite.runs.study) for suite in suites))


def probed(study: Comparison) -> list[Comparison]:
    """The runs of the methods whose leakage was measured, under each adversary in turn."""
    runs = study.runs[study.runs.method.isin(study.runs.method[study.runs.leakage.notna()])]
    return [Comparison(own) for _, own in runs.groupby("adversary") if own.leakage.count()]


def curves(runs: pd.DataFrame, part: str) -> list[Comparison]:
    """A comparison along each swept number of a `part`: "study", "adversary" or "method".

    A method that has no such number stands at each of its values.
    """
    steps = [
        (one, one.without(a), a, value) for one in runs[part].unique() for a, value in one.axes
    ]
    if not steps:
        return []
    runs = runs.drop(columns="point")
    swept = runs.merge(pd.DataFrame(steps, columns=[part, "rest", "axis", "point"]), on=part)
    swept[part] = swept.rest
    threat = "adversary" if part == "adversary" else "suite"
    fixed = runs.loc[[part == "method" and not method.axes for method in runs.method]]
    return [
        Comparison(pd.concat([own, *(fixed.assign(point=p) for p in set(own.point))]), axis)
        for (axis, *_), own in swept.groupby(["axis", "study", threat], sort=False)
        if own.point.nunique() > 1 and own.finished.any()
    ]


def _with_context(runs: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    """A study's runs, with columns for what holds of the whole study or of a run's suite.

    Where all of the FLEA paper's adversaries ran at full strength, the weakened ones count among
    the others, so that the first suite's worst case is the paper's statistic.
    """
    is_named = runs.attack.isin(PAPER_ADVERSARIES)
    is_published = is_named & (runs.strength == 1)
    has_all = runs.adversary[is_published].nunique() == len(PAPER_ADVERSARIES)
    is_other = ~(is_published if has_all else is_named)
    suites = {key: frozenset(own) for key, own in runs.adversary.groupby(is_other)}
    has_trade_off = any(method.axes for method in runs.method)
    constraint, protocol = runs.constraint.iloc[0], runs.protocol.iloc[0]
    as_published = protocol == "published" and not has_trade_off
    return runs.assign(
        point="",
        suite=is_other.map(suites),
        is_other_attack=is_other & (len(suites) > 1),
        has_papers_attacks=has_all,
        has_trade_off=has_trade_off,
        criterion=fairness(constraint) if as_published else GAPS[constraint],
        baseline=baseline or runs.family.iloc[runs.finished.argmax()],
        scored_apart=runs.scored_apart.any(),
        eligible=(runs.defense != "oracle") & ~runs.scored_apart.any(),
    )


def _without_idle_settings(runs: pd.DataFrame) -> pd.DataFrame:
    """Show a method once if it scored the same at every swept value, and name its `idle_setting`.

    A grid gives every method every value, also one that ignores it.
    """
    cell = ["study", "family", "adversary", "seed"]
    cells = runs.groupby(cell, sort=False)
    agree = runs.finished & (cells.outcome.transform("nunique") == 1)
    agree &= runs.duplicated(cell, keep=False)
    is_idle = agree.groupby([runs.study, runs.family], sort=False).transform("all")
    idle = [m.axes[0][0] if flag else None for m, flag in zip(runs.method, is_idle, strict=True)]
    runs = runs.assign(idle_setting=idle, method=list(map(Label.without, runs.method, idle)))
    return runs[~(is_idle & runs.duplicated(cell))]
