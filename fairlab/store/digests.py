"""Hashes that tell whether data, a file or fairlab's code has changed."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fairlab.store.places import PACKAGE


def digest(*parts: Any) -> str:
    """A hash of contents: an array's values, a `Path`'s bytes, and the `repr` of anything else."""
    hasher = hashlib.sha256()
    for part in parts:
        is_mapped = hasattr(part, "mapped")  # such as `Pixels`, which are read row by row
        if is_mapped or isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            for block in part if is_mapped else [part]:
                hasher.update(np.ascontiguousarray(block).ravel().view(np.uint8).data)
        elif isinstance(part, Path):
            with part.open("rb") as file:
                hasher.update(hashlib.file_digest(file, "sha256").digest())
        else:
            hasher.update(repr(part).encode() + b"\0")
    return hasher.hexdigest()[:32]


def fingerprint(path: Path) -> tuple[object, ...]:
    """Changes whenever the file does, without reading it. No program can set the ctime back."""
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def code_digest(*names: str) -> str:
    """A hash of fairlab's source under the named files or folders, such as "defenses"."""
    paths = [PACKAGE / name for name in names]
    return digest(*(f for p in paths for f in (sorted(p.rglob("*.py")) if p.is_dir() else [p])))
