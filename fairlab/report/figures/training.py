"""Held-out scores in the course of training."""

import pandas as pd
from matplotlib.figure import Figure

from fairlab.report.figures.look import BAND, Palette, canvas, line_looks, reference, with_legend
from fairlab.report.measures import GAPS

_STEPS = {"epoch": "Epoch", "iteration": "Solver iteration", "round": "Boosting round"}


def step_name(curves: dict[str, list]) -> str | None:
    """What a run's curves are drawn against, if it has any."""
    return next((name for name in _STEPS if len(curves.get(name) or ()) > 1), None)


def curves(runs: pd.DataFrame, step: str, palette: Palette) -> Figure:
    """The mean and the range over seeds. A run that ends early keeps its last value."""
    logs = (pd.DataFrame(own, dtype=float).groupby(step).last() for own in runs.curves)
    log = pd.concat(logs, keys=runs.index, names=["run"]).dropna(axis=1, how="all")
    gap = GAPS[runs.constraint.iloc[0]]
    if gap.field not in log:
        gap = GAPS["demographic_parity"]
    titles = {
        "accuracy": "Accuracy (%)",
        gap.field: f"{gap.title} (%)",
        "adversary": "Group head's balanced\naccuracy (%)",
        "cosine": "Cosine of the gradients",
    }
    names = [name for name in titles if name in log]
    figure, panels = canvas(max(len(names), 1), height=1.8)
    for axes, name in zip(panels, names, strict=False):
        for method, look in line_looks(list(runs.method.unique()), palette).items():
            own = log.loc[runs.index[runs.method == method], name].unstack("run").sort_index()
            own = own.ffill() * (1 if name == "cosine" else 100)
            axes.plot(own.index, own.mean(axis=1), **look)[0].set_marker("")
            axes.fill_between(
                own.index, own.min(axis=1), own.max(axis=1), color=look["color"], **BAND
            )
        axes.set(xlabel=_STEPS[step], ylabel=titles[name])
        if step == "epoch":
            axes.locator_params("x", integer=True, min_n_ticks=1)
        else:  # a solver gains most in its first few iterations
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:g}")
        if name == "adversary":
            reference(axes, runs.chance.min(), "chance")
    return with_legend(figure)
