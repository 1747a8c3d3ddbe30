"""Reads a caller's X as numbers and categories, the same way in `fit` and in `predict`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab.data.encoding import FEWEST_PEOPLE
from fairlab.data.records import Column
from fairlab.errors import InputError

_MOST_DENSE_CELLS = 20_000_000  # a larger sparse matrix stays sparse


@dataclass(frozen=True)
class Columns:
    """For each column, its levels, or None if it is a number. Rare levels count as unknown."""

    levels: tuple[pd.Index | None, ...]
    stays_sparse: bool = False

    @classmethod
    def fit(cls, X: Any) -> Self:
        if sparse.issparse(X):
            return cls((None,) * X.shape[1], X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS)
        return cls(tuple(_levels(values) for _, values in _frame(X).items()))

    @property
    def schema(self) -> tuple[Column, ...]:
        return tuple(
            Column(str(index), None if levels is None else tuple(map(str, levels)))
            for index, levels in enumerate(self.levels)
        )

    def __call__(self, X: Any) -> Any:
        """The inputs (n, columns) in float64, as `Records` holds them."""
        if self.stays_sparse:
            return sparse.csr_matrix(X, dtype=np.float64)
        table = _frame(X.toarray() if sparse.issparse(X) else X)
        inputs = np.empty(table.shape)
        for index, (levels, (_, values)) in enumerate(zip(self.levels, table.items(), strict=True)):
            inputs[:, index] = _numbers(values) if levels is None else _codes(values, levels)
        return inputs


def _frame(X: Any) -> pd.DataFrame:
    """Polars and Arrow tables keep their columns' types."""
    return pd.DataFrame(X.to_pandas() if hasattr(X, "to_pandas") else X).infer_objects()


def _levels(values: pd.Series) -> pd.Index | None:
    if values.dtype.kind in "biufmM":
        return None
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    common = pd.Index(np.asarray(distinct, dtype=object), dtype=object)
    return common[np.bincount(codes) >= FEWEST_PEOPLE]


def _codes(values: pd.Series, levels: pd.Index) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    places = levels.get_indexer(np.asarray(distinct, dtype=object))
    if len(distinct) > 1 and len(levels) > 1 and values.dtype.kind in "biuf" and places.max() < 0:
        raise InputError(f"Column {values.name} of X has numbers, and had text in fit. Convert it.")
    missing = levels.isna().argmax() if levels.hasnans else -1
    places = np.append(places, missing)[codes]
    return np.where(places < 0, np.nan, places)


def _numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1)
    try:
        numbers = values.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise InputError(
            f"Column {values.name} of X has text, and had numbers in fit. Convert it."
        ) from error
    if np.isinf(numbers).any():
        raise InputError(f"Column {values.name} of X has infinite values. Replace them with NaN.")
    return numbers
