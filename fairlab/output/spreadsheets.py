"""CSV files in which a spreadsheet finds no formula to run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairlab.data.user.spelling import bare_numbers
from fairlab.speed.threads import in_threads
from fairlab.store.files import atomic

# After a sign, digits and separators alone are a number in some locale, and harmless.
_FORMULA = r"(?s)^[\s\pZ]*([=@]|[-+].*[^\d.,eE%\s+-]|[-+].*[^eE][-+])"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table, without its index, so that a spreadsheet runs none of it as a formula."""
    columns = list(in_threads(_inert, (column for _, column in table.items())))
    cells = pa.table(columns, _inert(table.columns.astype(str)).to_pylist())
    with atomic(path) as scratch:
        try:
            csv.write_csv(cells, scratch, csv.WriteOptions(quoting_style="none"))
        except pa.ArrowInvalid:  # some cell needs quotes, and Arrow then gives them to all text
            csv.write_csv(cells, scratch)


def _inert(cells: pd.Series | pd.Index) -> pa.Array:
    """The cells, with an apostrophe before any text that a spreadsheet would evaluate."""
    if cells.dtype.kind in "iufb":
        return pa.array(cells)
    text = pa.array(cells.astype("string"), pa.large_string())
    if (is_formula := formulas(text)) is None:
        return text
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def formulas(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray | None:
    """A mask of the cells that a spreadsheet would evaluate, or None if there are none."""
    if (numbers := bare_numbers(text)) is not None and np.isfinite(numbers).all():
        return None
    is_formula = pc.match_substring_regex(text, _FORMULA)
    return is_formula if pc.any(is_formula).as_py() else None
