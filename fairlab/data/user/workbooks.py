"""Reads the sheet of an Excel or OpenDocument workbook that holds the table."""

import pickle
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, TimeoutExpired
from typing import Any

import pyarrow as pa

from fairlab.data.user import sheets
from fairlab.data.user.sheets import HEAD, Layout, Marks, Sheet
from fairlab.data.user.spelling import key
from fairlab.errors import suggest

# Loading may take this many bytes of memory, and this many more for each byte of the unpacked file.
MEMORY, MEMORY_A_BYTE = 2**28, 20
_CHILD = Path(__file__).with_name("workbook_child.py")


def read_workbook(path: Path, expected: set[str], layout: Layout) -> Sheet:
    grids = _load(path, layout.sheet)
    if layout.sheet is not None and layout.sheet not in grids:
        raise ValueError(f"it has no sheet {layout.sheet!r}. {suggest(layout.sheet, grids)}")
    heads = {title: [list(map(_shown, row)) for row in grids[title][:HEAD]] for title in grids}
    fits = {title: max(sheets.count_named(heads[title], expected), default=-1) for title in heads}
    best = [title for title in grids if fits[title] == max(fits.values())]
    if len(best) > 1 and grids[best[0]]:
        raise ValueError(f"the sheets {best} all fit; name one with the option `sheet`")
    start, names, notes = sheets.find_header(heads[best[0]], expected, layout)
    columns = [column[start:] for column in zip(*grids[best[0]], strict=True)]
    stored = {
        key(name): "."
        for name, column in zip(names, columns, strict=True)
        if any(isinstance(cell, float) and cell % 1 for cell in column)
    }
    cells = pa.table([pa.array(map(_shown, column), pa.string()) for column in columns], names)
    return Sheet(cells, Marks(by_column=stored), notes)


def _shown(cell: object) -> str:
    """A cell as its owner sees it: 3 is not 3.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _load(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """The library sets memory aside for every cell up to the farthest, so it runs under watch."""
    import psutil

    size = path.stat().st_size
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        sheets.check_size(size := sum(member.file_size for member in archive.infolist()))
    most = MEMORY + MEMORY_A_BYTE * size
    command = [sys.executable, "-P", _CHILD, path, *sheets.listed(sheet)]
    with psutil.Popen(command, stdout=PIPE, stderr=PIPE) as child:
        while child.returncode is None:
            with suppress(TimeoutExpired):
                output, errors = child.communicate(timeout=0.02)
            # On Windows, the Python of a virtual environment starts another to do its work.
            with suppress(psutil.NoSuchProcess):
                for process in (*child.children(), child):
                    if process.memory_info().rss > most:
                        process.kill()
    if child.returncode == 1:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2].split(": ", 1)[-1]
        raise ValueError(f"it is not an intact workbook, or has a far stray cell ({cause})")
    if child.returncode:
        raise ValueError(
            f"it needs more than {most / 1e9:.1f} GB of memory, as when a stray cell lies far from "
            "the table; delete such cells, or save the table as CSV"
        )
    return pickle.loads(output)
