"""Reads unlabelled rows or pictures in the terms that a model was trained with."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fairlab.data import pictures
from fairlab.data.records import JOIN, Schema
from fairlab.data.user.groups import groups_of
from fairlab.data.user.inputs import conform
from fairlab.data.user.picture_names import locate
from fairlab.data.user.pool import Paths, Pool, find_files, passed_over
from fairlab.data.user.sheets import Layout, Notes, Sheet, listed
from fairlab.data.user.spelling import as_text, few, has_no_text, key
from fairlab.errors import InputError, suggest

_FRACTIONS = ("floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True)
class NewRows:
    table: pd.DataFrame  # all the rows, as they were given
    is_scored: np.ndarray  # (rows,) false where one holds no data, or its cells may be misplaced
    inputs: np.ndarray  # of the n scored rows, as `Records` holds them
    group: np.ndarray  # (n,), all 0 unless it is needed
    notes: Notes


def read_new_rows(
    data: pd.DataFrame | Paths,
    schema: Schema,
    needs_group: bool,
    layout: Layout,
    folder: str | Path | None,
) -> NewRows:
    expected = [column.name for column in schema.columns]
    expected += schema.group_name.split(JOIN) * needs_group
    if isinstance(data, pd.DataFrame):
        table, pool = data, Pool.of({Path("DataFrame"): _as_sheet(data)}, layout)
        fillers = {}
    elif schema.framing and (files := _pictures(data)):
        if needs_group:
            raise InputError(
                f"This model decides by {schema.group_name!r} too. Give a table with that column "
                "and the pictures' names, and their place as the option `folder`."
            )
        table, everyone = pd.DataFrame({"file": list(map(str, files))}), np.ones(len(files), bool)
        pixels, group = pictures.decode_files(files, schema.framing), np.zeros(len(files), np.int64)
        others = [name for path in listed(data) for name in pictures.passed_over(Path(path))]
        return NewRows(table, everyone, pixels, group, _not_scored(others, "known picture format"))
    else:
        pool = Pool.read(find_files(data), expected, layout)
        pool = replace(pool, notes=pool.notes + _not_scored(passed_over(data), "table"))
        table, fillers = _as_frame(pool.cells), pool.fillers()

    is_scored, notes = np.ones(len(pool), dtype=bool), pool.notes
    for reason, rows in fillers.items():
        is_scored &= ~rows
        notes += (f"No prediction for {rows.sum():,} row(s) {reason}.",) * bool(rows.any())
    if not is_scored.any():
        raise InputError(" ".join([f"{pool.files[0]} has no row to score.", *notes]))
    _check_columns(pool, expected)
    pool = pool.only(is_scored)
    group = groups_of(pool, schema) if needs_group else np.zeros(len(pool), dtype=np.int64)
    if schema.framing:
        named = schema.picture_column
        column = named if named and pool.has(named) else None
        files = locate(Path(folder or pool.files[0].parent).expanduser(), pool, column)
        return NewRows(table, is_scored, pictures.decode_files(files, schema.framing), group, notes)
    inputs, unseen = conform(pool, schema.columns)
    return NewRows(table, is_scored, inputs, group, notes + unseen)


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


def _not_scored(files: list[str], kind: str) -> Notes:
    endings = ", ".join(sorted({Path(name).suffix or "none" for name in files}))
    note = f"Not scored: {len(files):,} file(s) whose ending ({endings}) is that of no {kind}"
    return (f"{note}: {few(files)}.",) if files else ()


def _as_sheet(frame: pd.DataFrame) -> Sheet:
    def cells(column: pd.Series) -> pa.Array:
        if column.dtype == object:  # which may hold anything, even bytes that are no text
            is_number = pd.api.types.infer_dtype(column) in _FRACTIONS
            column = column.astype("Float64") if is_number else column.map(str, na_action="ignore")
        return pa.array(column if column.dtype.kind in "iuf" else column.astype("string"))

    columns = [cells(column) for _, column in frame.items()]
    return Sheet.of_typed(pa.table(columns, list(map(str, frame.columns))), decimal="")


def _as_frame(cells: pa.Table) -> pd.DataFrame:
    columns = [as_text(column) if has_no_text(column.type) else column for column in cells.columns]
    return pa.table(columns, cells.column_names).to_pandas(integer_object_nulls=True)


def _pictures(paths: Paths) -> list[Path]:
    """The pictures at some paths, or none if a path is neither a picture nor a folder."""
    places = [Path(name).expanduser() for name in listed(paths)]
    if not all(path.is_dir() or path.suffix.lower() in pictures.SUFFIXES for path in places):
        return []
    return [f for p in places for f in (pictures.find_pictures(p) if p.is_dir() else [p])]
