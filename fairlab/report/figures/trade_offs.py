"""Accuracy against a gap, or against leakage."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from fairlab.report.comparisons import Suite
from fairlab.report.figures.look import (
    BAND,
    Look,
    Palette,
    canvas,
    chance_line,
    legend_entry,
    reference,
    with_legend,
    wrapped,
)
from fairlab.report.measures import ACCURACY, Measure
from fairlab.report.pareto import accuracy_limit, on_front
from fairlab.report.runs import Run

Panel = tuple[str, Suite, Measure]  # its title, its runs, and what accuracy is set against


def trade_offs(panels: Sequence[Panel], palette: Palette, across: int = 3) -> Figure:
    """A curve for each family of methods with a swept setting, and a point for each other one."""
    families = {method.family: method for _, suite, _ in panels for method in suite.methods}
    handles = [
        legend_entry(**palette[method], linestyle="-" if method.axes else "", label=family)
        for family, method in families.items()
    ]
    figure, places = canvas(len(panels), height=2.3, across=across)
    for axes, (title, suite, measure) in zip(places, panels, strict=True):
        x, y = suite.summary(measure), suite.summary(ACCURACY)
        centres, radii = np.stack([x.mean, y.mean], 1), np.stack([x.deviation, y.deviation], 1)
        family = np.array([method.family for method in suite.methods])
        for name, method in families.items():
            rows = (family == name) & np.isfinite(centres).all(axis=1)
            if rows.any():
                spread = np.nan_to_num(radii[rows])
                _family(axes, centres[rows], spread, suite.is_complete[rows], palette[method])
        axes.set_title(
            wrapped(title, 100 // min(len(panels), across, 3) if len(panels) > 1 else 48)
        )
        _describe(axes, suite, measure)
    return with_legend(figure, handles)


def front(
    suite: Suite, measures: Sequence[Measure], chosen: Run | None, palette: Palette
) -> Figure:
    """A point for each run, pale where another is both more accurate and leaks less."""
    families = {method.family: method for method in suite.methods}
    ring: Look = {"marker": "o", "markersize": 10, "fillstyle": "none", "color": "black"}
    handles = [
        legend_entry(**palette[m], linestyle="", label=family) for family, m in families.items()
    ]
    if chosen:
        handles.append(legend_entry(**ring, linestyle="", label="chosen on validation data"))
    figure, panels = canvas(len(measures), height=2.4)
    for axes, measure in zip(panels, measures, strict=True):
        runs = [run for run in suite.runs if np.isfinite(measure.of(run))]
        x, y = (np.array([m.of(run) for run in runs]) for m in (measure, ACCURACY))
        is_best = on_front(y, x)
        axes.step(np.sort(x[is_best]), np.sort(y[is_best]), where="post", color="#39424e", lw=0.6)
        for name, method in families.items():
            own = np.array([run.method.family == name for run in runs])
            for rows, alpha in ((own & is_best, 1), (own & ~is_best, 0.3)):
                axes.plot(x[rows], y[rows], linestyle="", alpha=alpha, **palette[method])
        if chosen and np.isfinite(measure.of(chosen)):
            axes.plot(measure.of(chosen), ACCURACY.of(chosen), **ring)
        _describe(axes, suite, measure)
        _draw_limit(axes, runs)
    return with_legend(figure, handles)


def _draw_limit(axes: Axes, runs: Sequence[Run]) -> None:
    """The highest accuracy that the groups' base rates allow at each leakage, if it is in view."""
    leakage = np.linspace(*axes.get_xlim(), 200).clip(min=50)
    limits = [accuracy_limit(leakage / 100, run.get("test.groups")) for run in runs]
    if known := [curve for curve in limits if curve is not None]:
        highest = 100 * np.mean(known, axis=0)
        if highest.min() < axes.get_ylim()[1]:
            look: Look = {"color": "black", "linestyle": "-.", "linewidth": 0.8, "gid": "reference"}
            axes.plot(
                leakage, highest, scalex=False, scaley=False, label="base rates' limit", **look
            )


def _family(
    axes: Axes,
    centres: np.ndarray,
    radii: np.ndarray,
    is_complete: np.ndarray,
    look: Look,
) -> None:
    """Draw a family from its means and deviations (points, 2), in the swept setting's order."""
    colour, (x, y) = look["color"], centres.T
    if len(centres) == 1:
        axes.errorbar(x, y, xerr=radii[:, 0], yerr=radii[:, 1], color=colour, linewidth=0.8)
    else:
        axes.plot(x, y, color=colour)
        if radii.any():
            axes.add_patch(PathPatch(_band(centres, radii), color=colour, **BAND))
    sizes = np.linspace(2.5, 6, len(centres)) if len(centres) > 1 else np.array([5])
    fills = [colour if complete else "white" for complete in is_complete]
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


def _describe(axes: Axes, suite: Suite, measure: Measure) -> None:
    axes.set(xlabel=f"{measure.title} (%)", ylabel="Accuracy (%)")
    axes.autoscale_view()
    reference(axes, suite.majority, "majority")
    if measure.is_leakage:
        chance_line(axes, suite.runs, upright=True)
