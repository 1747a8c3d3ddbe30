"""Draws every figure as panels of points with their spread, at its size on a printed page."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from fairlab.report.naming import Label

Look = dict[str, Any]  # Matplotlib's keywords for a line
Palette = dict[str, Look]  # for each family of methods

COLUMN, PAGE = 3.3, 6.9  # widths in inches, of a two-column paper
STYLE: Any = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "axes.ymargin": 0.08,
    "figure.dpi": 200,
    "figure.constrained_layout.wspace": 0.05,
    "grid.color": "#e6eaef",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.hinting": "none",  # so that text takes the same room in a PNG and a PDF
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
}
# Okabe and Ito's colours, which people with colour blindness can tell apart, and four more.
_COLOURS = (
    *("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#7a5195", "#8c6d31", "#9aa800", "#7f8894"),
)
# These methods always get the same colour, so that the figures of separate sweeps agree in a paper.
_USUAL = {
    **{"pooled": 0, "flea": 1, "consensus": 2, "ensemble": 3, "konstantinov": 4, "dro": 5},
    **{"hterm": 6, "smile_only": 0, "pcgrad": 1, "erase": 2, "naive_adv": 3, "feature_pcgrad": 4},
}


@dataclass(frozen=True)
class Panel:
    """The column `y` against the column `x`, for the series that the rows' index names.

    Further columns may give the spread of each, with `_std` after its name, whether a point is
    `complete`, its marker's `size`, and the levels of the `majority` and of `chance`.
    """

    rows: pd.DataFrame
    x: str
    y: str
    texts: Mapping[str, str]  # the xlabel, the ylabel and the title


@dataclass(frozen=True)
class Picture:
    png: bytes
    pdf: bytes  # empty unless it was asked for
    inches: float  # its width


def palette_of(methods: Iterable[Label]) -> Palette:
    """One colour and marker for each family of methods, throughout a report."""
    names = {method.family: method.name for method in methods}
    slots: dict[str, int] = {}
    for family in sorted(names, key=lambda family: names[family] not in _USUAL):
        wanted = chain([_USUAL.get(names[family], 0)], count())
        slots[family] = next(slot for slot in wanted if slot not in slots.values())
    palette: Palette = {}
    for family, slot in slots.items():
        turn, slot = divmod(slot, len(_COLOURS))
        palette[family] = {"color": _COLOURS[slot], "marker": "sDo^vph<>X"[(slot + turn) % 10]}
    for oracle in [family for family in names if names[family] == "oracle"][:1]:
        palette[oracle] = {"color": "black", "marker": "*"}
    return palette


def plot(
    panels: Sequence[Panel],
    looks: Mapping[Any, Look],
    height: float = 2.1,
    across: int = 3,
    wide: bool = False,
) -> Figure:
    """Panels of the given height, below a legend that names the `looks` with a label.

    Panels that stand alone in their row take one column of the page, unless they are `wide`.
    """
    across = 2 if (len(panels), across) == (4, 3) else min(len(panels), across)  # not 3 and 1
    down = math.ceil(len(panels) / across)
    figure = Figure((PAGE if across > 1 or wide else COLUMN, down * height), layout="constrained")
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place, **panel.texts)
        for name, rows in panel.rows.dropna(subset=[panel.x, panel.y]).groupby(level=0, sort=False):
            _series(axes, rows, panel.x, panel.y, looks[name])
        _reference(axes, panel.rows, panel.x, upright=True)
        _reference(axes, panel.rows, panel.y, upright=False)
    references = {one.get_gid(): one for axes in figure.axes for one in axes.lines if one.get_gid()}
    named = [Line2D([], [], **look) for look in looks.values() if look["label"]]
    if handles := [*named, *references.values()]:
        _legend(figure, handles)
    return figure


def render(draw: Callable[[], Figure], with_pdf: bool) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = draw()
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # or savefig would draw it an extra time for each file
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        if with_pdf:
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(png.getvalue(), pdf.getvalue(), figure.get_figwidth())


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, max(width, 9), max_lines=4, placeholder="...")


def _series(axes: Axes, rows: pd.DataFrame, x: str, y: str, look: Look) -> None:
    """A curve in a band if the look has a line, and otherwise points with bars."""
    xs, ys, dx, dy = rows.reindex(columns=[x, y, f"{x}_std", f"{y}_std"]).to_numpy(na_value=0).T
    colour, faint = look["color"], {"color": look["color"], "alpha": 0.15, "linewidth": 0}
    if look["linestyle"] and len(rows) > 1:
        axes.plot(xs, ys, color=colour, linestyle=look["linestyle"])
        if dx.any():
            axes.add_patch(PathPatch(_band(np.c_[xs, ys], np.c_[dx, dy]), **faint))
        else:
            axes.fill_between(xs, ys - dy, ys + dy, **faint)
    else:
        axes.errorbar(xs, ys, dy, dx if dx.any() else None, "none", color=colour, linewidth=0.8)
    if marker := look["marker"]:
        sizes, fills = rows.get("size", 3.5), np.where(rows.complete, colour, "white")
        axes.scatter(xs, ys, sizes**2, fills, marker=marker, edgecolors=colour, lw=0.7, zorder=3)


def _band(centres: np.ndarray, radii: np.ndarray) -> Path:
    """The area that an ellipse sweeps from point to point, since both coordinates vary by seed."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    directions /= np.ptp(centres, axis=0) + radii.max(axis=0) + 1e-9  # evenly, as drawn
    stretched = radii[:, None] * directions  # (points, directions, 2)
    reach = np.linalg.norm(stretched, axis=2, keepdims=True) + 1e-12
    outermost = centres[:, None] + radii[:, None] * stretched / reach
    one, other = outermost[:-1], outermost[1:]
    hulls = np.where(((one - other) * directions).sum(axis=2, keepdims=True) > 0, one, other)
    return Path.make_compound_path_from_polys(hulls)


def _reference(axes: Axes, rows: pd.DataFrame, column: str, *, upright: bool) -> None:
    """A grey line for a score that means nothing, unless it would squeeze the data in a corner."""
    name = {"accuracy": "majority", "leakage": "chance", "adversary": "chance"}.get(column)
    level = rows[name].mean() if name in rows else np.nan
    low, high = axes.get_xlim() if upright else axes.get_ylim()
    if low - (high - low) / 2 <= level <= high + (high - low) / 2:
        draw = axes.axvline if upright else axes.axhline
        dashes = ":" if name == "majority" else "--"
        draw(level, label=name, gid=name, color="#6b7480", linewidth=0.8, linestyle=dashes)
        axes.update_datalim([(level, level)], updatex=upright, updatey=not upright)
        axes.autoscale_view()


def _legend(figure: Figure, handles: Sequence[Line2D]) -> None:
    """Add a legend on top, in as many columns as fit."""
    room = int(figure.get_figwidth() / 0.064)  # characters, of which a handle takes 7
    labels = [wrapped(str(handle.get_label()), room - 10) for handle in handles]
    rows = math.ceil(len(labels) / max(1, room // (max(map(len, labels)) + 7)))
    figure.legend(handles, labels, loc="outside upper center", ncols=math.ceil(len(labels) / rows))
    figure.set_figheight(figure.get_figheight() + 0.17 * (rows + "".join(labels).count("\n")))
