"""Draws what became of each source in each run: kept or dropped, and rightly or wrongly."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fairlab.report.comparisons import Suite
from fairlab.report.figures.look import Look, canvas, legend_entry, with_legend, wrapped
from fairlab.report.kept_sources import FATES, fates
from fairlab.report.studies import grouped
from fairlab.report.wording import spoken

_COLOURS = ("#9ecae1", "#f2c14e", "#e3e7ec", "#b3261e")


def by_run(suite: Suite) -> Figure:
    """A panel for each filter, with a column for each source and a thin row for each seed."""
    sources = list(dict.fromkeys(name for run in suite.runs for name in run.get("sources.names")))
    column = {name: place for place, name in enumerate(sources)}
    seeds = sorted({run.seed for run in suite.runs})
    bands = len(suite.adversaries)
    dot: Look = {"marker": ".", "color": "black", "linestyle": "", "markersize": 2.5}
    seen = sorted({fate for run in suite.runs for fate in fates(run)})
    handles: list[Artist] = [Patch(color=_COLOURS[fate], label=FATES[fate]) for fate in seen]
    if any(run.get("sources.flagged") for run in suite.runs):
        handles.append(legend_entry(**dot, label="flagged"))
    across = min(len(suite.methods), 4 if len(sources) <= 12 else 1)
    names = [str(name)[:16] for name in sources] if len(sources) <= 60 else []
    is_turned = len("  ".join(names)) > (85 if across > 1 or len(sources) > 12 else 30) // across
    height = 0.65 + max(0.2 * bands, 0.4) + is_turned * 0.06 * max(map(len, names), default=0)
    figure, panels = canvas(
        len(suite.methods), height=height, across=across, wide=len(sources) > 12
    )
    by_method = grouped(suite.runs, lambda run: run.method)
    for place, (axes, (method, runs)) in enumerate(zip(panels, by_method.items(), strict=True)):
        grid, flags = np.full((bands * len(seeds), len(sources)), np.nan), []
        for run in runs:
            row = suite.adversaries.index(run.adversary) * len(seeds) + seeds.index(run.seed)
            grid[row, [column[name] for name in run.get("sources.names")]] = fates(run)
            flags += [(column[name] + 0.5, row + 0.5) for name in run.get("sources.flagged") or ()]
        axes.pcolormesh(grid, cmap=ListedColormap(_COLOURS), vmin=0, vmax=3, rasterized=not names)
        axes.hlines(np.arange(1, bands) * len(seeds), 0, len(sources), "white", lw=1.5)
        axes.vlines(range(len(names)), 0, len(grid), "white", lw=0.7)
        axes.plot(*np.reshape(flags, (-1, 2)).T, **dot)
        axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 * is_turned, fontsize=6.5)
        labelled = suite.adversaries if place % across == 0 else []
        axes.set_yticks((np.arange(len(labelled)) + 0.5) * len(seeds), map(spoken, labelled))
        axes.set(title=wrapped(str(method), 80 // across), xlabel="Source", ylim=(len(grid), 0))
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines[:].set_visible(False)
    return with_legend(figure, handles)
