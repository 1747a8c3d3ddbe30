"""A user's rows, pooled from one file or several, with columns found by name."""

import glob
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.user import spelling
from fairlab.data.user.formats import PARQUET, WORKBOOKS, read_sheet
from fairlab.data.user.sheets import Layout, Marks, Notes, Sheet, listed
from fairlab.data.user.spelling import Categories, as_text, key
from fairlab.errors import InputError, suggest

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".data", *PARQUET, *WORKBOOKS)  # in a folder


def find_files(paths: Paths) -> list[Path]:
    """The files that some paths, folders or patterns stand for, each once."""
    found: dict[Path, Path] = {}
    for name in listed(paths):
        path = Path(name).expanduser()
        if path.is_dir():
            matches = [p for p in path.glob("[!.~]*") if p.name.lower().endswith(SUFFIXES)]
        else:
            pattern = glob.escape(str(path)) if path.exists() else str(path)
            matches = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"No table was found at {path.absolute()}. Check the path.")
        found |= {match.resolve(): match for match in sorted(matches)}
    if not found:
        raise InputError("No file was named. Give the path of a table.")
    return list(found.values())


def passed_over(paths: Paths, pictures: tuple[str, ...] = ()) -> Notes:
    """A note on what folders hold besides tables, or at any depth besides the given `pictures`."""
    folders = (Path(name).expanduser() for name in listed(paths))
    inside = (p for folder in folders for p in folder.glob("**/[!.]*" if pictures else "[!.~]*"))
    others = (path for path in inside if not path.name.lower().endswith(pictures or SUFFIXES))
    names = sorted(path.name for path in others if path.is_file() or not pictures)
    fate, kind = ("are not read", "picture") if pictures else ("are read only if named", "table")
    note = f"{len(names):,} file(s) {fate}, since their ending is that of no {kind}"
    return (f"{note}: {spelling.few(names)}.",) if names else ()


@dataclass(frozen=True)
class Pool:
    cells: pa.Table  # as the files have them
    file: np.ndarray  # (n,) index into `files`, ascending
    place: np.ndarray  # (n,) position among the rows of that file
    files: tuple[Path, ...]
    marks: tuple[Marks, ...]  # each file's decimal marks
    missing: frozenset[str]
    notes: Notes
    lacking: dict[str, Path]  # for a column that not all files have, one that doesn't

    @classmethod
    def read(cls, files: Sequence[Path], expected: Collection[str], layout: Layout) -> "Pool":
        """The rows that hold data."""
        pool, fillers = read_all_rows(files, expected, layout)
        left = np.ones(len(pool), dtype=bool)
        for reason, rows in fillers.items():
            pool, left = pool.without(rows[left], reason), left & ~rows
        return pool

    @classmethod
    def of(cls, sheets: dict[Path, Sheet], layout: Layout) -> Self:
        cells, lacking = _stack(sheets)
        sizes = [len(sheet.cells) for sheet in sheets.values()]
        return cls(
            cells,
            file=np.repeat(np.arange(len(sheets)), sizes),
            place=np.concatenate([np.arange(size) for size in sizes]),
            files=tuple(sheets),
            marks=tuple(_marks(sheet, layout) for sheet in sheets.values()),
            missing=frozenset(map(key, layout.missing)),
            notes=tuple(f"{path.name}: {note}" for path, s in sheets.items() for note in s.notes),
            lacking=lacking,
        )

    def __len__(self) -> int:
        return len(self.file)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {key(name): name for name in self.cells.column_names}

    def has(self, name: str) -> bool:
        return key(name) in self._names

    def find(self, name: str) -> str:
        """A column's name as the file spells it."""
        if found := self._names.get(key(name)):
            return found
        hint = suggest(name, self.cells.column_names)
        raise InputError(f"{self.files[0]} has no column {name!r}. {hint}")

    def require(self, name: str) -> str:
        """As `find`, for a column that every file must have."""
        if (found := self.find(name)) in self.lacking:
            raise InputError(
                f"{self.lacking[found]} lacks the column {found!r}, which another file has. Add it "
                "there. An input can also be left out of training with the option `ignore`."
            )
        return found

    def only(self, rows: np.ndarray) -> Self:
        """The rows of a mask."""
        if rows.all():
            return self
        return replace(
            self, cells=self.cells.filter(rows), file=self.file[rows], place=self.place[rows]
        )

    def without(self, rows: np.ndarray, reason: str) -> Self:
        """Drop the rows of a mask, and say so."""
        if not rows.any():
            return self
        if rows.all():
            raise InputError(f"No row of {self.files[0]} is left after dropping those {reason}.")
        return self.only(~rows).noting(f"Dropped {rows.sum():,} row(s) {reason}.")

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)

    def categories(self, name: str, missing: Collection[str] = spelling.NO_VALUE) -> Categories:
        return Categories.of(self.cells[self.find(name)], self.missing.union(missing))


