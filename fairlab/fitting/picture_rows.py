"""Pictures on disk, with the few methods of a tensor by which batches are cut from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairlab.data.pixels import Pixels

_UPLOAD = 1024  # pictures that pass through the host's memory at a time


@dataclass(frozen=True)
class PictureRows:
    pixels: Pixels

    ndim = 4

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.pixels.shape)

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: Tensor | slice) -> Tensor:
        """(n, size, size, 3) uint8 on the host."""
        picked = self.pixels[rows if isinstance(rows, slice) else rows.numpy()]
        return torch.from_numpy(np.asarray(picked))

    def split(self, size: int) -> Iterator[Tensor]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def to(self, device: torch.device, **_: Any) -> Self | Tensor:
        """A CPU reads them where they are, and a GPU gets a copy of them all."""
        if device.type == "cpu":
            return self
        copy = torch.empty(self.shape, dtype=torch.uint8, device=device)
        for there, here in zip(copy.split(_UPLOAD), self.split(_UPLOAD), strict=True):
            there.copy_(here)
        return copy
