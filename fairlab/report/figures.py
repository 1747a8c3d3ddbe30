"""The report's figures, each with its caption. None is drawn until it is saved."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairlab.report.blocks import Drawing
from fairlab.report.captions import about_figure, captioned
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import LEAKAGE
from fairlab.report.naming import Label, in_words, short
from fairlab.report.plotting import Look, Palette, Panel, plot, wrapped
from fairlab.report.wording import listing

MOST_LINES = 8  # that a reader can tell apart in one panel
_STEPS = {"epoch": "Epoch", "iteration": "Solver iteration", "round": "Boosting round"}
_CURVES = {
    "accuracy": "Accuracy (%)",
    "dp_gap": "Parity gap (%)",
    "adversary": "Group head's balanced\naccuracy (%)",
    "cosine": "Cosine of the gradients",
}


def trade_off(shown: Comparison, palette: Palette, name: str = "trade-off") -> Drawing:
    """Accuracy against each other measure, in each study. A swept method is a curve."""
    steps = [(method.family, *method.axes[0]) for method in shown.methods if method.axes]
    swept = pd.DataFrame(steps, columns=["family", "axis", "value"])
    growth = [
        f"The markers of {listing(own.family.unique())} grow with {short(axis)}: "
        f"{listing(f'{value:g}' for value in sorted(set(own.value)))}."
        for axis, own in swept.groupby("axis", sort=False)
    ]
    marks = listing(["bands"] * bool(growth) + ["bars"] * (len(swept) < len(shown.methods)))

    def draw() -> Figure:
        panels, across = [], 2 if LEAKAGE in shown.measures else 3
        for point, runs in shown.runs.groupby("point", sort=False):
            rows = (study := Comparison(runs)).summary.rename(lambda method: method.family)
            family = rows.groupby(level=0).accuracy
            rows["size"] = family.transform(lambda own: np.linspace(6, 2.5, len(own))[::-1])
            texts = {"ylabel": "Accuracy (%)", "title": wrapped(str(point), 100 // across)}
            for x in study.measures[1:]:
                panels.append(Panel(rows, x.column, "accuracy", texts | {"xlabel": x.label}))
        looks = {
            m.family: palette[m.family] | {"linestyle": "-" if m.axes else "", "label": m.family}
            for m in shown.methods
        }
        return plot(panels, looks, height=2.3, across=across)

    title = f"Accuracy against {listing(measure.name for measure in shown.measures[1:])}"
    return Drawing(**captioned(shown, name, title, *growth, about_figure(shown, marks)), draw=draw)


def by_method(suite: Comparison, palette: Palette) -> Drawing:
    """A panel for each measure, and in it a row for each method."""

    def draw() -> Figure:
        names = [wrapped(str(method), 36) for method in suite.methods]
        rows = suite.summary.assign(row=-np.arange(len(names)))
        panels = [Panel(rows, x.column, "row", {"xlabel": x.label}) for x in suite.measures]
        looks = _looks(suite.methods, palette, linestyle="", label="")
        lines = len(names) * max(1 + name.count("\n") for name in names)
        figure = plot(panels, looks, height=0.6 + 0.16 * lines)
        for axes in figure.axes:
            axes.set_yticks(rows.row, names if axes is figure.axes[0] else [])
            axes.set_ylim(0.4 - len(names), 0.6)
        return figure

    note = about_figure(suite, "bars")
    return Drawing(**captioned(suite, "scores", "Test scores", note), draw=draw)


def by_adversary(shown: Comparison, palette: Palette) -> Drawing:
    """A panel for each measure, and in it a cluster of points for each adversary."""

    def draw() -> Figure:
        count, methods, rows = len(shown.points), len(shown.methods), shown.summary
        shifts = (rows.index.map(shown.methods.index) - (methods - 1) / 2) * min(0.2, 0.8 / methods)
        rows = rows.assign(place=rows.point.map(shown.points.index) + shifts)
        panels = [Panel(rows, "place", y.column, {"ylabel": y.label}) for y in shown.measures]
        looks = _looks(shown.methods, palette, linestyle="")
        is_wide = count > 4 or count * methods > 16
        figure = plot(panels, looks, height=1.6, across=1, wide=is_wide)
        for axes in figure.axes:
            for place in range(1, count, 2):
                axes.axvspan(place - 0.5, place + 0.5, color="#f4f6f9", linewidth=0, zorder=0)
            axes.set(xticks=[], xlim=(-0.5, count - 0.5))
        room = (112 if is_wide else 46) // count  # in characters
        names = [wrapped(one.spoken, 24 if room < 9 else room) for one in shown.points]
        axes.set_xticks(range(count), names, rotation=90 if room < 9 else 0, fontsize=7)
        axes.grid(False, axis="x")
        return figure

    note = about_figure(shown, "bars")
    return Drawing(**captioned(shown, "adversaries", "Test scores by adversary", note), draw=draw)


def along(curve: Comparison, palette: Palette, prefix: str = "") -> Drawing:
    """A panel for each measure, and in it a curve for each method along the swept number."""
    labels = {measure.column: measure.label for measure in curve.measures}
    rows, xlabel = curve.summary.sort_values("point", kind="stable"), in_words(curve.axis)
    draw = partial(_curves, rows, xlabel.capitalize(), labels, _looks(curve.methods, palette))
    name, note = f"{prefix}by-{short(curve.axis)}", about_figure(curve, "bands")
    return Drawing(**captioned(curve, name, f"Test scores by {xlabel}", note), draw=draw)


def training(study: Comparison, palette: Palette) -> Iterator[Drawing]:
    """Held-out scores under the first adversary, at the middle value of each swept number."""
    runs = study.runs[[any(curves.get("accuracy") or ()) for curves in study.runs.curves]]
    runs = runs[runs.adversary == min(runs.adversary, default=None)]
    families = runs.groupby("family", sort=False).method.unique()[:MOST_LINES]
    runs = runs[runs.method.isin([members[len(members) // 2] for members in families])]
    steps = [next((s for s in _STEPS if len(own.get(s) or ()) > 1), None) for own in runs.curves]
    for step, own in runs.groupby(pd.Series(steps, runs.index), sort=False):
        shown, rows = Comparison(own), "validation" if own.validation_accuracy.count() else "test"
        early = ", before any erasure or rule for the gap" if step == "epoch" else ""
        aside = ", with no attack" * (study.runs.adversary.nunique() > 1 and not shown.clause)
        bands = " Bands reach one standard deviation over seeds." * (own.seed.nunique() > 1)
        note = f"On the {rows} rows{aside}{early}.{bands}"
        caption = captioned(shown, f"training-by-{step}", "Training", note, defines=[])
        yield Drawing(**caption, draw=partial(_training, shown, step, palette))


def _training(shown: Comparison, step: str, palette: Palette) -> Figure:
    """The mean and the deviation over seeds. A run that ends early keeps its last value."""
    means = {}
    for method, runs in shown.runs.groupby("method", sort=False):
        logs = [pd.DataFrame(curves, dtype=float).groupby(step).last() for curves in runs.curves]
        points = pd.Index(sorted({point for log in logs for point in log.index}), name="point")
        seeds = pd.concat(log.reindex(points).ffill() for log in logs).groupby("point")
        means[method] = seeds.mean().join(seeds.std(ddof=0).add_suffix("_std"))
    rows = pd.concat(means).dropna(axis=1, how="all")
    rows *= [1 if name.startswith("cosine") else 100 for name in rows]
    rows = rows.reset_index("point").assign(chance=shown.runs.chance.min())
    labels = {name: label for name, label in _CURVES.items() if name in rows}
    return _curves(rows, _STEPS[step], labels, _looks(shown.methods, palette, marker=""))


def _curves(
    rows: pd.DataFrame, xlabel: str, ylabels: dict[str, str], looks: dict[Label, Look]
) -> Figure:
    """A panel for each column in `ylabels`, which sets it against the column `point`."""
    panels = [Panel(rows, "point", y, {"xlabel": xlabel, "ylabel": ylabels[y]}) for y in ylabels]
    figure = plot(panels, looks, height=2)
    for axes in figure.axes:
        _scale(axes, np.unique(rows.point))
    return figure


def _looks(methods: Sequence[Label], palette: Palette, **changes: str) -> dict[Label, Look]:
    """The look of a line for each method. Those of one family differ in their dashes."""
    looks = {}
    for index, method in enumerate(methods):
        relatives = sum(other.family == method.family for other in methods[:index])
        line = {"linestyle": ("-", "--", "-.", ":")[relatives % 4], "label": str(method)}
        looks[method] = palette[method.family] | line | changes
    return looks


def _scale(axes: Axes, x: np.ndarray) -> None:
    """Use a logarithmic x axis if the values crowd at its low end, and tick those that fit."""
    if x.min() >= 0 and np.median(x) < x.min() + np.ptp(x) / 4:
        axes.set_xscale("symlog", linthresh=x[x > 0].min(), linscale=0.5)
        axes.minorticks_off()
        axes.autoscale_view()
    spaced = axes.xaxis.get_transform().transform(x[:, None]).ravel()
    ticks = [0]
    for index in range(1, len(x)):
        if spaced[index] - spaced[ticks[-1]] >= np.ptp(spaced) / 8:
            ticks.append(index)
    axes.set_xticks(x[ticks], [f"{value:g}" for value in x[ticks]])
