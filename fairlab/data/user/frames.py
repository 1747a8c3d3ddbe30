"""Reads what Python callers hold, such as a DataFrame, in the same way as a user's files."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from fairlab.data.encoding import FEWEST_PEOPLE
from fairlab.data.records import Column
from fairlab.data.user.inputs import read_column, side_by_side
from fairlab.data.user.pool import Pool
from fairlab.data.user.sheets import Layout, Sheet
from fairlab.data.user.spelling import key
from fairlab.errors import InputError, Notice

_FRACTIONS = ("floating", "mixed-integer-float", "decimal")


def frame_of(X: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Any table, under the given `names` or else its own, which are made distinct."""
    frame = pd.DataFrame(
        X.to_pandas() if hasattr(X, "to_pandas") else X, copy=False
    ).infer_objects()
    if names is None:
        own = pd.Series(list(map(str, frame.columns)), dtype=object).str.strip()
        is_taken = own.map(key).duplicated() | (own == "")
        names = [f"{name}#{place}" if is_taken[place] else name for place, name in enumerate(own)]
    if len(names) != frame.shape[1]:
        raise InputError(f"There are {frame.shape[1]} columns, and the model takes {len(names)}.")
    return frame.set_axis(list(names), axis=1)


def pool_of(
    frame: pd.DataFrame, numbers: Collection[str] = (), layout: Layout | None = None
) -> Pool:
    """In the columns that are to be `numbers`, truth values are 0 and 1, and times count days."""
    wanted = set(map(key, numbers))
    columns = [_cells(column, key(name) in wanted) for name, column in frame.items()]
    sheet = Sheet.of_typed(pa.table(columns, list(map(str, frame.columns.tolist()))), usual_mark="")
    return Pool.of({Path("DataFrame"): sheet}, layout or Layout())


def read_inputs(frame: pd.DataFrame) -> tuple[tuple[Column, ...], np.ndarray]:
    """Every column, and their values (n, columns). Text is read as a file's would be."""
    numbers = {name for name, kind in frame.dtypes.items() if kind.kind in "biufmM"}
    categories = {name for name, kind in frame.dtypes.items() if kind == "category"}
    pool = pool_of(frame, numbers)

    def read(name: str) -> tuple[Column, np.ndarray]:
        try:
            found = read_column(pool, name, name in numbers, name in categories)
        except InputError as error:
            cause = str(error).partition(". ")[0]
            warnings.warn(f"{cause}. So that column is read as categories.", Notice, stacklevel=2)
            return _common_texts(pool, name)
        return _common_texts(pool, name) if found[1] is None else found

    columns, inputs = side_by_side(read, list(frame.columns), len(frame))
    return tuple(columns), inputs


def sparse_features(X: Any) -> sparse.csr_matrix:
    """A sparse matrix is taken as it is, with 0 for a missing value."""
    matrix = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    if np.isinf(matrix.data).any():
        raise InputError("X has infinite values. Replace them.")
    np.nan_to_num(matrix.data, copy=False)
    return matrix


def _common_texts(pool: Pool, name: str) -> tuple[Column, np.ndarray]:
    """A column that a file's reader would leave out, with NaN for the texts that few rows share."""
    found = pool.categories(name)
    is_common = np.bincount(found.codes) >= FEWEST_PEOPLE
    levels = tuple(text for text, common in zip(found.names, is_common, strict=True) if common)
    return Column(name, levels), np.where(is_common, is_common.cumsum() - 1, np.nan)[found.codes]


def _cells(column: pd.Series, is_number: bool) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _cells(column.cat.categories.to_series(), is_number)
        return levels.take(pa.array(column.cat.codes, mask=column.isna().to_numpy()))
    holds = pd.api.types.infer_dtype(column.values) if column.dtype.kind == "O" else ""
    if holds in _FRACTIONS:
        column = column.astype("Float64")
    elif holds not in ("", "string"):  # which may be anything, even bytes that are no text
        column = column.astype(object).map(str, na_action="ignore")
    if is_number and column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if is_number and column.dtype.kind in "bm":
        column = (
            column.astype("Float64") if column.dtype.kind == "b" else column / pd.Timedelta("1D")
        )
    if column.dtype.kind in "iuf":
        return pa.array(column.values, from_pandas=True)
    text = column if holds == "string" else column.astype("string")
    return pa.array(text.values, from_pandas=True).cast(pa.string())
