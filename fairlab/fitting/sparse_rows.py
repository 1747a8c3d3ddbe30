"""The encoded rows of a table with wide categories, which are written out only a few at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import linear
from torch.utils._pytree import tree_map_only

from fairlab.data.encoding import Centred
from fairlab.data.pixels import Pixels
from fairlab.fitting.picture_rows import PictureRows
from fairlab.fitting.products import Compressed


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Stands in for the float32 tensor `matrix - centre`, of shape (n, width).

    Picking rows gives an ordinary tensor. A linear layer and the linear solver take the rows as
    they are, and any other torch function is given all of them as a tensor.
    """

    matrix: csr_array  # on the host, whatever the device
    centre: Tensor  # (width,), on the device

    ndim = 2
    dtype = torch.float32

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.matrix.shape)

    @property
    def device(self) -> torch.device:
        return self.centre.device

    @property
    def is_cuda(self) -> bool:
        return self.centre.is_cuda

    @property
    def nbytes(self) -> int:
        return self.matrix.data.nbytes + self.matrix.indices.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Tensor | slice) -> Tensor | Self:
        """Some rows as a tensor. With `[:]` all of them stay as they are."""
        if isinstance(rows, Tensor):
            return self._dense(rows.cpu().numpy())
        return self if rows == slice(None) else self._dense(rows)

    def split(self, size: int) -> Iterator[Tensor]:
        return (self._dense(slice(start, start + size)) for start in range(0, len(self) or 1, size))

    def to(self, device: torch.device, **options: Any) -> Self:
        return replace(self, centre=self.centre.to(device, **options))

    def __matmul__(self, other: Tensor) -> Tensor:
        return Compressed.of(self.matrix, self.device) @ other - self.centre @ other

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is linear and len(arguments) == 3:
            rows, weight, bias = arguments
            return rows @ weight.T + (0 if bias is None else bias)
        whole = tree_map_only(cls, lambda rows: rows._dense(slice(None)), (arguments, options))
        return function(*whole[0], **whole[1] or {})

    def _dense(self, rows: np.ndarray | slice) -> Tensor:
        return torch.as_tensor(self.matrix[rows].toarray(), device=self.device).sub_(self.centre)


def on_host(features: Tensor | SparseRows) -> Any:
    """A NumPy array, or what stands in for one."""
    if isinstance(features, SparseRows):
        return Centred(features.matrix, features.centre.cpu().numpy())
    features = features.detach().cpu()
    return (features.float() if features.dtype == torch.bfloat16 else features).numpy()


def as_tensor(features: Any) -> Any:
    """The inverse of `on_host`, which also takes pictures on disk."""
    if isinstance(features, Centred):
        return SparseRows(features.matrix, torch.from_numpy(features.centre))
    return PictureRows(features) if isinstance(features, Pixels) else torch.as_tensor(features)