def read_all_rows(
    files: Sequence[Path], expected: Collection[str], layout: Layout
) -> tuple[Pool, dict[str, np.ndarray]]:
    """And masks of the rows that hold no data, by reason. Pasted files leave their headers."""
    if len(files) > 1:  # one file's numbers may be codes in the next, and must match them
        layout = replace(layout, as_text=None)
    sheets = {path: read_sheet(path, expected, layout) for path in files}
    pool = Pool.of(sheets, layout)
    ragged = np.concatenate([np.isin(np.arange(len(s.cells)), s.ragged) for s in sheets.values()])
    reason = next((f"{s.ragged_reason} in {p.name}" for p, s in sheets.items() if s.ragged), "")
    empty = header = ~ragged
    for name, column in zip(pool.cells.column_names, pool.cells.columns, strict=True):
        empty = _equal(column, empty, "")
        header = header if name in pool.lacking else _equal(column, header, name)
    return pool, {
        reason: ragged,
        "that are empty": empty,
        "that repeat the header": header & ~empty,
    }


def _marks(sheet: Sheet, layout: Layout) -> Marks:
    """Where neither the user nor the first rows have settled the mark, any text may prove it."""
    text = (cells for cells in sheet.cells.columns if pa.types.is_string(cells.type))
    mark = layout.decimal or sheet.marks.settled or spelling.proven_mark(spelling.sample(*text))
    return replace(sheet.marks, settled=mark, is_named=bool(layout.decimal))


def _stack(sheets: dict[Path, Sheet]) -> tuple[pa.Table, dict[str, Path]]:
    """One table, and for each column that some file lacks, that file.

    A column keeps its first name, and becomes text if its type differs by file.
    """
    names: dict[str, str] = {}
    tables = {path: _tidy(path, sheet.cells, names) for path, sheet in sheets.items()}
    for name in names.values():
        having = [table for table in tables.values() if name in table]
        if len({table[name].type for table in having}) > 1:
            for table in having:
                table[name] = as_text(table[name]).cast(pa.string())
    lacking = {name: p for p, table in tables.items() for name in names.values() - table.keys()}
    return pa.concat_tables(map(pa.table, tables.values()), promote_options="default"), lacking


def _tidy(path: Path, table: pa.Table, names: dict[str, str]) -> dict[str, pa.ChunkedArray]:
    """The columns but for blank ones and exact repeats. `names` gathers each key's first name."""
    if not len(table):
        raise InputError(f"{path} has no rows of data.")
    columns: dict[str, pa.ChunkedArray] = {}
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name.strip() or pc.any(pc.not_equal(as_text(column), "")).as_py():
            name = name.strip() or f"Unnamed: {place}"
            first = columns.setdefault(names.setdefault(key(name), name), column)
            if first is not column and not first.equals(column):
                raise InputError(f"{path} has two different columns named {name!r}. Rename one.")
    return columns


def _equal(column: pa.ChunkedArray, rows: np.ndarray, text: str) -> np.ndarray:
    """The rows of a mask whose cell is `text`."""
    if not rows.any():
        return rows
    cells, found = column if rows.all() else column.filter(rows), rows.copy()
    if spelling.is_opaque(column.type) or pa.types.is_primitive(column.type):
        found[rows] = cells.is_null().to_numpy() & (not text)
    else:
        found[rows] = pc.equal(as_text(cells), text).to_numpy(zero_copy_only=False)
    return found
