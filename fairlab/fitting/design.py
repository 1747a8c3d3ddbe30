"""The coordinates that the linear solver works in, where no column is correlated with another."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fairlab.fitting.products import Product, Sparse
from fairlab.fitting.solver import whitener
from fairlab.fitting.sparse_rows import SparseRows

# The least variance, among standardised columns, of a direction that float32 can still follow.
# Sparse rows are whitened anew in every product, which adds rounding to each.
_LEAST_DENSE, _LEAST_SPARSE = 1e-9, 1e-7
_ROUNDING = 1e-10  # a column with less variance, as a share of its squared mean, is constant
_BLOCK = 1024  # rows that are held in float64 at a time


@dataclass(frozen=True)
class Design:
    """The inputs, whitened, beside a constant."""

    matrix: Tensor | Product  # (n, d): ones, columns of unit variance, and zeros as padding
    to_model: Tensor  # (d, d): maps these coordinates to the model's weights and bias

    @classmethod
    def of(cls, inputs: Tensor | SparseRows) -> Self:
        return cls._of_sparse(inputs) if isinstance(inputs, SparseRows) else cls._of_dense(inputs)

    @classmethod
    def _of_dense(cls, inputs: Tensor) -> Self:
        mean = inputs.mean(0)
        centred = inputs - mean
        # In float32, the moments can't tell nearly collinear columns from collinear ones.
        blocks = map(Tensor.double, centred.split(_BLOCK))
        squares = reduce(torch.add, (block.T @ block for block in blocks))
        whiten = _whitener(squares / len(inputs), mean, _LEAST_DENSE)
        to_model = _to_model(whiten, mean)
        matrix = centred @ to_model[:-1]
        matrix[:, 0] = 1
        return cls(matrix, to_model)

    @classmethod
    def _of_sparse(cls, inputs: SparseRows) -> Self:
        precise = inputs.matrix.astype(np.float64)
        mean, squares = precise.sum(0) / len(inputs), (precise.T @ precise).toarray() / len(inputs)
        moments, offset = torch.from_numpy(squares - np.outer(mean, mean)), torch.from_numpy(mean)
        whiten = _whitener(moments, offset, _LEAST_SPARSE).to(inputs.device)
        offset = offset.to(inputs.centre)
        ones = sparse.csr_array(np.ones((len(inputs), 1), dtype=np.float32))
        stored = Sparse.of(sparse.hstack([inputs.matrix, ones], "csr"), inputs.device)
        matrix = Product(stored, _to_model(whiten, offset))
        return cls(matrix, _to_model(whiten, offset - inputs.centre))


def _whitener(moments: Tensor, mean: Tensor, least: float) -> Tensor:
    """Constant columns are left out."""
    varies = moments.diagonal() > _ROUNDING * mean**2
    return whitener(moments * varies * varies[:, None], least)


def _to_model(whiten: Tensor, mean: Tensor) -> Tensor:
    """The (width + 1, width + 1) map for inputs of that `mean`, given their whitener."""
    width, rank = whiten.shape
    to_model = whiten.new_zeros(width + 1, width + 1)
    to_model[:width, 1 : rank + 1] = whiten
    to_model[width] = -mean @ to_model[:width]
    to_model[width, 0] = 1
    return to_model
