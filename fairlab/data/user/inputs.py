"""Decides which of a user's columns are numbers, categories or no inputs, and reads them so."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.records import Column
from fairlab.data.user import spelling
from fairlab.data.user.identifiers import ANY_ID, NO_PERSON, PERSON_ID
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.people import FEW
from fairlab.data.user.pool import Pool
from fairlab.data.user.sheets import Notes
from fairlab.errors import InputError
from fairlab.speed.threads import in_threads

MAX_WIDTH = 5000  # columns, where a category counts one for each level but the first
_TILE = 4096  # rows
ID_NAME = re.compile(
    "|".join(pattern.pattern for pattern in (PERSON_ID, ANY_ID, NO_PERSON))
    + r"|(?i:^(full)?[\W_]?name$)"
)
DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d\d?, \d{4})($|[ T])"
)
_READ_AS_EMPTY = {"na", "none", *spelling.NO_VALUE}  # the first two by pandas and R
BIN = re.compile(r"\((\d+), (\d+)\]")


def infer(
    pool: Pool,
    names: Sequence[str],
    numeric: Collection[str],
    categorical: Collection[str],
    source: np.ndarray,
) -> tuple[tuple[Column, ...], np.ndarray, Notes]:
    """The columns that are inputs, their (n, columns) float64 values, and notices."""

    def read(name: str) -> tuple[Column, np.ndarray] | str:
        found = read_column(pool, name, name in numeric, name in categorical)
        is_guessed = name not in numeric and name not in categorical
        if is_guessed and not isinstance(found, str) and names_the_source(found[1], source):
            return "other names for the source"
        return found

    columns: list[Column] = []
    left_out: dict[str, list[str]] = {}

    def kept() -> Iterator[np.ndarray]:
        for name, found in zip(names, in_threads(read, names), strict=True):
            if isinstance(found, str):
                left_out.setdefault(found, []).append(repr(name))
            else:
                pool.require(name)
                columns.append(found[0])
                yield found[1]

    matrix = side_by_side(kept(), len(pool), len(names))
    _check_width(columns)
    notes = tuple(f"Left out as {why}: {', '.join(names)}." for why, names in left_out.items())
    if left_out.keys() - {"empty", "lists or binary data"}:
        notes += ("To use such a column, list it as numeric or categorical.",)
    if not columns:
        raise InputError(" ".join([f"{pool.files[0]} has no column to learn from.", *notes]))
    return tuple(columns), matrix, notes


def conform(pool: Pool, columns: Sequence[Column]) -> tuple[np.ndarray, Notes]:
    """New rows as (n, columns) float64 in the terms of training. An unseen category is NaN."""
    trained = {column.name: column.decimal for column in columns if column.decimal}
    pool = replace(pool, marks=tuple(marks.as_in_training(trained) for marks in pool.marks))
    notes: list[str] = []

    def conformed() -> Iterator[np.ndarray]:
        each = in_threads if len(pool) > _TILE else map  # threads take a millisecond to start
        for values, note in each(partial(_conformed, pool), columns):
            notes.extend(note)
            yield values

    return side_by_side(conformed(), len(pool), len(columns)), tuple(notes)


def side_by_side(columns: Iterator[np.ndarray], rows: int, most: int) -> np.ndarray:
    """(rows, up to `most`) float64, written in tiles that fit the CPU's cache."""
    matrix, width = np.empty((rows, most)), 0
    tiles = [slice(start, start + _TILE) for start in range(0, rows, _TILE)]
    while some := list(islice(columns, 8)):
        for tile in tiles:
            matrix[tile, width : width + len(some)] = np.array([c[tile] for c in some]).T
        width += len(some)
    narrow = matrix.reshape(-1)[: rows * width].reshape(rows, width)  # in the same memory
    for tile in tiles if width < most else ():
        narrow[tile] = matrix[tile, :width]
    return narrow


def _conformed(pool: Pool, column: Column) -> tuple[np.ndarray, Notes]:
    name = pool.require(column.name)
    is_empty = (f"Column {name!r} is empty in every row.",)
    if column.levels is None:
        numbers = read_numbers(pool, name)
        numbers.check_units(column)
        return numbers.strict(), is_empty if np.isnan(numbers.values).all() else ()
    found = pool.categories(name)
    places, bins = _meanings(column.levels)
    codes = np.array([places.get(key, -1) for key in found.keys])
    if bins:
        values = spelling.numbers(pa.array(found.names), ".")
        for code, low, high in bins:
            codes[(low < values) & (values <= high)] = code
    codes = codes[found.codes]
    values, unseen = np.where(codes < 0, np.nan, codes), (codes < 0).sum()
    if found.keys == ("",) and (unseen or len(pool) > FEW):
        return values, is_empty
    if not unseen:
        return values, ()
    example = found.names[found.codes[codes.argmin()]]
    note = (
        f"{unseen:,} row(s) have a {name!r} that training didn't, or had in too few rows to keep, "
        f"such as {example!r}. It counts as a rare value."
    )
    return values, (note,)


