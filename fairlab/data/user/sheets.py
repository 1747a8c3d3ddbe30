"""One file's cells, what its user says about them, and where its header is."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fairlab.data.user.spelling import key, numbers

HEAD = 100  # rows among which the header is looked for
Grid = list[list[str]]
Notes = tuple[str, ...]


def listed(value: Any) -> list[str]:
    """An option that takes nothing, one value or several."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [] if value is None else [str(item) for item in (value if several else [value])]


@dataclass(frozen=True)
class Layout:
    """What a file may be unable to say about itself."""

    columns: Sequence[str] = ()  # the names, where there is no header
    sheet: str | None = None  # of a workbook
    decimal: str | None = None  # "." or ","
    missing: Collection[str] = ()  # further values that stand for none, such as "-999"
    encoding: str | None = None  # of a text file
    # The columns whose cells are needed as they were typed, or None for all of them.
    as_text: Collection[str] | None = None

    @classmethod
    def of(
        cls,
        columns: Any = None,
        sheet: Any = None,
        decimal: str | None = None,
        missing: Any = None,
        encoding: Any = None,
    ) -> Self:
        """From options as a command line gives them, where a name may have become a number."""
        sheet, encoding = (name and str(name) for name in (sheet, encoding))
        return cls(listed(columns), sheet, decimal, listed(missing), encoding)


@dataclass(frozen=True)
class Sheet:
    cells: pa.Table
    notes: Notes = ()
    decimal: str = "."  # the mark to assume where no number proves one, or "" if neither is safe
    fractions: Collection[str] = ()  # columns that the file stores as numbers, not as text
    parsed: Collection[str] = ()  # columns of a text file that were read straight into numbers
    ragged: Sequence[int] = ()  # rows with too many or too few fields, whose cells may be misplaced
    ragged_example: str = ""

    @classmethod
    def of_typed(cls, cells: pa.Table, decimal: str = ".") -> Self:
        floats = [field.name for field in cells.schema if pa.types.is_floating(field.type)]
        return cls(cells, decimal=decimal, fractions=floats)


def count_named(row: list[str], expected: set[str]) -> int:
    return len(expected.intersection(map(key, row)))


def find_header(rows: Grid, expected: set[str], layout: Layout) -> tuple[int, list[str]]:
    """The index of the first row of data, and the columns' names."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    named = [count_named(row, expected) for row in rows]
    if layout.columns:  # a row of data may hold one of the names by chance
        named = [count >= max(len(expected), 2) for count in named]
    first = max(range(len(rows)), key=lambda i: (named[i], filled[i] > min(max(filled) / 2, 2)))
    if not layout.columns:
        if not named[first] and np.isfinite(numbers(pa.array(rows[first]), ".")).mean() > 0.2:
            raise ValueError(
                "it seems to have no header; name its columns with the option `columns`"
            )
        return first + 1, rows[first]
    if len(layout.columns) != len(rows[first]):
        raise ValueError(
            f"it has {len(rows[first])} columns, and the option `columns` has {len(layout.columns)}"
        )
    return first + named[first], list(layout.columns)


def note_titles(above: Grid, layout: Layout) -> Notes:
    count = sum(any(map(str.strip, row)) for row in above) - (not layout.columns)
    return (f"Skipped {count} row(s) above the table.",) if count else ()
