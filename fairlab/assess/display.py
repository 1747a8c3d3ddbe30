"""Shows an assessment in the terminal, and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from fairlab.evaluation.assessment import PLACES, Assessment, Line, statement
from fairlab.output.console import new_console, plain
from fairlab.output.pages import write_page
from fairlab.store.files import atomic

_FIGURES = {
    "selection_rate": ("Selected", "the share that gets the positive decision"),
    "base_rate": ("Base rate", "the share whose true label is positive"),
    "false_positive_rate": ("False pos.", "the share of the negatives that is decided positive"),
    "false_negative_rate": ("False neg.", "the share of the positives that is decided negative"),
    "precision": ("Precision", "the share of the positive decisions that is right"),
    "accuracy": ("Accuracy", "the share of all decisions that is right"),
    "auc": ("AUC", "the chance that a positive outscores a negative"),
    "calibration": ("Calibration", "the mean probability less the base rate, which is best at 0"),
}
_SHORT = "selection_rate", "false_positive_rate", "false_negative_rate", "accuracy"
_MOST_PRINTED = 40  # lines of groups


def show(found: Assessment, notes: Sequence[str], facts: Mapping[str, Sequence[str]]) -> None:
    console, shown = new_console(), [name for name in _SHORT if name in found.groups[0]]
    for note in (*(f"{title}: {' '.join(said)}" for title, said in facts.items()), *notes):
        console.print(plain(note), soft_wrap=True)
    places = [place for place in PLACES if place in found.groups[0]]
    groups = Table(": ".join(places).capitalize(), "Rows", *(_FIGURES[name][0] for name in shown))
    for line in found.groups[:_MOST_PRINTED]:
        name = ": ".join(line[place] for place in places)
        groups.add_row(plain(name), f"{line['rows']:,}", *(_figure(line[n], ".2%") for n in shown))
    if more := len(found.groups[_MOST_PRINTED:]):
        groups.caption = f"--json and --out have {more:,} more lines."
    gaps = Table("Criterion", "Gap", "95% interval", "Ratio", "95% interval")
    for line in found.criteria:
        gaps.add_row(line["criterion"], *_cells(line))
    for table in (groups, gaps):
        table.box, table.pad_edge, table.columns[0].overflow = box.SIMPLE_HEAD, False, "fold"
        for column in table.columns[1:]:
            column.justify, column.no_wrap = "right", True
        console.print(table)
    for line in found.criteria:
        console.print(plain(f"{line['criterion']}: {statement(line)}"), soft_wrap=True)


def write(out: Path, found: Assessment, **values: Any) -> None:
    sections: dict[str, list[Line]] = {}
    for line in found.groups:
        heading = ", ".join(f"{p.capitalize()} {line[p]}" for p in PLACES[:2] if p in line)
        sections.setdefault(heading, []).append(line)
    values |= {
        "sections": sections,
        "figures": {name: words for name, words in _FIGURES.items() if name in found.groups[0]},
        "criteria": [(line, _cells(line), statement(line)) for line in found.criteria],
    }
    with atomic(out) as scratch:
        write_page(scratch, "assess.html", **values)


def _cells(line: Line) -> list[str]:
    cells = []
    for value, low, high in (("gap", "low", "high"), ("ratio", "ratio_low", "ratio_high")):
        span = "" if line[low] is None else f"{line[low]:.3f} to {line[high]:.3f}"
        cells += [_figure(line[value]), span]
    return cells


def _figure(value: float | None, form: str = ".3f") -> str:
    return "undefined" if value is None else format(value, form)
