"""Held-out scores in the course of training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairlab.report.figures.look import (
    BAND,
    Look,
    Palette,
    canvas,
    chance_line,
    legend_entry,
    with_legend,
)
from fairlab.report.measures import GAPS
from fairlab.report.runs import Run
from fairlab.report.studies import grouped

_CLOCKS = {"epoch": "Epoch", "iteration": "Solver iteration", "round": "Boosting round"}


def clock(run: Run) -> str | None:
    """What a run's curves are drawn against, if it has any."""
    return next((name for name in _CLOCKS if len(run.get(f"curves.{name}") or ()) > 1), None)


def curves(runs: Sequence[Run], palette: Palette) -> Figure:
    """The mean and the range over seeds, of runs that share a clock.

    A run that ends early counts with its last value from then on.
    """
    step = str(clock(runs[0]))
    logs = {
        method: [_log(run, step) for run in own]
        for method, own in grouped(runs, lambda run: run.method).items()
    }
    logged = {
        name for own in logs.values() for log in own for name in log.dropna(axis=1, how="all")
    }
    gap = GAPS[runs[0].constraint]
    if gap.field not in logged:
        gap = GAPS["demographic_parity"]
    titles = {
        "accuracy": "Accuracy (%)",
        gap.field: f"{gap.title} (%)",
        "adversary": "Group head's balanced\naccuracy (%)",
        "cosine": "Cosine of the gradients",
    }
    names = [name for name in titles if name in logged] or ["accuracy"]
    looks: list[Look] = [look | {"marker": ""} for look in palette.lines(list(logs))]
    figure, panels = canvas(len(names), height=1.8)
    for axes, name in zip(panels, names, strict=True):
        for own, look in zip(logs.values(), looks, strict=True):
            if not (seeds := [log[name] for log in own if name in log]):
                continue
            table = pd.concat(seeds, axis=1).sort_index().ffill() * (1 if name == "cosine" else 100)
            x, values = table.index.to_numpy(), table.to_numpy()
            axes.plot(x, table.mean(axis=1), **look)
            low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            axes.fill_between(x, low, high, color=look["color"], **BAND)
        axes.set(xlabel=_CLOCKS[step], ylabel=titles[name])
        if step == "epoch":
            axes.locator_params("x", integer=True, min_n_ticks=1)
        else:  # a solver gains most in its first few iterations
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
        if name == "adversary":
            chance_line(axes, runs)
    return with_legend(figure, [legend_entry(**look) for look in looks])


def _log(run: Run, step: str) -> pd.DataFrame:
    """A run's curves as columns, indexed by its clock."""
    return pd.DataFrame(run.result["curves"], dtype=float).groupby(step).last()
