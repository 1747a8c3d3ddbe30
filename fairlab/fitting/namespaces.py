"""Lets one formula run on NumPy's arrays and on torch's tensors, without importing torch."""

import sys
from typing import Any

import numpy as np


def namespace(values: Any) -> Any:
    """The library of `values`, for the functions that both spell alike."""
    return sys.modules["torch"] if hasattr(values, "is_cuda") else np


def like(constants: np.ndarray, values: Any) -> Any:
    """`constants` as they must be to meet `values`."""
    if (xp := namespace(values)) is np:
        return constants.astype(values.dtype, copy=False)
    return xp.as_tensor(constants, dtype=values.dtype, device=values.device)


def softmax(logits: Any) -> Any:
    """(n, k) -> (n, k)."""
    if namespace(logits) is not np:
        return logits.softmax(1)
    powers = np.array(logits.T, order="C")  # NumPy is slow to reduce short rows
    powers -= powers.max(0, initial=-np.inf)
    np.exp(powers, out=powers)
    return (powers / powers.sum(0)).T
