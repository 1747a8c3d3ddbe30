"""Accuracy against a gap, or against leakage."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from fairlab.report.comparisons import Comparison
from fairlab.report.figures.look import BAND, Look, Palette, canvas, reference, with_legend, wrapped
from fairlab.report.measures import LEAKAGE, Measure
from fairlab.report.pareto import accuracy_limit, best_within, on_front


def trade_offs(shown: Comparison, palette: Palette) -> Figure:
    """A curve for each family of methods with a swept setting, and a point for each other one.

    There is a panel for each study and each measure that accuracy can be set against.
    """
    studies = shown.parts("point")
    panels = [(name, own, m) for name, own in studies.items() for m in own.measures[1:]]
    across = 2 if LEAKAGE in panels[0][1].measures else 3
    figure, places = canvas(len(panels), height=2.3, across=across)
    for axes, (name, study, measure) in zip(places, panels, strict=True):
        known = study.summary.dropna(subset=[measure.column, "accuracy"])
        for family, own in known.groupby(lambda method: method.family, sort=False):
            _family(axes, own, [measure.column, "accuracy"], palette[family])
        axes.set_title(wrapped(str(name), 100 // min(max(len(panels), 2), across)))
        _describe(axes, study.runs, measure)
    dashes = {method.family: "-" if method.axes else "" for method in shown.methods}
    return with_legend(
        figure, [Line2D([], [], ls=dashes[f], label=f, **palette[f]) for f in dashes]
    )


def front(suite: Comparison, budget: float, palette: Palette) -> Figure:
    """A point for each run, pale where another is both more accurate and leaks less."""
    figure, (axes,) = canvas(1, height=2.4)
    runs = suite.runs.dropna(subset="leakage")
    runs = runs.assign(is_best=on_front(runs.accuracy.to_numpy(), runs.leakage.to_numpy()))
    best = runs[runs.is_best].sort_values("leakage")
    axes.step(best.leakage, best.accuracy, where="post", color="#39424e", lw=0.6)
    for family, own in runs.groupby("family", sort=False):
        for rows, look in (
            (own[own.is_best], {"label": family}),
            (own[~own.is_best], {"alpha": 0.3}),
        ):
            axes.plot(rows.leakage, rows.accuracy, linestyle="", **look, **palette[family])
    if (chosen := best_within(runs, budget)) is not None:
        ring: Look = {"markersize": 10, "fillstyle": "none", "label": "chosen on validation data"}
        axes.plot(chosen.leakage, chosen.accuracy, "ko", **ring)
    _describe(axes, runs, LEAKAGE)
    _draw_limit(axes, runs)
    return with_legend(figure)


def _draw_limit(axes: Axes, runs: pd.DataFrame) -> None:
    """The highest accuracy that the groups' base rates allow at each leakage, if it is in view."""
    leakage = np.linspace(*axes.get_xlim(), 200).clip(min=50)
    limits = [accuracy_limit(leakage / 100, groups) for groups in runs.groups]
    if known := [curve for curve in limits if curve is not None]:
        highest = 100 * np.mean(known, axis=0)
        if highest.min() < axes.get_ylim()[1]:
            look: Look = {"color": "black", "linestyle": "-.", "linewidth": 0.8, "gid": "reference"}
            axes.plot(
                leakage, highest, scalex=False, scaley=False, label="base rates' limit", **look
            )


def _family(axes: Axes, rows: pd.DataFrame, columns: list[str], look: Look) -> None:
    """Draw a family from its rows of a summary, which stand in the swept setting's order."""
    centres = rows[columns].to_numpy()
    radii = rows[[f"{column}_std" for column in columns]].fillna(0).to_numpy()
    colour, (x, y) = look["color"], centres.T
    if len(centres) == 1:
        axes.errorbar(x, y, xerr=radii[:, 0], yerr=radii[:, 1], color=colour, linewidth=0.8)
    else:
        axes.plot(x, y, color=colour)
        if radii.any():
            axes.add_patch(PathPatch(_band(centres, radii), color=colour, **BAND))
    sizes = np.linspace(2.5, 6, len(centres)) if len(centres) > 1 else np.array([5])
    fills = [colour if complete else "white" for complete in rows.complete]
    axes.scatter(x, y, sizes**2, fills, marker=look["marker"], edgecolors=colour, lw=0.7, zorder=3)


def _band(centres: np.ndarray, radii: np.ndarray) -> Path:
    """The area that an ellipse sweeps from point to point, since both coordinates vary by seed."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    directions /= np.ptp(centres, axis=0) + radii.max(axis=0) + 1e-9  # evenly, as drawn
    stretched = radii[:, None] * directions  # (points, directions, 2)
    reach = np.linalg.norm(stretched, axis=2, keepdims=True) + 1e-12
    outermost = centres[:, None] + radii[:, None] * stretched / reach
    hulls = []
    for one, other in pairwise(outermost):
        hull = np.where(((one - other) * directions).sum(axis=1, keepdims=True) > 0, one, other)
        hulls.append(Path(np.vstack([hull, hull[:1]]), closed=True))
    return Path.make_compound_path(*hulls)


def _describe(axes: Axes, runs: pd.DataFrame, measure: Measure) -> None:
    axes.set(xlabel=f"{measure.title} (%)", ylabel="Accuracy (%)")
    axes.autoscale_view()
    reference(axes, runs.majority.mean(), "majority")
    if measure == LEAKAGE:
        reference(axes, runs.chance.min(), "chance", upright=True)
