"""Arrays that are slow to derive, kept on disk for the next run.

Entries can hold users' pictures, so only their owner can read them, and none outlives its use.
"""

import logging
import math
import os
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from fairlab.errors import InputError
from fairlab.store.digests import digest
from fairlab.store.files import atomic
from fairlab.store.mapped import NumberedRows, Shape, mapped, write_rows
from fairlab.store.places import cache_folder

Arrays = dict[str, np.ndarray]

DEFAULT_GB = 10
UNUSED_DAYS = 30
_SUFFIX = ".fairlab"  # so that users' own files in the folder are never taken for entries

# For each cache, the bytes that this process may add before it has to look through it again.
_allowance: dict[Path, float] = defaultdict(float)


def cached(name: str, key: str, compute: Callable[[], Arrays], *, subject: object = None) -> Arrays:
    """The arrays stored under `key`, computed and stored first if they are absent or damaged.

    The key is a `digest` of everything that they depend on: data, settings and `code_digest`.
    `subject` says what they are a copy of, such as a folder and a picture size. A new entry
    replaces the earlier ones of its subject.
    """
    path = _entry(name, key, subject)
    if (arrays := _load(path, lambda file: dict(np.load(file, allow_pickle=False)))) is None:
        arrays = compute()
        size = sum(array.nbytes for array in arrays.values())
        _store(path, size, lambda file: np.savez(file, **arrays))  # type: ignore[arg-type]
    return arrays


def cached_on_disk(
    name: str, key: str, shape: Shape, rows: NumberedRows, *, subject: object = None
) -> np.ndarray:
    """As `cached`, for one uint8 array that is mapped, and never held in memory."""
    path, read = _entry(name, digest(key, "mapped"), subject), partial(mapped, shape=shape)
    if (array := _load(path, read)) is None:
        _store(path, math.prod(shape), lambda file: write_rows(file, path.parent, shape, rows))
        array = _load(path, read)  # only now, since Windows can't rename a file that is mapped
    return on_disk(shape, rows) if array is None else array


def on_disk(shape: Shape, rows: NumberedRows) -> np.ndarray:
    """A mapped uint8 array in a file without a name, which vanishes with it."""
    folder = Path(tempfile.gettempdir())
    with suppress(OSError):  # the cache's disk is better, since /tmp may itself be memory
        cache_folder().mkdir(parents=True, exist_ok=True)
        folder = cache_folder() if os.access(cache_folder(), os.W_OK) else folder
    with tempfile.TemporaryFile(dir=folder) as file:
        write_rows(file, folder, shape, rows)
        return mapped(file, shape)


def _entry(name: str, key: str, subject: object) -> Path:
    prefix = "" if subject is None else f"{digest(subject)}-"
    return cache_folder() / name / f"{prefix}{key}{_SUFFIX}"


def _load(path: Path, read: Callable[[IO[bytes]], Any]) -> Any:
    """What `read` makes of an entry, or None if that is absent or damaged."""
    with suppress(OSError):
        os.utime(path)  # the time of an entry is that of its last use
    damaged = OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile
    with suppress(*damaged), path.open("rb") as file:
        return read(file)


def _store(path: Path, size: int, write: Callable[[IO[bytes]], None]) -> None:
    """Write an entry in place of its subject's earlier ones, if there is room for it."""
    subject, has_subject, _ = path.name.partition("-")
    try:
        for superseded in path.parent.glob(f"{subject}-*") if has_subject else ():
            superseded.unlink(missing_ok=True)
        if _make_room(size):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic(path, private=True) as scratch, scratch.open("w+b") as file:
                write(file)
    except OSError as error:
        _say_once(f"The cache in {cache_folder()} can't be written ({error.strerror})")


def _make_room(size: int) -> bool:
    """Whether an entry fits, once those that were used longest ago have gone."""
    folder, limit = cache_folder(), _limit()
    taken = size + 4096  # with its headers and its last block
    if taken > limit:
        if limit:
            _say_once(f"The data is too large for a cache of FAIRLAB_CACHE_GB={limit / 1e9:g}")
        return False
    if taken > _allowance[folder]:
        margin = min(limit / 100, limit - taken)
        _trim(folder, limit - taken - margin)
        _allowance[folder] = taken + margin
    _allowance[folder] -= taken
    return True


def _trim(folder: Path, most_bytes: float) -> None:
    entries = {}
    for path in folder.glob(f"*/*{_SUFFIX}"):
        with suppress(OSError):  # another process may be trimming too
            entries[path] = path.stat()
    expired = time.time() - UNUSED_DAYS * 24 * 3600
    total = 0
    for path, status in sorted(entries.items(), key=lambda entry: -entry[1].st_mtime_ns):
        total += status.st_size
        if total > most_bytes or status.st_mtime < expired:
            path.unlink(missing_ok=True)


def _limit() -> float:
    text = os.environ.get("FAIRLAB_CACHE_GB") or str(DEFAULT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text) * 1e9
    raise InputError(f"FAIRLAB_CACHE_GB must be a number of gigabytes, not {text!r}.")


@cache
def _say_once(problem: str) -> None:
    logging.getLogger(__name__).warning("%s, so later runs will repeat this one's work.", problem)
