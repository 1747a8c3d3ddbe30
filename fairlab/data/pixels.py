"""Pictures that stay on disk while the pipeline splits, attacks and filters their rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


@dataclass(frozen=True, eq=False)
class Pixels(NDArrayOperatorsMixin):
    """Stands in for an (n, size, size, 3) uint8 array, which `np.asarray` makes of it.

    Picking rows copies only their numbers. The system reads a picture when it is looked at, and
    is free to forget it again.
    """

    mapped: np.ndarray  # all the pictures of one file
    rows: np.ndarray  # (n,) index into `mapped`

    ndim = 4
    dtype = np.dtype(np.uint8)

    @classmethod
    def of(cls, mapped: np.ndarray) -> Self:
        return cls(mapped, np.arange(len(mapped)))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.mapped.shape[1:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    nbytes = size

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.mapped[row] for row in self.rows)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple):  # which reaches into the pictures
            return np.asarray(self)[rows]
        picked = self.rows[rows]
        return type(self)(self.mapped, picked) if picked.ndim else self.mapped[picked]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.mapped[self.rows], dtype)

    # An adversary that changes pictures may use an array's operators and methods.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if any(isinstance(out, Pixels) for out in options.get("out", ())):
            raise ValueError("These pictures are read-only. Change a copy of them.")
        arrays = (np.asarray(each) if isinstance(each, Pixels) else each for each in operands)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def concatenate(parts: Sequence[Any]) -> Any:
    """`np.concatenate`, which leaves the pictures of one file where they are."""
    if all(isinstance(part, Pixels) and part.mapped is parts[0].mapped for part in parts):
        return Pixels(parts[0].mapped, np.concatenate([part.rows for part in parts]))
    return np.concatenate(parts)
