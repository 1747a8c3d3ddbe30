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

from fairlab.data.encoding import Encoder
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
    """A NumPy array, or a sparse one that lacks the centring, which a bias makes up for."""
    return features.matrix if isinstance(features, SparseRows) else features.detach().cpu().numpy()


def encoded(encoder: Encoder | None, inputs: np.ndarray, group: np.ndarray) -> Any:
    """The features (n, width) of any number of rows, as a tensor or a stand-in for one.

    Without an encoder, as for pictures, they are the inputs themselves.
    """
    if encoder is None:
        return PictureRows(inputs) if isinstance(inputs, Pixels) else torch.as_tensor(inputs)
    if encoder.is_raw:
        known = encoder.known(inputs)
        return torch.from_numpy(np.column_stack([known, group]) if encoder.with_group else known)
    if not encoder.is_wide:
        return torch.from_numpy(encoder(inputs, group))
    return SparseRows(encoder.sparse(inputs, group), torch.from_numpy(encoder.centre))
