"""Scores by adversary, by method, and along a swept number."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairlab.report.comparisons import Suite, over_seeds
from fairlab.report.figures.look import (
    BAND,
    Look,
    Palette,
    canvas,
    chance_line,
    hollow,
    legend_entry,
    reference,
    with_legend,
    wrapped,
)
from fairlab.report.measures import ACCURACY, Measure, measured
from fairlab.report.series import Series
from fairlab.report.wording import spoken

_MOST_TICKS = 8


def by_adversary(suite: Suite, measures: Sequence[Measure], palette: Palette) -> Figure:
    """A panel for each measure, and in it a cluster of points for each adversary."""
    looks: list[Look] = [
        palette[method] | {"linestyle": "", "label": str(method)} for method in suite.methods
    ]
    x = np.arange(len(suite.adversaries))
    is_wide = len(x) > 4 or len(x) * len(looks) > 16
    figure, panels = canvas(len(measures), height=1.6, across=1, wide=is_wide)
    shifts = (np.arange(len(looks)) - (len(looks) - 1) / 2) * min(0.2, 0.8 / len(looks))
    for axes, measure in zip(panels, measures, strict=True):
        mean, deviation, _ = over_seeds(suite.scores(measure))
        for row, look in enumerate(looks):
            at = x + shifts[row]
            axes.vlines(
                at, mean[row] - deviation[row], mean[row] + deviation[row], look["color"], lw=0.8
            )
            axes.plot(at, mean[row], markersize=3.5, **look)
            hollow(axes, at[suite.lacks[row]], mean[row, suite.lacks[row]], look)
        for place in x[1::2]:
            axes.axvspan(place - 0.5, place + 0.5, color="#f4f6f9", linewidth=0, zorder=0)
        axes.set(xticks=[], xlim=(-0.5, len(x) - 0.5))
        _describe(axes, measure, [suite])
    room = (112 if is_wide else 46) // len(x)
    names = [spoken(one).replace("strength=", "") for one in suite.adversaries]
    if room < 9:
        panels[-1].set_xticks(x, [wrapped(name, 24) for name in names], rotation=90, fontsize=6.5)
    else:
        panels[-1].set_xticks(x, [wrapped(name, room) for name in names], fontsize=7)
    panels[-1].grid(False, axis="x")
    panels[-1].tick_params(axis="x", length=0)
    return with_legend(figure, [legend_entry(**look) for look in looks])


def by_method(suite: Suite, measures: Sequence[Measure], palette: Palette) -> Figure:
    """A panel for each measure, and in it a line for each method."""
    names = [wrapped(str(method), 36) for method in suite.methods]
    height = 0.6 + 0.16 * len(names) * max(1 + name.count("\n") for name in names)
    figure, panels = canvas(len(measures), height=height, across=4)
    for axes, measure in zip(panels, measures, strict=True):
        mean, deviation, _ = suite.summary(measure)
        for row, method in enumerate(suite.methods):
            fill: Look = {} if suite.is_complete[row] else {"markerfacecolor": "white"}
            axes.errorbar(mean[row], row, xerr=deviation[row], **palette[method], **fill)
        axes.set(xlabel=f"{measure.title} (%)", ylim=(len(names) - 0.4, -0.6))
        axes.set_yticks(range(len(names)), names if axes is panels[0] else [])
        axes.tick_params(axis="y", length=0)
    reference(panels[0], suite.majority, "majority", upright=True)
    return with_legend(figure, [])


def along(series: Series, palette: Palette) -> Figure:
    """A panel for each measure, and in it a curve for each method."""
    suites, x = list(series.points.values()), np.array(list(series.points))
    measures = measured(series.study.measures, series.runs) or [ACCURACY]
    looks = palette.lines(series.methods)
    lacking = series.aligned(suite.is_complete for suite in suites) == 0
    figure, panels = canvas(len(measures))
    for axes, measure in zip(panels, measures, strict=True):
        mean, deviation, _ = series.summary(measure)
        _scale(axes, x)
        for row, look in enumerate(looks):
            axes.plot(x, mean[row], **look)
            low, high = mean[row] - deviation[row], mean[row] + deviation[row]
            axes.fill_between(x, low, high, color=look["color"], **BAND)
            hollow(axes, x[lacking[row]], mean[row, lacking[row]], look)
        name = series.axis_name.removeprefix("the ")
        axes.set_xlabel(name.capitalize())
        _describe(axes, measure, suites)
    return with_legend(figure, [legend_entry(**look) for look in looks])


def _scale(axes: Axes, x: np.ndarray) -> None:
    """Use a logarithmic x axis if that spaces the values more evenly, and tick those that fit."""
    positive = x[x > 0]
    if x.min() >= 0 and len(positive) > 1 and np.diff(x).min() < np.ptp(x) / 7:
        steps = np.diff(np.log(positive))
        if steps.min() / steps.sum() > np.diff(x).min() / np.ptp(x):
            axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.5)
    spaced = axes.xaxis.get_transform().transform(x[:, None]).ravel()
    ticks = [0]
    for index in range(1, len(x)):
        if spaced[index] - spaced[ticks[-1]] >= np.ptp(spaced) / _MOST_TICKS:
            ticks.append(index)
    axes.set_xticks(x[ticks], [f"{value:g}" for value in x[ticks]])


def _describe(axes: Axes, measure: Measure, suites: Sequence[Suite]) -> None:
    axes.set_ylabel(wrapped(f"{measure.title} (%)", 24))
    if measure == ACCURACY:
        reference(axes, float(over_seeds(np.array([s.majority for s in suites])).mean), "majority")
    elif measure.is_leakage:
        chance_line(axes, suites[0].runs)
