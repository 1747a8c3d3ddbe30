"""Reads text whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairlab.data.user import clean_columns, sheets
from fairlab.data.user.sheets import HEAD, Grid, Layout, Sheet
from fairlab.data.user.text import REMEDY, read_utf8

MAX_RAGGED = 0.01  # the share of rows that may have too many or too few fields
Raw = bytes | bytearray


class _Form(NamedTuple):
    """What the first rows say about the rest of a file."""

    delimiter: str
    names: list[str]
    above: list[int]  # the widths of the rows above the data, which include the header
    keeps_blanks: bool  # whether an empty line is a row
    numbers: dict[int, pa.DataType]  # the types of the clean columns, by their place


def read_delimited(path: Path, expected: set[str], layout: Layout) -> Sheet:
    raw: Raw
    raw, notes = read_utf8(path, layout.encoding)
    if "\0" in (head := raw[: 2**22].decode(errors="ignore")):
        line = 1 + head.count("\n", 0, head.index("\0"))
        raise ValueError(f"line {line:,} holds a zero byte, which is not text; {REMEDY}")
    lines = list(islice(io.StringIO(head, newline=None), 10 * HEAD))

    def split(delimiter: str) -> Grid:
        rows = csv.reader(
            map(str.strip, lines) if delimiter == " " else lines,
            delimiter=delimiter,
            skipinitialspace=True,
        )
        return list(islice(filter(None, rows), HEAD))

    def fit(rows: Grid) -> tuple[int, bool]:
        named = max((sheets.count_named(row, expected) for row in rows), default=0)
        wide = [len(r) == len(layout.columns) if layout.columns else len(r) > 1 for r in rows]
        return named, 2 * sum(wide) >= len(rows)

    delimiter, rows = max(((d, split(d)) for d in "\t;|, "), key=lambda choice: fit(choice[1]))
    start, names = sheets.find_header(rows, expected, layout)
    body = rows[start:]
    if body and not layout.columns and all(len(row) == len(names) + 1 for row in body):
        # R and CelebA leave the first column unnamed; some exports end each row in a delimiter.
        names = ["", *names] if any(row[-1].strip() for row in body) else [*names, ""]
    elif names[0] == "#" and all(len(row) == len(names) - 1 for row in body):
        names = names[1:]  # a header written as a comment, as in Columbia's LFW attributes
    if delimiter == " ":
        raw = re.sub(rb"(?m)^[ \t]+|[ \t]+(?= |\r?$)", b"", raw)
    elif f'{delimiter} "' in head:
        quoted_cell = rf'(?m)(^|{re.escape(delimiter)}) *("(?:[^"]|"")*+")'
        raw = re.sub(quoted_cell.encode(), rb"\1\2", raw)
    above = [len(row) for row in rows[:start]]
    # In a file of one column, an empty line is a row whose cell is empty.
    keeps_blanks = len(names) == 1 and above == [1] and bool(lines[0].strip())
    is_plain = start <= 1 and bool(lines[0].strip()) and not keeps_blanks and layout.decimal != ","
    numbers = {}
    if is_plain and layout.as_text is not None:
        numbers = clean_columns.number_types(body, names, layout.as_text)
    form = _Form(delimiter, names, above, keeps_blanks, numbers)
    sheet = _parse(raw.rstrip() if keeps_blanks else raw, form)
    notes += sheets.note_titles(rows[:start], layout)
    return replace(sheet, notes=notes, decimal="." if delimiter in ", " else "")


def _parse(raw: Raw, form: _Form) -> Sheet:
    delimiter, names, above, keeps_blanks, numbers = form
    ragged: dict[int, pyarrow.csv.InvalidRow] = {}  # by their place among the rows
    blanks = 0

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal blanks
        if row.number > len(above):
            if row.text.strip(" \t\x1a"):
                ragged[row.number - len(above) - blanks - 1] = row
            else:
                blanks += 1
        return "skip"

    places = [str(place) for place in range(len(names))]

    def read(on_ragged: Any, block: int, types: dict[int, pa.DataType]) -> pa.Table:
        """The header is a row like any other, unless a column of numbers couldn't hold it."""
        skipped = len(above) if types else 0
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(raw)),
            pyarrow.csv.ReadOptions(
                use_threads=not on_ragged,
                block_size=block,
                column_names=places,
                skip_rows_after_names=skipped,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=has_quotes,
                ignore_empty_lines=not keeps_blanks,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={name: types.get(int(name), pa.string()) for name in places},
                null_values=clean_columns.EMPTY,
            ),
            memory_pool=pa.system_memory_pool(),  # Arrow's own takes longer to get fresh memory
        )
        return table.slice(above[skipped:].count(len(names))).rename_columns(names)

    has_quotes = b'"' in raw
    small = 2**20 * (1 + len(names) // 100)  # blocks that stay in the CPU's cache
    cells = None
    with suppress(pa.ArrowInvalid):
        cells = read(None, small, numbers) if numbers else None
    if cells is None:
        numbers = {}
        try:
            cells = read(None, small, {})
        except pa.ArrowInvalid:  # on one thread, since only then does Arrow number the rows
            cells = read(set_aside, 2**24, {})
    if has_quotes and raw.count(b"\n") > len(cells) + len(above) + len(ragged):
        is_open = bool(raw.count(b'"') % 2)
        breaks, swallowed = _lines_within(cells, delimiter)
        if (is_open and (ragged or breaks)) or 2 * swallowed > breaks:
            raise ValueError("a stray quotation mark swallows the rows after it; remove it")
    if ragged:
        return _with_ragged(cells, ragged, delimiter)
    fractions = [names[place] for place, kind in numbers.items() if pa.types.is_floating(kind)]
    return Sheet(cells, fractions=fractions, parsed=[names[place] for place in numbers])


def _with_ragged(cells: pa.Table, ragged: dict[int, Any], delimiter: str) -> Sheet:
    """Put back, marked, the rows of which nobody can tell what fields they have lost or gained."""
    filled = {place: row for place, row in ragged.items() if row.text.strip(f"{delimiter} \t")}
    widest = max((filled or ragged).values(), key=lambda row: row.actual_columns)
    width, example = cells.num_columns, f"row {widest.number}, {widest.text[:40]!r}"
    if sum(row.actual_columns > 1 for row in filled.values()) > max(1, len(cells) * MAX_RAGGED):
        raise ValueError(
            f"it has {len(filled):,} row(s) without the usual {width} fields, such as {example}. "
            f"Complete them, or quote values that hold {delimiter!r}"
        )
    rows = (next(csv.reader([row.text], delimiter=delimiter)) for row in ragged.values())
    fitted = [
        [*(row + [""] * width)[: width - 1], delimiter.join(row[width - 1 :]).strip(delimiter)]
        for row in rows
    ]
    both = pa.concat_tables([cells, pa.table(list(zip(*fitted, strict=True)), cells.column_names)])
    before = np.array(list(ragged)) - np.arange(len(ragged))
    order = np.insert(np.arange(len(cells)), before, np.arange(len(cells), len(both)))
    return Sheet(both.take(order), ragged=list(filled), ragged_example=example)


def _lines_within(cells: pa.Table, delimiter: str) -> tuple[int, int]:
    """The line breaks inside cells, and those in cells that have a row's delimiters for each."""
    total = like_rows = 0
    for column in (column for column in cells if pa.types.is_string(column.type)):
        spanning = column.filter(pc.match_substring(column, "\n"))
        breaks, fields = (pc.count_substring(spanning, c).to_numpy() for c in ("\n", delimiter))
        total += breaks.sum()
        like_rows += breaks[fields >= breaks * (cells.num_columns - 1)].sum()
    return total, like_rows