@lru_cache(maxsize=MAX_WIDTH)
def _meanings(levels: tuple[str, ...]) -> tuple[dict[str, int], list[tuple[int, int, int]]]:
    """The code that each key stands for, and the code and ends of a built-in table's bins."""
    places = {spelling.key(level): code for code, level in enumerate(levels)}
    empty = [code for key, code in places.items() if key in _READ_AS_EMPTY]
    bins = [(i, int(e[1]), int(e[2])) for i, e in enumerate(map(BIN.fullmatch, levels)) if e]
    return ({"": min(empty)} if empty else {}) | places, bins


def read_column(
    pool: Pool, name: str, numeric: bool, categorical: bool
) -> tuple[Column, np.ndarray] | str:
    """A column and its (n,) values, or the reason why it is no input."""
    if not categorical:
        if spelling.is_opaque(pool.cells[name].type) and not numeric:
            return "lists or binary data"
        numbers = read_numbers(pool, name)
        if numeric:
            return numbers.column, numbers.strict()
        values, others, is_missing = numbers.values, numbers.others, np.isnan(numbers.values)
        known = values[~is_missing] if is_missing.any() else values
        if len(known) and _are_numbers(known, others):
            found_numbers = numbers.column, numbers.strict()
            return "identifiers" if is_counter(name, known) else found_numbers
        distinct = pc.unique(others)
        if len(distinct) and pc.mean(pc.match_substring_regex(distinct, DATE)).as_py() > 0.9:
            return "dates"
        rows = len(others) + len(known)
        many = FEW if ID_NAME.search(name) else max(FEW, min(rows / 2, 100 + rows / 10))
        if len(distinct) + len(np.unique(known)) > many:
            return "identifiers or free text"
    found = pool.categories(name)
    return "empty" if found.keys == ("",) else (Column(name, found.names), found.codes)


def names_the_source(values: np.ndarray, source: np.ndarray) -> bool:
    """Whether a column varies between the sources, and never within one."""
    if len(values) > 1000 and len(np.unique(values[:1000])) > len(np.unique(source[:1000])):
        return False
    of_source = np.full(source.max() + 1, values[0], dtype=values.dtype)
    of_source[source] = values
    return bool((of_source[source] == values).all() and np.ptp(values) > 0)


def _are_numbers(known: np.ndarray, others: pa.Array) -> bool:
    """Whether any `others` are slips in a column of numbers, unlike the "3+" after 0, 1 and 2."""
    if not len(others):
        return True
    words = pc.unique(others)
    miswritten = np.isfinite(np.fmax(*(spelling.numbers(words[:100], mark) for mark in ".,"))).all()
    slips = len(others) < len(known) / 10 or len(words) <= 3 or miswritten
    return bool(slips) and len(np.unique(known)) > 10


def is_counter(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers name their rows instead of measuring something."""
    if any((part != part.round()).any() for part in (values[:100], values)):
        return False
    if (distinct := np.count_nonzero(np.diff(np.sort(values))) + 1) <= FEW:
        return False
    counts_up = np.mean(np.diff(values) == 1) > 0.9
    dense = np.ptp(values) < 2 * len(values)
    is_unique = distinct == len(values)
    return bool(ID_NAME.search(name) or counts_up or (is_unique and (dense or _are_codes(values))))


def _are_codes(values: np.ndarray) -> bool:
    """Whether numbers are long and spread evenly, like those of accounts, and are no Unix times."""
    low, lower, upper, high = np.quantile(values, [0, 0.25, 0.75, 1])
    are_times = any(6e8 * unit <= low and high <= 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return low >= 1e7 and high < 10 * low and upper - lower > (high - low) / 3 and not are_times


def _check_width(columns: list[Column]) -> None:
    widths = [1 if column.levels is None else len(column.levels) - 1 for column in columns]
    if sum(widths) > MAX_WIDTH:
        raise InputError(
            f"The inputs pass the limit of {MAX_WIDTH:,} encoded columns; "
            f"{columns[np.argmax(widths)].name!r} alone takes {max(widths):,}. "
            "Leave columns out with the option `ignore`."
        )
