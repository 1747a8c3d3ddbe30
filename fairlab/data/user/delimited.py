"""Reads text whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from fairlab.data.user import sheets
from fairlab.data.user.identifiers import may_name_people
from fairlab.data.user.sheets import HEAD, Layout, Marks, Notes, Sheet
from fairlab.data.user.spelling import NO_NUMBER_CELLS, key, proven_mark

MAX_RAGGED = 0.01  # the share of rows that may have too many or too few fields
_REMEDY = "save it as CSV UTF-8, or name its encoding with the option `encoding`"


def read_delimited(path: Path, expected: set[str], layout: Layout) -> Sheet:
    raw, notes = _read_utf8(path, layout.encoding)
    if "\0" in (head := raw[: 2**22].decode(errors="ignore")):
        line = 1 + head.count("\n", 0, head.index("\0"))
        raise ValueError(f"line {line:,} holds a zero byte, which is not text; {_REMEDY}")
    lines = list(islice(io.StringIO(head, newline=None), 10 * HEAD))

    def fit(delimiter: str) -> tuple[int, bool]:
        rows = list(_first_rows(lines, delimiter).values())
        wide = [len(r) == len(layout.columns) if layout.columns else len(r) > 1 for r in rows]
        return max(sheets.count_named(rows, expected), default=0), 2 * sum(wide) >= len(rows)

    rows = _first_rows(lines, delimiter := max("\t;|, ", key=fit))
    start, names, titles = sheets.find_header(list(rows.values()), expected, layout)
    above, body = [0, *rows][start], list(rows.values())[start:]
    if not body:
        raise ValueError("it has no rows of data")
    if not layout.columns and all(len(row) == len(names) + 1 for row in body):
        # R and CelebA leave the first column unnamed; some exports end each row in a delimiter.
        names = ["", *names] if any(row[-1].strip() for row in body) else [*names, ""]
    elif names[0] == "#" and all(len(row) == len(names) - 1 for row in body):
        names = names[1:]  # a header written as a comment, as in Columbia's LFW attributes
    if delimiter == " ":
        raw = re.sub(rb"(?m)^[ \t]+|[ \t]+(?= |\r?$)", b"", raw)
    elif f'{delimiter} "' in head:
        quoted_cell = rf'(?m)(^|{re.escape(delimiter)}) *("(?:[^"]|"")*+")'
        raw = re.sub(quoted_cell.encode(), rb"\1\2", raw)

    mark = layout.decimal or proven_mark(pa.array(chain(*body)))
    types = [pa.string()] * len(names)
    if layout.as_text is not None and all(len(row) == len(names) for row in body):
        spared = set(map(key, layout.as_text))
        types = [  # as identifiers, 7.10 and 7.1 differ
            pa.string() if key(name) in spared or may_name_people(name) else _type(cells, mark)
            for name, *cells in zip(map(str.strip, names), *body, strict=True)
        ]
    sheet = _parse(raw, above, delimiter, mark, types)
    cells, marks = sheet.cells.rename_columns(names), Marks(mark, "." if delimiter in ", " else "")
    return replace(sheet, cells=cells, marks=marks, notes=notes + titles)


def _as_windows(error: Any) -> tuple[str, int]:
    try:
        return error.object[error.start : error.end].decode("cp1252"), error.end
    except UnicodeDecodeError:
        raise error from None  # which knows the place


codecs.register_error("fairlab.windows-1252", _as_windows)


def _read_utf8(path: Path, encoding: str | None) -> tuple[Any, Notes]:
    """A byte-order mark outranks `encoding`, which is UTF-8 with stray bytes as Windows-1252."""
    name, errors = (encoding, "strict") if encoding else ("utf-8", "fairlab.windows-1252")
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{encoding!r} is no encoding; try one such as cp1251 or gbk") from None
    codec = webencodings.Encoding(name, codecs.lookup(name))
    decoder, utf8, size = webencodings.IncrementalDecoder(codec, errors), bytearray(), 0
    try:
        for piece in sheets.within_limit(partial(_unpacked, path), path.stat().st_size):
            utf8 += decoder.decode(bytes(piece)).encode()
            size += len(piece)
        utf8 += decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        line = 1 + utf8.count(b"\n") + error.object.count(b"\n", 0, error.start)
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ValueError(f"line {line:,} is not text in {expected}; {_REMEDY}") from error
    if encoding or decoder.encoding is not codec or len(utf8) == size:
        return utf8, ()
    note = "Bytes that aren't UTF-8 were read as Windows-1252. Name the encoding if that is wrong."
    return utf8, (note,)


def _unpacked(path: Path) -> Iterator[memoryview]:
    with pa.input_stream(path) as stream:  # which unpacks .gz
        while piece := stream.read(2**18):
            yield memoryview(piece)


def _first_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The first rows that are not blank, each under the number of the line that ends it."""
    text = map(str.strip, lines) if delimiter == " " else lines
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    return dict(islice(((reader.line_num, row) for row in reader if row), HEAD))


