"""Reads unlabelled rows or pictures in the terms that a model was trained with."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairlab.data.pictures import decode_files
from fairlab.data.records import JOIN, Schema
from fairlab.data.user.frames import frame_of, pool_of, sparse_features
from fairlab.data.user.groups import groups_of
from fairlab.data.user.inputs import conform
from fairlab.data.user.picture_files import SUFFIXES, locate, pictures_at
from fairlab.data.user.pool import Pool, find_files, passed_over, read_all_rows
from fairlab.data.user.sheets import Layout, Notes
from fairlab.data.user.spelling import as_text, few, has_no_text, key
from fairlab.errors import InputError, suggest


@dataclass(frozen=True)
class NewRows:
    table: pd.DataFrame  # all the rows, as they were given
    is_scored: np.ndarray  # (rows,) false where one holds no data, or its cells may be misplaced
    inputs: np.ndarray  # of the n scored rows, as `Records` holds them
    group: np.ndarray  # (n,), all 0 unless it is needed
    notes: Notes


def read_new_rows(
    data: Any,
    schema: Schema,
    needs_group: bool,
    groups: Any = None,
    folder: str | Path | None = None,
    **options: Any,
) -> NewRows:
    """`data` is paths, or a table in memory. `groups` stands in for its columns of the group.

    The `options` are those of a `Layout`, which default to training's.
    """
    layout = Layout.of(**options, missing=schema.missing)
    layout = replace(layout, decimal=layout.decimal or schema.decimal)
    named, of_group = [column.name for column in schema.columns], schema.group_name.split(JOIN)
    expected = named + of_group * (needs_group and groups is None)
    if not (named or schema.framing):  # the model was fitted to a sparse matrix
        inputs = sparse_features(data)
        table = pd.DataFrame(index=range(inputs.shape[0]))
        group = _groups(None, groups, schema, needs_group, len(table))
        return NewRows(table, np.ones(len(table), bool), inputs, group, ())
    fillers: dict[str, np.ndarray] = {}
    if not _are_paths(data):
        table = data if isinstance(data, pd.DataFrame) else frame_of(data)
        if not hasattr(data, "columns"):
            table = frame_of(table, named)
        numbers = [column.name for column in schema.columns if column.levels is None]
        pool = pool_of(table, numbers, layout)
    elif schema.framing and (files := pictures_at(data)):
        if needs_group:
            raise InputError(
                f"This model decides by {schema.group_name!r} too. Give a table with that column "
                "and the pictures' names, and their place as the option `folder`."
            )
        table, everyone = pd.DataFrame({"file": list(map(str, files))}), np.ones(len(files), bool)
        pixels, group = decode_files(files, schema.framing), np.zeros(len(files), np.int64)
        return NewRows(table, everyone, pixels, group, passed_over(data, SUFFIXES))
    else:
        pool, fillers = read_all_rows(find_files(data), expected, layout)
        pool, table = pool.noting(*passed_over(data)), _as_frame(pool.cells)

    is_scored, notes = np.ones(len(pool), dtype=bool), pool.notes
    for reason, rows in fillers.items():
        is_scored &= ~rows
        notes += (f"No prediction for {rows.sum():,} row(s) {reason}.",) * bool(rows.any())
    if not is_scored.any():
        raise InputError(" ".join([f"{pool.files[0]} has no row to score.", *notes]))
    _check_columns(pool, expected)
    pool = pool.only(is_scored)
    group = _groups(pool, groups, schema, needs_group, len(pool))
    if schema.framing:
        column = schema.picture_column
        column = column if column and pool.has(column) else None
        files = locate(Path(folder or pool.files[0].parent).expanduser(), pool, column)
        return NewRows(table, is_scored, decode_files(files, schema.framing), group, notes)
    inputs, unseen = conform(pool, schema.columns)
    return NewRows(table, is_scored, inputs, group, notes + unseen)


def _are_paths(data: Any) -> bool:
    several = isinstance(data, list | tuple)
    return all(isinstance(part, str | PathLike) for part in (data if several else [data]))


def _groups(
    pool: Pool | None, given: Any, schema: Schema, is_needed: bool, rows: int
) -> np.ndarray:
    if not is_needed:
        return np.zeros(rows, dtype=np.int64)
    if given is not None:
        pool = pool_of(frame_of(given, schema.group_name.split(JOIN)))
    if pool is None or len(pool) != rows:
        raise InputError("This model decides by the group. Give sensitive_features for each row.")
    return groups_of(pool, schema)


def _check_columns(pool: Pool, needed: list[str]) -> None:
    if not (absent := [name for name in dict.fromkeys(needed) if not pool.has(name)]):
        return
    taken = set(map(key, needed))
    spare = [name for name in pool.cells.column_names if key(name) not in taken]
    said = [f"{pool.files[0]} has no column {absent[0]!r}."]
    if get_close_matches(absent[0].casefold(), [name.casefold() for name in spare]):
        said.append(suggest(absent[0], spare))
    said.append("The model needs that column, so add it under that name.")
    if absent[1:]:
        said.append(f"It also needs {few(absent[1:], repr)}.")
    raise InputError(" ".join(said))


def _as_frame(cells: pa.Table) -> pd.DataFrame:
    columns = [as_text(column) if has_no_text(column.type) else column for column in cells.columns]
    return pa.table(columns, cells.column_names).to_pandas(integer_object_nulls=True)
