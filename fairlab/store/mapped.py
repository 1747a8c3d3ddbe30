"""An array of bytes that is written to a file row by row, and read through a memory map."""

import math
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from fairlab.errors import InputError

Shape = tuple[int, ...]
NumberedRows = Iterable[tuple[int, np.ndarray]]  # each row's number and values, in any order


def write_rows(file: IO[bytes], folder: Path, shape: Shape, rows: NumberedRows) -> None:
    """Plain writes report a full disk as an error, where writing to a map kills the process."""
    if (size := math.prod(shape)) > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The decoded pictures take {size / 1e9:.1f} GB, and the disk of {folder} has "
            f"{free / 1e9:.1f} GB free. Lower dataset.size, or set FAIRLAB_CACHE to another folder."
        )
    try:
        for row, values in rows:
            file.seek(row * values.nbytes)
            file.write(values.tobytes())
        file.flush()
        os.fsync(file.fileno())  # there is no checksum that would show a lost write
    except OSError as error:
        raise InputError(
            f"The decoded pictures can't be written ({error.strerror}). "
            "Set FAIRLAB_CACHE to a folder on another disk."
        ) from error


def mapped(file: IO[bytes], shape: Shape) -> np.ndarray:
    """Read-only, and valid after the file is closed. One that is too short raises ValueError."""
    return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))
