"""Checks the embeddings that Python callers hold, without copying them."""

from numbers import Integral
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor

from fairlab.data.arrays import codes_of
from fairlab.errors import InputError

Matrix = np.ndarray | Tensor


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """`X` as an array or a tensor of shape (rows, columns)."""
    matrix = X if isinstance(X, Tensor) else np.asarray(X)
    if isinstance(matrix, np.ndarray) and matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold numbers. Pass a dense array, a tensor or a DataFrame.")
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"{name} has the shape {tuple(matrix.shape)}. Reshape it to (rows, columns)."
        )
    return matrix


def rows_of(matrix: Matrix, rows: slice | np.ndarray = slice(None)) -> Tensor:
    """Some rows as a floating-point tensor on the matrix's device."""
    picked = matrix[rows]
    if isinstance(picked, np.ndarray):
        picked = torch.from_numpy(np.require(picked, requirements=["C", "W"]))
    picked = picked.detach() if picked.is_floating_point() else picked.double()
    if not picked.isfinite().all():
        raise InputError("The features hold NaN or infinite values. Drop or fill those rows.")
    return picked


def as_array(features: Tensor) -> np.ndarray:
    """The features as an array on the host, in at least single precision."""
    return features.to("cpu", torch.promote_types(features.dtype, torch.float32)).numpy()


def codes(name: str, values: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the distinct `values`, and those distinct values."""
    return codes_of(name, values.cpu().numpy() if isinstance(values, Tensor) else values, rows)


def seed_of(random_state: Any) -> int:
    """A seed from scikit-learn's `random_state`: a whole number as it is, or else a draw."""
    drawn = check_random_state(random_state).randint(2**31)
    return int(random_state if isinstance(random_state, Integral) else drawn)


def groups_of(sensitive_features: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and the groups' names."""
    group, names = codes("sensitive_features", sensitive_features, rows)
    if len(names) < 2:
        raise InputError("sensitive_features holds a single group. Give rows of two or more.")
    if len(names) > max(rows // 4, 10):
        raise InputError(
            f"sensitive_features has {len(names):,} different values in {rows:,} rows. "
            "Put the values into a few bins."
        )
    return group, names
