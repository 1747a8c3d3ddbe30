"""The source filters for Python callers, in scikit-learn's and fairlearn's vocabulary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fairlab.data.arrays import codes_of, records_from_arrays, with_groups
from fairlab.data.records import Records
from fairlab.defenses.consensus import RISK, consensus
from fairlab.defenses.selection import Selection

_DISTANCES = "discrepancy", "disparity", "disbalance"


class SourceFilter(BaseEstimator, ABC):
    """Decides which sources to train on.

    After `fit`: `sources_` holds all names, sorted; `scores_` their scores, the higher the more
    suspect; `kept_` the names that passed; and `mask_` marks the rows of those.
    """

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sources: Any) -> Self:
        """`X` is an array or a DataFrame. The other arguments have one entry for each row of it."""
        records, _ = records_from_arrays(X.toarray() if sparse.issparse(X) else X, y)
        if sensitive_features is not None:
            records, _ = with_groups(records, X, sensitive_features)
        source, self.sources_ = codes_of("sources", sources, len(records))
        schema = replace(records.schema, sources=tuple(map(str, self.sources_)))
        records = records.replace(schema=schema, source=source)
        selection = self(records)
        self.scores_ = selection.scores
        self.kept_ = self.sources_[selection.kept]
        self.mask_ = np.isin(records.source, selection.kept)
        self.__dict__.update(self._evidence(selection))
        return self

    @abstractmethod
    def __call__(self, records: Records) -> Selection:
        """The filter as a defense, such as `FairDataModule` takes."""

    @abstractmethod
    def _evidence(self, selection: Selection) -> dict[str, Any]:
        """The further attributes that this filter has after `fit`."""


class FleaFilter(SourceFilter):
    """FLEA: keeps all but the `max_corrupted` sources that lie furthest from a majority.

    `fit` also sets `discrepancy_`, `disparity_` and `disbalance_`: each a matrix in the order of
    `sources_`, or None if `scores` leaves it out.
    """

    def __init__(
        self,
        max_corrupted: int,
        *,
        scores: Sequence[str] = _DISTANCES,
        combine: str = "sum",
        device: str = "cpu",
    ) -> None:
        self.max_corrupted = max_corrupted
        self.scores = scores
        self.combine = combine
        self.device = device

    def __call__(self, records: Records) -> Selection:
        from fairlab.defenses.flea import flea  # only this filter needs torch

        return flea(records, **self.get_params(), store=False)

    def _evidence(self, selection: Selection) -> dict[str, Any]:
        return {f"{name}_": selection.parts.get(name) for name in _DISTANCES}


class ConsensusFilter(SourceFilter):
    """Drops the sources whose rows are shown to be wrong, and always keeps a majority.

    `y` may have many classes, and `sensitive_features` may be left out. With `max_corrupted`, it
    drops no more than that many. `fit` also sets `flagged_`, the names of the kept sources that a
    person should look at, and `reasons_`, the findings about each of `sources_` in words.
    """

    def __init__(self, max_corrupted: int | None = None, *, risk: float = RISK) -> None:
        self.max_corrupted = max_corrupted
        self.risk = risk

    def __call__(self, records: Records) -> Selection:
        return consensus(records, max_corrupted=self.max_corrupted, risk=self.risk)

    def _evidence(self, selection: Selection) -> dict[str, Any]:
        return {"flagged_": self.sources_[list(selection.flagged)], "reasons_": selection.reasons}
