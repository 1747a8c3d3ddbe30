"""Self-contained pages and CSV files in which users' text stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairlab.data.reader.cells import bare_numbers
from fairlab.storage import atomic
from fairlab.threads import in_threads

# After a sign, digits and separators alone are a number in some locale, and harmless.
FORMULA = r"(?s)^[\s\pZ]*([=@]|[-+].*[^\d.,eE%\s+-]|[-+].*[^eE][-+])"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fairlab.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["png"] = lambda data: f"data:image/png;base64,{base64.b64encode(data).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Render a file of `templates/`, which extends `page.html`. `bytes | png` inlines an image."""
    write_text(path, _TEMPLATES.get_template(template).render(values))


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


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
    """With an apostrophe before text that a spreadsheet would evaluate. A number is left alone."""
    if cells.dtype.kind in "iufb":
        return pa.array(cells)
    text = pa.array(cells.astype("string"), pa.large_string())
    if (numbers := bare_numbers(text)) is not None and np.isfinite(numbers).all():
        return text
    runs = pc.match_substring_regex(text, FORMULA)
    if not pc.any(runs).as_py():
        return text
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
