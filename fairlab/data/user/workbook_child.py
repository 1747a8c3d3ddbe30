"""The program that loads a workbook in a process of its own. It imports little, to start quickly.

Its arguments are the path, and perhaps a sheet's name. It prints a pickled dictionary of each
sheet's rows, which are empty for the sheets that were not asked for.
"""

import pickle
import sys
from typing import Any

from python_calamine import CalamineWorkbook


def grids(path: str, *wanted: str) -> dict[str, list[list[Any]]]:
    merges = not path.lower().endswith(".ods")  # the library can't list them there
    with CalamineWorkbook.from_path(path) as book:
        return {
            title: _grid(book.get_sheet_by_name(title, load_merged_cells=merges), merges)
            if title in wanted or not wanted
            else []
            for title in book.sheet_names
        }


def _grid(sheet: Any, merges: bool) -> list[list[Any]]:
    """A sheet's cells, where a merged one fills all its rows."""
    rows = sheet.to_python()
    for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
        if rows and top >= sheet.start[0] and 0 <= (place := left - sheet.start[1]) < len(rows[0]):
            merged = rows[top - sheet.start[0] : bottom - sheet.start[0] + 1]
            for row in merged:
                row[place] = merged[0][place]
    return rows


if __name__ == "__main__":
    pickle.dump(grids(*sys.argv[1:]), sys.stdout.buffer)
