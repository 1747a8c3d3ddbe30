"""Finds the pictures in a folder, and the one that each row of a table names."""

from collections import defaultdict
from pathlib import Path

import pyarrow.compute as pc

from fairlab.data.user.pool import Paths, Pool
from fairlab.data.user.sheets import listed
from fairlab.data.user.spelling import as_text
from fairlab.errors import InputError

SUFFIXES: tuple[str, ...] = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif")
SUFFIXES += (".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm")


def pictures_at(paths: Paths) -> list[Path]:
    """The pictures at some paths, or none if a path is neither a picture nor a folder."""
    places = [Path(name).expanduser() for name in listed(paths)]
    if not all(path.is_dir() or path.suffix.lower() in SUFFIXES for path in places):
        return []
    return [file for path in places for file in (_pictures_in(path) if path.is_dir() else [path])]


def locate(folder: Path, pool: Pool, column: str | None) -> list[Path]:
    """A cell holds a path from `folder`, or the name or stem of a picture anywhere below it."""
    index = defaultdict(list)
    for path in _pictures_in(folder):
        index[path.name].append(path)
        index[path.stem].append(path)
    files: list[Path] = []
    absent = []
    for name in as_text(pool.cells[pool.find(column or _file_column(pool))]).to_pylist():
        cell = Path(name.replace("\\", "/"))
        namesakes = (path for path in index[cell.name] if _may_mean(cell, path, folder))
        matches = [folder / cell] if (folder / cell).is_file() else list(namesakes)
        if len(matches) > 1:
            raise InputError(
                f"{name!r} could be {matches[0]} or {matches[1]}. List paths from {folder}."
            )
        files += matches
        absent += [] if matches else [name]
    if absent:
        raise InputError(
            f"{len(absent):,} picture(s) of {pool.files[0]} are not in {folder}, such as "
            f"{absent[0]!r}. Check the option `folder`, or remove their rows."
        )
    return files


def _pictures_in(folder: Path) -> list[Path]:
    """The pictures at any depth of a folder, in order."""
    found = [path for path in folder.glob("**/[!.]*") if path.suffix.lower() in SUFFIXES]
    if not found:
        raise InputError(f"No pictures were found in {folder.absolute()}. Check the path.")
    return sorted(found)


def _may_mean(cell: Path, namesake: Path, folder: Path) -> bool:
    """Whether the folders that a cell names agree with the picture's, as far as both go."""
    if (folder / cell.parent).is_dir() and cell.parent.parts and not cell.is_absolute():
        return namesake.parent == folder / cell.parent
    pairs = zip(cell.parts[-2::-1], namesake.relative_to(folder).parts[-2::-1], strict=False)
    return all(named == found for named, found in pairs)


def _file_column(pool: Pool) -> str:
    pattern = rf"(?i)\.({'|'.join(suffix[1:] for suffix in SUFFIXES)})$"
    for name in pool.cells.column_names:
        if pc.any(pc.match_substring_regex(as_text(pool.cells[name][:100]), pattern)).as_py():
            return name
    if pool.has("file"):
        return "file"
    raise InputError(f"Which column of {pool.files[0]} names the pictures? Call it 'file'.")
