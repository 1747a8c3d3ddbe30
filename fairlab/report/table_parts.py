"""The cells and columns that the tables share."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairlab.report.blocks import INCOMPLETE, Bold, Table
from fairlab.report.captions import NO_SCORE
from fairlab.report.comparisons import Spread, Suite, over_seeds
from fairlab.report.measures import Measure
from fairlab.report.naming import Label, short

_PAGE = 104  # characters of numbers and their headings that a page's width holds


def matrix(
    name: str,
    title: str,
    note: str,
    corner: str,
    names: Sequence[str],
    methods: Sequence[Label],
    parts: Mapping[str, Sequence[Sequence[str]]],
    definitions: Sequence[str] = (),
) -> Iterator[Table]:
    """A column for each method, and under each heading a row for each name. Split if too wide."""
    width = sum(max(len(str(method)), len("00.0 ± 0.0")) + 2 for method in methods)
    pieces = even_parts(range(len(methods)), max(1, len(methods) * _PAGE // width))
    for number, piece in enumerate(pieces, 1):
        rows: list[list[str]] = []
        for heading, cells in parts.items():
            rows.append([heading])
            rows += [[n, *(row[i] for i in piece)] for n, row in zip(names, cells, strict=True)]
        own = f"{title} ({number} of {len(pieces)})" if len(pieces) > 1 else title
        header = [corner, *(str(methods[index]) for index in piece)]
        yield Table(
            name=name, title=own, note=note, definitions=definitions, header=header, rows=rows
        )


def cell(centre: float, width: float = np.nan, sign: str = "") -> str:
    """A number, with "±" and its `width` if that is known. `sign="+"` shows a plus sign."""
    if np.isnan(centre):
        return NO_SCORE
    text = f"{centre:{sign}z.1f}".replace("-", "\u2212")
    return text if np.isnan(width) else f"{text} ± {width:.1f}"


def intervals(suite: Suite, limits: Sequence[Sequence[float] | None]) -> list[str]:
    """For each method, the mean over seeds of each run's limits under a single adversary."""
    ends = zip(*(pair or (np.nan, np.nan) for pair in limits), strict=True)
    low, high = (100 * over_seeds(suite.cube(end)[:, 0]).mean for end in ends)
    return [
        NO_SCORE if np.isnan(a) else f"{a:.1f} to {b:.1f}" for a, b in zip(low, high, strict=True)
    ]


def marked_rows(
    spread: Spread, measure: Measure, competes: np.ndarray, lacking: np.ndarray
) -> list[list[str]]:
    """`marked` for each row of a table, given arrays (methods, rows)."""
    rows = []
    for row in range(lacking.shape[1]):
        own = Spread(*(part[:, row] for part in spread))
        rows.append(marked(own, measure, competes[:, row], lacking[:, row]))
    return rows


def marked(
    spread: Spread, measure: Measure, competes: np.ndarray, lacking: np.ndarray
) -> list[str]:
    """A cell for each method, with a dagger if it lacks runs.

    Of two or more methods that compete, those with the best mean as it is printed are bold.
    """
    printed = np.array([float(f"{mean:.1f}") for mean in spread.mean])
    merit = np.where(competes, measure.sign * printed, np.nan)
    is_best = (merit == np.fmax.reduce(merit)) & (np.isfinite(merit).sum() > 1)
    cells = list(map(cell, spread.mean, spread.deviation))
    for index, text in enumerate(cells):
        if is_best[index]:
            cells[index] = Bold(text)
        elif lacking[index] and text != NO_SCORE:
            cells[index] = text + INCOMPLETE
    return cells


def method_columns(methods: Sequence[Label]) -> tuple[list[str], list[list[str]]]:
    """The leading columns' headings and cells. A swept setting has a column of its own."""
    axes = {key for method in methods for key, _ in method.axes}
    if not axes:
        return ["Method"], [[method.family] for method in methods]
    rows = [[m.family, m.place if len(axes) > 1 else m.place.partition("=")[2]] for m in methods]
    return ["Method", "Setting" if len(axes) > 1 else axis_heading(*axes)], rows


def axis_heading(axis: str) -> str:
    return short(axis).replace("_", " ").capitalize()


def even_parts(items: Sequence, most: int) -> list[Sequence]:
    """Cut the items into as few parts of at most `most` as possible, and of about equal size."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def padded(cells: list[str], length: int) -> list[str]:
    return cells + [""] * (length - len(cells))


def has_bold(rows: Sequence[Sequence[str]]) -> bool:
    return any(isinstance(text, Bold) for row in rows for text in row)
