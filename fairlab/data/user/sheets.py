"""One file's cells, what its user says about them, and where its header is."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fairlab.data.user.spelling import is_number, key, numbers
from fairlab.errors import InputError

MAX_BYTES, MAX_CELLS = 4 * 2**30, 500_000_000
UNCHECKED_BYTES = 2**29  # held before a file is measured, which means unpacking it twice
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
        if decimal not in (None, ".", ","):
            raise InputError(f"The option `decimal` is '.' or ',', not {decimal!r}.")
        sheet, encoding = (name and str(name) for name in (sheet, encoding))
        return cls(listed(columns), sheet, decimal, listed(missing), encoding)


@dataclass(frozen=True)
class Marks:
    """What is known of one file's decimal marks. An unknown one is ""."""

    settled: str = ""  # by the user, or by the file's numbers
    usual: str = "."  # in files of its kind
    by_column: Mapping[str, str] = field(default_factory=dict)  # under the columns' keys
    is_named: bool = False  # by the user

    def as_in_training(self, by_column: Mapping[str, str]) -> Self:
        """With training's mark for each column, unless this file is plainly written another way."""
        is_alike = not self.is_named and self.settled in ("", *by_column.values())
        return replace(self, by_column={**by_column, **self.by_column}) if is_alike else self


@dataclass(frozen=True)
class Sheet:
    cells: pa.Table
    marks: Marks = Marks()
    notes: Notes = ()
    ragged: Sequence[int] = ()  # rows with too many or too few fields, whose cells may be misplaced
    ragged_reason: str = ""

    @classmethod
    def of_typed(cls, cells: pa.Table, usual_mark: str = ".") -> Self:
        """Where stored numbers have to become text, they are written with a point."""
        stored = {key(column.name): "." for column in cells.schema if is_number(column.type)}
        return cls(cells, Marks("", usual_mark, stored))


def check_size(size: int = 0, cells: int = 0) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds more than the limit of {MAX_BYTES >> 30} GiB; take a sample")
    if cells > MAX_CELLS:
        raise ValueError(f"it has {cells:,} cells, over the limit of {MAX_CELLS:,}; take a sample")


def within_limit(unpack: Callable[[], Iterator[Any]], packed: int = 0) -> Iterator[Any]:
    """The pieces of a file of `packed` bytes. One that is too large fails before much is held."""
    room: float = max(packed, UNCHECKED_BYTES)
    for piece in unpack():
        if (room := room - piece.nbytes) < 0:
            for size in accumulate(each.nbytes for each in unpack()):
                check_size(size)
            room = np.inf
        yield piece


def count_named(rows: Grid, expected: set[str]) -> list[int]:
    """How many of the `expected` keys of columns each row holds."""
    return [len(expected.intersection(map(key, row))) for row in rows]


def find_header(rows: Grid, expected: set[str], layout: Layout) -> tuple[int, list[str], Notes]:
    """The index of the first row of data, the columns' names, and a note on any titles."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    named = count_named(rows, expected)
    if layout.columns:  # a row of data may hold one of the names by chance
        named = [count >= max(len(expected), 2) for count in named]
    first = max(range(len(rows)), key=lambda i: (named[i], filled[i] > min(max(filled) / 2, 2)))
    titles = np.count_nonzero(filled[:first])
    notes = (f"Skipped {titles} row(s) above the table.",) if titles else ()
    if not layout.columns:
        if not named[first] and np.isfinite(numbers(pa.array(rows[first]), ".")[0]).mean() > 0.2:
            raise ValueError(
                "it seems to have no header; name its columns with the option `columns`"
            )
        return first + 1, rows[first], notes
    if len(layout.columns) != len(rows[first]):
        raise ValueError(
            f"it has {len(rows[first])} columns, and the option `columns` has {len(layout.columns)}"
        )
    return first + named[first], list(layout.columns), notes
