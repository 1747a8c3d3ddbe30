"""Reads one delimited, Parquet or Excel file into named columns of untouched cells."""

import csv
from collections.abc import Collection
from functools import partial
from pathlib import Path

import pyarrow as pa

from fairlab.data.user.delimited import read_delimited
from fairlab.data.user.sheets import Layout, Sheet, check_size, within_limit
from fairlab.data.user.spelling import key
from fairlab.data.user.workbooks import read_workbook
from fairlab.errors import InputError

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(path: Path, expected: Collection[str], layout: Layout) -> Sheet:
    """The `expected` column names tell the header from a title, and a delimiter from a comma."""
    try:
        check_size(size := path.stat().st_size)
        if not size:
            raise ValueError("it is empty")
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path)
        read = read_workbook if path.suffix.lower() in WORKBOOKS else read_delimited
        sheet = read(path, set(map(key, expected)), layout)
        check_size(cells=sheet.cells.num_rows * sheet.cells.num_columns)
        return sheet
    except (OSError, ValueError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path} can't be read: {str(error).rstrip('.')}.") from error


def _read_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False) as file:
        check_size(cells=file.metadata.num_rows * len(file.schema_arrow))
        # A long text that a file stores once for many rows shows its size only when unpacked.
        batches = within_limit(partial(file.iter_batches, 8192))
        return Sheet.of_typed(pa.Table.from_batches(batches, file.schema_arrow))
