"""Groups from a protected attribute that is a number, such as age."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Real

import numpy as np

from fairlab.errors import InputError

MOST_CODES = 12  # a numeric attribute with more values than this is a quantity, not a set of codes


def bin_edges(values: np.ndarray, bins: int | Sequence[float]) -> tuple[float, ...]:
    """Where each bin but the first begins. A count asks for bins of about equal size."""
    if isinstance(bins, int):
        shares = np.arange(1, max(bins, 1)) / bins
        edges = np.unique(np.nanquantile(values, shares, method="higher"))
        edges = edges[edges > np.nanmin(values)]
    else:
        given = bins if isinstance(bins, Iterable) and not isinstance(bins, str) else ()
        edges = np.unique([float(e) if isinstance(e, Real) else np.nan for e in given])
    if not len(edges) or not np.isfinite(edges).all():
        raise InputError(
            f"The bins {bins} don't divide the protected attribute. Give a count of 2 or more, "
            "or the values at which a new bin begins, such as [25,60]."
        )
    return tuple(edges.tolist())


def bin_names(edges: Sequence[float]) -> tuple[str, ...]:
    between = (f"{low:.10g} to under {high:.10g}" for low, high in pairwise(edges))
    return f"under {edges[0]:.10g}", *between, f"{edges[-1]:.10g} and over"


def binned(values: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """Each value's index into `bin_names(edges)`."""
    return np.searchsorted(edges, values, side="right")
