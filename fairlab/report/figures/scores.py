"""Scores by adversary, by method, and along a swept number."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairlab.report.comparisons import Comparison
from fairlab.report.figures.look import (
    BAND,
    Look,
    Palette,
    canvas,
    line_looks,
    reference,
    with_legend,
    wrapped,
)
from fairlab.report.measures import ACCURACY, LEAKAGE, Measure
from fairlab.report.wording import axis_name, spoken


def by_adversary(shown: Comparison, palette: Palette) -> Figure:
    """A panel for each measure, and in it a cluster of points for each adversary."""
    x, count = np.arange(len(shown.points)), len(shown.methods)
    is_wide = len(x) > 4 or len(x) * count > 16
    figure, panels = canvas(len(shown.measured), height=1.6, across=1, wide=is_wide)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.2, 0.8 / count)
    lines = _lines(shown, palette)
    for axes, measure in zip(panels, shown.measured, strict=True):
        for (own, look), shift in zip(lines, shifts, strict=True):
            low, high = _plot(axes, x + shift, own, measure, look | {"linestyle": "", "ms": 3.5})
            axes.vlines(x + shift, low, high, look["color"], lw=0.8)
        for place in x[1::2]:
            axes.axvspan(place - 0.5, place + 0.5, color="#f4f6f9", linewidth=0, zorder=0)
        axes.set(xticks=[], xlim=(-0.5, len(x) - 0.5))
        _describe(axes, measure, shown)
    room = (112 if is_wide else 46) // len(x)
    names = [spoken(one).replace("strength=", "") for one in shown.points]
    if room < 9:
        panels[-1].set_xticks(x, [wrapped(name, 24) for name in names], rotation=90, fontsize=6.5)
    else:
        panels[-1].set_xticks(x, [wrapped(name, room) for name in names], fontsize=7)
    panels[-1].grid(False, axis="x")
    panels[-1].tick_params(axis="x", length=0)
    return with_legend(figure)


def by_method(suite: Comparison, palette: Palette) -> Figure:
    """A panel for each measure, and in it a line for each method."""
    names = [wrapped(str(method), 36) for method in suite.methods]
    height = 0.6 + 0.16 * len(names) * max(1 + name.count("\n") for name in names)
    figure, panels = canvas(len(suite.measured), height=height)
    for axes, measure in zip(panels, suite.measured, strict=True):
        for row, (method, own) in enumerate(suite.summary.iterrows()):
            look: Look = palette[method.family] | {"mfc": None if own.complete else "white"}
            axes.errorbar(own[measure.column], row, xerr=own[f"{measure.column}_std"], **look)
        axes.set(xlabel=f"{measure.title} (%)", ylim=(len(names) - 0.4, -0.6))
        axes.set_yticks(range(len(names)), names if axes is panels[0] else [])
        axes.tick_params(axis="y", length=0)
    reference(panels[0], suite.runs.majority.mean(), "majority", upright=True)
    return with_legend(figure)


def along(curve: Comparison, palette: Palette) -> Figure:
    """A panel for each measure, and in it a curve for each method."""
    x, lines = np.array(curve.points), _lines(curve, palette)
    figure, panels = canvas(len(curve.measured))
    for axes, measure in zip(panels, curve.measured, strict=True):
        _scale(axes, x)
        for own, look in lines:
            axes.fill_between(x, *_plot(axes, x, own, measure, look), color=look["color"], **BAND)
        axes.set_xlabel(axis_name(curve.axis).capitalize())
        _describe(axes, measure, curve)
    return with_legend(figure)


def _lines(shown: Comparison, palette: Palette) -> list[tuple[pd.DataFrame, Look]]:
    """Each method's summary, with a row for every point, and its look."""
    rows, looks = shown.summary.set_index("point", append=True), line_looks(shown.methods, palette)
    return [(rows.loc[method].reindex(shown.points), look) for method, look in looks.items()]


def _plot(
    axes: Axes, x: np.ndarray, rows: pd.DataFrame, measure: Measure, look: Look
) -> tuple[np.ndarray, np.ndarray]:
    """Plot a method's means, hollow where runs are lacking. Returns the ends of their spread."""
    mean, spread = rows[measure.column].to_numpy(), rows[f"{measure.column}_std"].to_numpy()
    axes.plot(x, mean, **look)
    if (lacks := rows.complete.eq(False).to_numpy()).any():
        hollow: Look = look | {"linestyle": "", "label": None, "mfc": "white", "zorder": 4}
        axes.plot(x[lacks], mean[lacks], **hollow)
    return mean - spread, mean + spread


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
        if spaced[index] - spaced[ticks[-1]] >= np.ptp(spaced) / 8:
            ticks.append(index)
    axes.set_xticks(x[ticks], [f"{value:g}" for value in x[ticks]])


def _describe(axes: Axes, measure: Measure, shown: Comparison) -> None:
    axes.set_ylabel(wrapped(f"{measure.title} (%)", 24))
    if measure == ACCURACY:
        reference(axes, shown.runs.majority.mean(), "majority")
    elif measure == LEAKAGE:
        reference(axes, shown.runs.chance.min(), "chance")
