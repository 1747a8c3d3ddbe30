"""The eraser for Python callers: a scikit-learn transformer that is also a torch module."""

from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self
from zipfile import BadZipFile

import numpy as np
import torch
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from fairlab.data.copies import find_people
from fairlab.erasure.erasure import Erasure, blocks_of, sample_rows
from fairlab.errors import InputError
from fairlab.estimators.embeddings import as_array, as_matrix, codes, groups_of, rows_of, seed_of
from fairlab.store.files import atomic

_FORMAT = 2
# Features take few values if more than this share of the rows occur more than this many times.
_MOST_COMMON, _MOST_COPIES = 0.01, 3


class Eraser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, nn.Module):
    """Takes a protected group out of embeddings, and keeps their width and most of their use.

    New rows need no group label: the eraser estimates each row's group from its features.

    Parameters
    ----------
    strength
        From 0 to 1. A stronger eraser leaks less of the group, and keeps less of the rest.
        None starts at 0.5, and discards more detail if a quick probe still reads the group.
    random_state
        Seeds the fit. `transform` draws no random numbers.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "people": True}

    def __init__(self, strength: float | None = None, *, random_state: Any = 0) -> None:
        nn.Module.__init__(self)
        self.strength, self.random_state = strength, random_state
        self.erasure = Erasure()

    def fit(self, X: Any, y: Any = None, *, sensitive_features: Any, people: Any = None) -> Self:
        """`X` is an array, a tensor or a DataFrame (rows, columns), and `y` is ignored.

        `sensitive_features` names each row's group, and `people` whose row it is.
        """
        matrix = as_matrix(X)
        group, _ = groups_of(sensitive_features, len(matrix))
        seed = seed_of(self.random_state)
        rows = sample_rows(group, matrix.shape[1], seed)
        features = rows_of(matrix, rows)
        if people is None:
            person = _guess_people(as_array(features), group[rows])
        else:
            person = codes("people", people, len(matrix))[0][rows]
        erasure = Erasure()
        erasure.fit(features, group[rows], person, strength=self.strength, seed=seed)
        self.erasure = erasure
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def transform(self, X: Any) -> Any:
        """The erased rows: a tensor on its own device for a tensor, and otherwise an array."""
        matrix = as_matrix(X)
        self._check_width(matrix.shape[1])
        names = getattr(self, "feature_names_in_", None)
        if names is not None and list(getattr(X, "columns", names)) != list(names):
            raise InputError("X has other columns than the eraser was fitted to. Reorder them.")
        if isinstance(matrix, Tensor):
            self.to(matrix.device)
        erased = rows_of(matrix, slice(0)).new_empty(matrix.shape)
        with torch.no_grad():
            for block in blocks_of(*matrix.shape):
                erased[block] = self.erasure(rows_of(matrix, block).to(self.erasure.centre.device))
        return erased if isinstance(matrix, Tensor) else erased.numpy()

    def forward(self, features: Tensor) -> Tensor:
        """(..., columns) -> (..., columns), with gradients."""
        self._check_width(features.shape[-1])
        return self.erasure(features.reshape(-1, features.shape[-1])).reshape(features.shape)

    @property
    def n_features_in_(self) -> int:
        return len(self.erasure.centre)

    def __sklearn_is_fitted__(self) -> bool:
        return self.erasure.is_fitted

    def save(self, path: str | Path) -> None:
        """Write the fitted eraser as NumPy's `.npz`, which holds no pickle.

        Only its owner may read the file, since it can show which rows it was fitted to.
        """
        check_is_fitted(self)
        state: Any = {name: as_array(value) for name, value in self.state_dict().items()}
        seed = self.random_state if isinstance(self.random_state, Integral) else -1
        columns = np.array(getattr(self, "feature_names_in_", ()), dtype=str)
        strength = -1 if self.strength is None else self.strength
        state |= {"strength": strength, "random_state": seed, "columns": columns}
        with atomic(Path(path), private=True) as scratch, scratch.open("wb") as file:
            np.savez(file, format=_FORMAT, **state)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The eraser that `save` wrote, on the CPU."""
        try:
            with np.load(path, allow_pickle=False) as file:
                state = dict(file)
            version = state.pop("format")
            strength, seed = state.pop("strength").item(), state.pop("random_state").item()
            eraser = cls(
                None if strength < 0 else strength, random_state=None if seed < 0 else seed
            )
            if len(columns := state.pop("columns")):
                eraser.feature_names_in_ = columns.astype(object)
            if version <= _FORMAT:
                eraser.load_state_dict({name: torch.from_numpy(v) for name, v in state.items()})
                return eraser
        except (ValueError, KeyError, TypeError, RuntimeError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} is damaged or not an Eraser. Save it again.") from error
        raise InputError(f"{path} was written by a later fairlab. Upgrade fairlab to read it.")

    def _check_width(self, width: int) -> None:
        if not self.erasure.is_fitted:
            raise NotFittedError("This Eraser is not fitted yet. Call fit, or Eraser.load.")
        if width != self.n_features_in_:
            raise InputError(
                f"X has {width} columns, and the eraser was fitted to {self.n_features_in_}. "
                "Pass features of the same kind."
            )


def _guess_people(features: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Whose each row is (n,). Copies are one person, unless the features take few values.

    Where some values occur again and again, new rows will repeat them too, and so reveal the group.
    """
    person = find_people(features, group)
    is_common = np.bincount(person)[person] > _MOST_COPIES
    return np.arange(len(person)) if is_common.mean() > _MOST_COMMON else person
