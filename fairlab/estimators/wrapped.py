"""A caller's own classifier as the model. It reads the caller's `X`, and not fairlab's inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fairlab.data.records import Records
from fairlab.data.user.frames import frame_of
from fairlab.errors import InputError
from fairlab.fitting.recipe import Recipe


@dataclass(frozen=True)
class Wrapped:
    estimator: Any
    classes: np.ndarray
    rounds = 1

    def logits(self, inputs: Any, rounds: int | None = None) -> np.ndarray:
        found = self.estimator.predict_proba(inputs.X)
        chance = np.zeros((len(found), len(self.classes)))
        chance[:, self.classes.searchsorted(self.estimator.classes_)] = found
        return np.log(chance.clip(min=1e-6))


def recipe_around(estimator: Any, classes: np.ndarray, is_weighted: bool) -> Recipe:
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"The estimator {estimator!r} has no predict_proba. Give a classifier that has one, "
            "such as CalibratedClassifierCV around yours, or 'trees' or 'linear'."
        )

    def family(train: Any, *_: Any) -> Wrapped:
        weights = {_weight_argument(estimator): train.weight} if is_weighted else {}
        return Wrapped(
            clone(estimator).fit(train.inputs.X, classes[train.label], **weights), classes
        )

    return Recipe(family)


def moved(X: Any, rows: Records, column: int, step: float) -> Any:
    """Some rows of `X`, with `step` added to one of their inputs if `X` has it as plain numbers."""
    X = _safe_indexing(X, rows.row)
    if hasattr(X, "iloc"):
        place = frame_of(X).columns.get_loc(rows.schema.columns[column].name)
        if X.dtypes.iloc[place].kind in "iuf":
            (X := X.copy()).isetitem(place, X.iloc[:, place] + step)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        X = X + step * (np.arange(rows.inputs.shape[1]) == column)
    return X


def _weight_argument(estimator: Any) -> str:
    """Without metadata routing, a Pipeline must be told which step takes the weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    return "sample_weight"
