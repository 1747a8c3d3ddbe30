"""What all figures share: their size on a printed page, and each method's colour and marker."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairlab.report.naming import Label

Look = dict[str, Any]  # Matplotlib's keywords for a line
Palette = dict[str, Look]  # for each family of methods

STYLE: Any = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "axes.xmargin": 0.06,
    "axes.ymargin": 0.08,
    "figure.dpi": 200,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "grid.color": "#e6eaef",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.hinting": "none",  # so that text takes the same room in a PNG and a PDF
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
}
COLUMN, PAGE = 3.3, 6.9  # widths in inches, of a two-column paper
BAND: Look = {"alpha": 0.15, "linewidth": 0}

# Okabe and Ito's colours, which people with colour blindness can tell apart, and four more.
_COLOURS = (
    *("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#7a5195", "#8c6d31", "#9aa800", "#7f8894"),
)
_MARKERS = "sDo^vph<>X"
# These methods always get the same slot, so that the figures of separate sweeps agree in a paper.
_USUAL = {
    **{"pooled": 0, "flea": 1, "consensus": 2, "ensemble": 3, "konstantinov": 4, "dro": 5},
    **{"hterm": 6, "smile_only": 0, "pcgrad": 1, "erase": 2, "naive_adv": 3, "feature_pcgrad": 4},
}


def palette_of(methods: Iterable[Label]) -> Palette:
    """One colour and marker for each family of methods, throughout a report."""
    names = {method.family: method.name for method in methods}
    first = {_USUAL.get(name, name): family for family, name in reversed(names.items())}
    usual = {family: slot for slot, family in first.items() if isinstance(slot, int)}
    free = (slot for slot in count() if slot not in first)
    palette = {}
    for family in names:
        turn, slot = divmod(usual[family] if family in usual else next(free), len(_COLOURS))
        palette[family] = {
            "color": _COLOURS[slot],
            "marker": _MARKERS[(slot + turn) % len(_MARKERS)],
        }
    return palette | (
        {first["oracle"]: {"color": "black", "marker": "*"}} if "oracle" in first else {}
    )


def line_looks(methods: Sequence[Label], palette: Palette) -> dict[Label, Look]:
    """The look of a line for each method. Those of one family differ in their dashes."""
    looks = {}
    for index, method in enumerate(methods):
        relatives = sum(other.family == method.family for other in methods[:index])
        dashes = ("-", "--", "-.", ":")[relatives % 4]
        looks[method] = palette[method.family] | {"linestyle": dashes, "label": str(method)}
    return looks


def canvas(
    panels: int, *, height: float = 2.1, across: int = 3, wide: bool = False
) -> tuple[Figure, list[Axes]]:
    """Panels of the given height. A single one takes one column of the page, unless `wide`."""
    across = 2 if (panels, across) == (4, 3) else min(panels, across)  # two by two, not 3 and 1
    down = math.ceil(panels / across)
    figure = Figure(figsize=(PAGE if across > 1 or wide else COLUMN, down * height))
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(panels)]


def with_legend(figure: Figure, extra: Sequence[Artist] = ()) -> Figure:
    """Add a legend on top, in as few rows as fit, which names each labelled line once."""
    # Matplotlib calls a line without a label "_child3", and a user's name may begin with "_" too.
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    named = [line for label, line in lines.items() if not re.match("_child|_nolegend", str(label))]
    handles = [*extra, *sorted(named, key=lambda line: line.get_gid() == "reference")]
    if not handles:
        return figure
    room = int(figure.get_figwidth() / 0.064)  # characters
    labels = [wrapped(str(handle.get_label()), room - 10) for handle in handles]
    widths = [min(len(label), room - 10) + 7 for label in labels]
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        if sum(map(max, np.array_split(widths, columns))) <= room:
            break
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.17 * (rows + "".join(labels).count("\n")))
    return figure


def reference(axes: Axes, level: float, label: str, *, upright: bool = False) -> None:
    """A grey line, unless it lies so far off that it would squeeze the data into a corner."""
    low, high = axes.get_xlim() if upright else axes.get_ylim()
    if low - (high - low) / 2 <= level <= high + (high - low) / 2:
        draw = axes.axvline if upright else axes.axhline
        dashes = ":" if label == "majority" else "--"
        draw(level, label=label, gid="reference", color="#6b7480", lw=0.8, ls=dashes)
        axes.update_datalim([(level, level)], updatex=upright, updatey=not upright)
        axes.autoscale_view()


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, max(width, 9), max_lines=4, placeholder="...")
