"""Draws what became of each source in each run: kept or dropped, and rightly or wrongly."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fairlab.report.figures.look import canvas, with_legend, wrapped
from fairlab.report.wording import spoken

_COLOURS = {
    "untouched, kept": "#9ecae1",
    "untouched, dropped": "#f2c14e",
    "corrupted, dropped": "#e3e7ec",
    "corrupted, kept": "#b3261e",
}


def by_run(decisions: pd.DataFrame) -> Figure:
    """A panel for each filter, with a column for each source and a thin row for each seed."""
    band, adversaries = decisions.adversary.factorize(sort=True)
    seed, seeds = decisions.seed.factorize(sort=True)
    column, sources = decisions.source.factorize()
    colour = 2 * decisions.corrupted + (decisions.corrupted == decisions.kept)
    cells = decisions.assign(row=band * len(seeds) + seed, column=column, colour=colour)
    legend = [Patch(color=colour, label=label) for label, colour in _COLOURS.items()]
    handles: list[Artist] = [legend[index] for index in sorted(colour.unique())]
    methods, bands, is_many = (
        cells.groupby("method", sort=False),
        len(adversaries),
        len(sources) > 12,
    )
    across = 1 if is_many else min(len(methods), 4)
    names = [str(name)[:16] for name in sources] if len(sources) <= 60 else []
    is_turned = len("  ".join(names)) > (85 if across > 1 or is_many else 30) // across
    height = 0.65 + max(0.2 * bands, 0.4) + is_turned * 0.06 * max(map(len, names), default=0)
    figure, panels = canvas(len(methods), height=height, across=across, wide=is_many)
    colours = ListedColormap(list(_COLOURS.values()))
    for place, (axes, (method, own)) in enumerate(zip(panels, methods, strict=True)):
        grid = np.full((bands * len(seeds), len(sources)), np.nan)
        grid[own.row, own.column] = own.colour
        axes.pcolormesh(grid, cmap=colours, vmin=0, vmax=3, rasterized=not names)
        axes.hlines(np.arange(1, bands) * len(seeds), 0, len(sources), "white", lw=1.5)
        axes.vlines(range(len(names)), 0, len(grid), "white", lw=0.7)
        if len(flags := own[own.flagged]):
            axes.plot(flags.column + 0.5, flags.row + 0.5, "k.", markersize=2.5, label="flagged")
        axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 * is_turned, fontsize=6.5)
        labelled = adversaries if place % across == 0 else []
        axes.set_yticks((np.arange(len(labelled)) + 0.5) * len(seeds), map(spoken, labelled))
        axes.set(title=wrapped(str(method), 80 // across), xlabel="Source", ylim=(len(grid), 0))
        axes.tick_params(length=0)
        axes.grid(False)
        axes.spines[:].set_visible(False)
    return with_legend(figure, handles)
