"""Decides which of a user's columns are numbers, categories or no inputs, and reads them so."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.records import Column
from fairlab.data.user import spelling
from fairlab.data.user.drift import MANY
from fairlab.data.user.identifiers import ID_NAME
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.pool import Pool
from fairlab.data.user.sheets import Notes
from fairlab.errors import InputError
from fairlab.speed.threads import in_threads

FEW = 20  # a column with no more values is a category, and a value with more rows may be a crowd
MAX_WIDTH = 5000  # columns, where a category counts one for each level but the first
DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d\d?, \d{4})($|[ T])"
)
_TILE = 4096  # rows
_REMEDY = (
    "train with the value under the option `missing`, or the column under `categorical` or `ignore`"
)
Item = TypeVar("Item")
Finding = TypeVar("Finding")


def infer(
    pool: Pool,
    names: Sequence[str],
    numeric: Collection[str],
    categorical: Collection[str],
    source: np.ndarray,
) -> tuple[tuple[Column, ...], np.ndarray, Notes]:
    """The columns that are inputs, their (n, columns) float64 values, and notices."""

    def read(name: str) -> tuple[Column | str, np.ndarray | None]:
        found, values = read_column(pool, name, name in numeric, name in categorical)
        is_guessed = name not in numeric and name not in categorical
        if is_guessed and values is not None and names_the_source(values, source):
            return "other names for the source", None
        return found, values

    findings, matrix = side_by_side(read, names, len(pool))
    columns: list[Column] = []
    left_out: dict[str, list[str]] = {}
    for name, found in zip(names, findings, strict=True):
        if isinstance(found, str):
            left_out.setdefault(found, []).append(repr(name))
        else:
            pool.require(name)
            columns.append(found)
    notes = tuple(f"Left out as {why}: {', '.join(names)}." for why, names in left_out.items())
    if left_out.keys() - {"empty", "lists or binary data"}:
        notes += ("To use such a column, list it as numeric or categorical.",)
    if not columns:
        raise InputError(" ".join([f"{pool.files[0]} has no column to learn from.", *notes]))
    widths = [1 if column.levels is None else len(column.levels) - 1 for column in columns]
    if sum(widths) > MAX_WIDTH:
        raise InputError(
            f"The inputs pass the limit of {MAX_WIDTH:,} encoded columns; "
            f"{columns[np.argmax(widths)].name!r} alone takes {max(widths):,}. "
            "Leave columns out with the option `ignore`."
        )
    return tuple(columns), matrix, notes


def conform(pool: Pool, columns: Sequence[Column]) -> tuple[np.ndarray, Notes]:
    """New rows as (n, columns) float64 in the terms of training. An unseen category is NaN."""
    trained = {spelling.key(column.name): column.decimal for column in columns if column.decimal}
    pool = replace(pool, marks=tuple(marks.as_in_training(trained) for marks in pool.marks))
    notes, matrix = side_by_side(partial(_conformed, pool), columns, len(pool))
    return matrix, tuple(filter(None, notes))


def side_by_side(
    read: Callable[[Item], tuple[Finding, np.ndarray | None]], items: Sequence[Item], rows: int
) -> tuple[list[Finding], np.ndarray]:
    """What `read` finds of each item, and (rows, columns) float64 of those that have values.

    Few columns exist beside the matrix, and they go into it in tiles that fit the CPU's cache.
    """
    each = in_threads(read, items) if rows > _TILE else map(read, items)  # threads start slowly
    tiles = [slice(start, start + _TILE) for start in range(0, rows, _TILE)]
    findings: list[Finding] = []
    matrix, width = np.empty((rows, len(items))), 0
    while some := list(islice(each, 8)):
        findings += [found for found, _ in some]
        columns = [values for _, values in some if values is not None]
        for tile in tiles:
            matrix[tile, width : width + len(columns)] = np.array([c[tile] for c in columns]).T
        width += len(columns)
    narrow = matrix.reshape(-1)[: rows * width].reshape(rows, width)  # in the same memory
    for tile in tiles if width < len(items) else ():
        narrow[tile] = matrix[tile, :width]
    return findings, narrow


def _conformed(pool: Pool, column: Column) -> tuple[str, np.ndarray]:
    """A note or "", and the (n,) values. A few rows may well be empty where training's could be."""
    name = pool.require(column.name)
    is_empty = f"Column {name!r} is empty in every row."
    if column.levels is None:
        numbers = read_numbers(pool, name)
        numbers.check_units(column)
        values = numbers.strict("train with the value under the option `missing`")
        return is_empty if len(pool) >= MANY and np.isnan(values).all() else "", values
    found = pool.categories(name)
    places, bins = _meanings(column.levels)
    codes = np.array([places.get(key, np.nan) for key in found.keys], dtype=float)
    if bins:
        values = spelling.numbers(pa.array(found.names), ".")[0]
        for code, low, high in bins:
            codes[(low < values) & (values <= high)] = code
    unseen = np.isnan(values := codes[found.codes])
    if found.keys == ("",) and (unseen.any() or len(pool) >= MANY):
        return is_empty, values
    if not unseen.any():
        return "", values
    example = found.names[found.codes[unseen.argmax()]]
    note = f"{unseen.sum():,} row(s) have a {name!r} that training didn't, or had in too few rows"
    return f"{note} to keep, such as {example!r}. It counts as a rare value.", values


@lru_cache(maxsize=MAX_WIDTH)
def _meanings(levels: tuple[str, ...]) -> tuple[dict[str, int], list[tuple[int, int, int]]]:
    """The code that each key stands for, and the code and ends of a built-in table's bins."""
    places = {spelling.key(level): code for code, level in enumerate(levels)}
    # pandas and R turn "NA" and "None" into empty cells.
    empty = [code for key, code in places.items() if key in {"na", "none", *spelling.NO_VALUE}]
    ends = (re.fullmatch(r"\((\d+), (\d+)\]", level) for level in levels)
    bins = [(code, int(end[1]), int(end[2])) for code, end in enumerate(ends) if end]
    return (dict.fromkeys(("", "na", "none"), min(empty)) if empty else {}) | places, bins


def read_column(
    pool: Pool, name: str, numeric: bool, categorical: bool
) -> tuple[Column, np.ndarray] | tuple[str, None]:
    """A column and its (n,) values, or the reason why it is no input."""
    if not categorical:
        if spelling.is_opaque(pool.cells[name].type) and not numeric:
            return "lists or binary data", None
        numbers = read_numbers(pool, name)
        values, others, is_missing = numbers.values, numbers.others, np.isnan(numbers.values)
        known = values[~is_missing] if is_missing.any() else values
        if numeric or (len(known) and _are_numbers(known, others)):
            found_numbers = numbers.column, numbers.strict(_REMEDY)
            return (
                found_numbers if numeric or not is_counter(name, known) else ("identifiers", None)
            )
        distinct = pc.unique(others)
        if len(distinct) and pc.mean(pc.match_substring_regex(distinct, DATE)).as_py() > 0.9:
            return "dates", None
        rows = len(others) + len(known)
        many = FEW if ID_NAME.search(name) else max(FEW, min(rows / 2, 100 + rows / 10))
        if len(distinct) + len(np.unique(known)) > many:
            return "identifiers or free text", None
    found = pool.categories(name)
    return ("empty", None) if found.keys == ("",) else (Column(name, found.names), found.codes)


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
    miswritten = np.isfinite(spelling.numbers_among(words[:100].to_pylist())).all()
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