def _type(cells: Collection[str], mark: str) -> pa.DataType:
    """Plain numbers never exist as text, which saves most of the time and memory of reading."""
    filled = set(cells).difference(NO_NUMBER_CELLS)
    whole = re.compile(r"-?(0|[1-9][0-9]*)")
    fraction = re.compile(rf"{whole.pattern}({re.escape(mark)}[0-9]+)?([eE][+-]?[0-9]+)?")
    if filled and all(map(whole.fullmatch, filled)):
        return pa.int64()
    return pa.float64() if filled and mark and all(map(fraction.fullmatch, filled)) else pa.string()


def _parse(raw: bytes, above: int, delimiter: str, mark: str, types: list[pa.DataType]) -> Sheet:
    """The rows below the first lines. If one doesn't fit the `types`, all are read as text."""
    places, has_quotes = [str(place) for place in range(len(types))], b'"' in raw
    keeps_blanks = len(types) == above == 1  # in a single column, an empty line is an empty cell
    text = pa.py_buffer(raw.rstrip() if keeps_blanks else raw)
    block = 2**20 * (1 + len(types) // 100)  # small enough to stay in the CPU's cache
    reading = ReadOptions(block_size=block, skip_rows=above, column_names=places)
    parsing = ParseOptions(
        delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=not keeps_blanks
    )
    converting = ConvertOptions(check_utf8=False, null_values=NO_NUMBER_CELLS)
    converting.decimal_point = mark or "."
    converting.column_types = dict(zip(places, types, strict=True))
    memory = pa.system_memory_pool()  # Arrow's own takes longer to get fresh memory
    ragged: dict[int, InvalidRow] = {}  # by their place among the rows
    blanks = 0

    def set_aside(row: InvalidRow) -> str:
        nonlocal blanks
        if row.text.strip(" \t\x1a"):
            ragged[row.number - above - blanks - 1] = row
        else:
            blanks += 1
        return "skip"

    try:
        cells = read_csv(text, reading, parsing, converting, memory)
    except pa.ArrowInvalid:
        reading.use_threads, reading.block_size = False, 2**24  # only then are the rows numbered
        converting.column_types = dict.fromkeys(places, pa.string())
        parsing.invalid_row_handler = set_aside
        cells = read_csv(text, reading, parsing, converting, memory)
    if has_quotes and raw.count(b"\n") > len(cells) + above + len(ragged):
        is_open = bool(raw.count(b'"') % 2)
        breaks, swallowed = _lines_within(cells, delimiter)
        if (is_open and (ragged or breaks)) or 2 * swallowed > breaks:
            raise ValueError("a stray quotation mark swallows the rows after it; remove it")
    return _with_ragged(cells, ragged, delimiter) if ragged else Sheet(cells)


def _with_ragged(cells: pa.Table, ragged: dict[int, InvalidRow], delimiter: str) -> Sheet:
    """Put back, marked, the rows of which nobody can tell what fields they have lost or gained."""
    filled = {place: row for place, row in ragged.items() if row.text.strip(f"{delimiter} \t")}
    widest = max((filled or ragged).values(), key=lambda row: row.actual_columns)
    width = cells.num_columns
    reason = f"without the usual {width} fields, such as row {widest.number}, {widest.text[:40]!r}"
    if sum(row.actual_columns > 1 for row in filled.values()) > max(1, len(cells) * MAX_RAGGED):
        remedy = f"Complete them, or quote values that hold {delimiter!r}"
        raise ValueError(f"it has {len(filled):,} row(s) {reason}. {remedy}")
    rows = (next(csv.reader([row.text], delimiter=delimiter)) for row in ragged.values())
    fitted = [
        [*(row + [""] * width)[: width - 1], delimiter.join(row[width - 1 :]).strip(delimiter)]
        for row in rows
    ]
    both = pa.concat_tables([cells, pa.table(list(zip(*fitted, strict=True)), cells.column_names)])
    before = np.array(list(ragged)) - np.arange(len(ragged))
    order = np.insert(np.arange(len(cells)), before, np.arange(len(cells), len(both)))
    return Sheet(both.take(order), ragged=list(filled), ragged_reason=reason)


def _lines_within(cells: pa.Table, delimiter: str) -> tuple[int, int]:
    """The line breaks inside cells, and those in cells that have a row's delimiters for each."""
    total = like_rows = 0
    for column in (column for column in cells if pa.types.is_string(column.type)):
        spanning = column.filter(pc.match_substring(column, "\n"))
        breaks, fields = (pc.count_substring(spanning, c).to_numpy() for c in ("\n", delimiter))
        total += breaks.sum()
        like_rows += breaks[fields >= breaks * (cells.num_columns - 1)].sum()
    return total, like_rows
