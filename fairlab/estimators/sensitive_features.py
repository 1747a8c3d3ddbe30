"""Reads a caller's `sensitive_features` as groups, the same way in `fit` and in `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairlab.data.arrays import codes_of
from fairlab.data.bins import MOST_CODES, bin_edges, bin_names, binned
from fairlab.errors import InputError

_NAME = "sensitive_features"


@dataclass(frozen=True)
class Groups:
    names: np.ndarray  # (G,) as the caller gave them; tuples where there are several columns
    edges: tuple[float, ...] = ()  # the bins' edges, if the groups are ranges of a number

    @classmethod
    def fit(cls, values: Any, rows: int, bins: int | Sequence[float] | None) -> Self:
        codes, distinct = codes_of(_NAME, values, rows)
        is_number = all(dtype.kind in "iuf" for dtype in pd.DataFrame(values).dtypes)
        is_number &= distinct.dtype != object
        if bins is not None:
            if not is_number:
                raise InputError(f"Only one numeric column of {_NAME} can be cut into bins.")
            edges = bin_edges(distinct[codes], bins)
            return cls(np.array(bin_names(edges)), edges)
        if is_number and len(distinct) > MOST_CODES and not _are_codes(distinct):
            raise InputError(
                f"{_NAME} is a number with {len(distinct)} values. Set bins=4 or bins=[25, 60] "
                "to compare ranges of it, or convert it to text if each value is a group."
            )
        if len(distinct) < 2:
            raise InputError(f"{_NAME} holds a single group. Fairness needs two or more.")
        return cls(distinct)

    def __call__(self, values: Any, rows: int) -> np.ndarray:
        """Each row's index (n,) into `names`."""
        codes, distinct = codes_of(_NAME, values, rows)
        if self.edges:
            return binned(distinct, self.edges)[codes]
        places = pd.Index(self.names, tupleize_cols=False).get_indexer(distinct)
        if places.min() < 0:
            raise InputError(
                f"{_NAME} has the group {distinct[places.argmin()]}, which fit did not see. "
                f"The groups are: {', '.join(map(str, self.names[:30]))}."
            )
        return places[codes]


def _are_codes(distinct: np.ndarray) -> bool:
    """Whether the values count up from 0 or 1, as a label encoder's do."""
    return distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all()) and len(distinct) <= 60
