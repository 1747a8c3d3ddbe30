"""The most accurate decisions within a fairness gap, as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, _safe_indexing, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from fairlab.data.arrays import codes_of, notice_unwanted_inputs, records_from_arrays, with_groups
from fairlab.data.copies import find_people
from fairlab.data.encoding import Encoder
from fairlab.data.records import JOIN, Records
from fairlab.data.user.frames import frame_of
from fairlab.data.user.roles import evident_positive
from fairlab.data.user.spelling import key
from fairlab.data.withholding import shareable_schema
from fairlab.errors import DataWarning, InputError
from fairlab.estimators import wrapped
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.fair_model import fit_model
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Sample
from fairlab.fitting.recipe import Given, Recipe
from fairlab.fitting.summary import notice_one_decision
from fairlab.models import saved
from fairlab.models.trained import Predictions, TrainedModel

_CHECKED_ROWS = 1000  # enough to see that nearly all decisions are the same
_RECIPES = {
    None: Recipe(Boosting(), or_linear=True),
    "trees": Recipe(Boosting()),
    "linear": Recipe(),
}


class FairClassifier(Predictions, ClassifierMixin, BaseEstimator):
    """Fits a model by cross-validation, and sets a rule on its held-out scores.

    Parameters
    ----------
    estimator
        Any classifier with `predict_proba`. By default, the blend of boosted trees and a logistic
        regression that validates best. "trees" or "linear" names one of the two.
    constraint
        "demographic_parity", "equal_opportunity" or "equalized_odds".
    max_gap
        The largest difference between two groups' rates in the population. None sets no bound.
    group_at_prediction
        Whether `predict` is given the group. If not, the rule uses an estimate of it.
    confidence
        The probability with which the bound is to hold. By default it holds on average.
    class_weight
        What an error on each class costs: a dictionary by label, or "balanced".
    pos_label
        The label whose rate equal opportunity compares, unless the labels make that plain.
    min_ratio
        The least share of the highest group's rate that the lowest must reach, beside `max_gap`.
    strata
        The input column within each of whose values the bound holds.
    monotone
        For numeric columns, 1 if a higher value may never hurt, and -1 if it may never help.
    bins
        For a numeric protected attribute: a number of bins, or the values at which one begins.
    random_state
        Seeds the folds.

    Attributes
    ----------
    classes_
        The labels, sorted.
    groups_
        The groups' names.
    summary_
        The gap and the accuracy on held-out rows, with the bound and without it.
    model_
        The fitted model, as `fairlab.load` returns it.
    """

    # With metadata routing on, the groups arrive without any `set_..._request`.
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    __metadata_request__predict: ClassVar = {"sensitive_features": True}
    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}
    __metadata_request__decision_function: ClassVar = {"sensitive_features": True}
    __metadata_request__score: ClassVar = {"sensitive_features": True}

    def __init__(
        self,
        estimator: Any = None,
        constraint: str = "demographic_parity",
        max_gap: float | None = 0.02,
        *,
        group_at_prediction: bool = False,
        confidence: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        pos_label: Any = None,
        min_ratio: float | None = None,
        strata: Any = None,
        monotone: Mapping[Any, int] | None = None,
        bins: int | Sequence[float] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.max_gap = max_gap
        self.group_at_prediction = group_at_prediction
        self.confidence = confidence
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.min_ratio = min_ratio
        self.strata = strata
        self.monotone = monotone
        self.bins = bins
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        people: Any = None,
    ) -> Self:
        """Fit the model and its rule.

        The arguments are matched by position. Rows with the same entry in `people` share a fold.
        """
        X = self._validated(X, y, reset=True)
        rows = self._records(X, y, sensitive_features, sample_weight, people)
        goal = self._goal(rows)
        if self.max_gap is not None:
            Sample.of(rows, self.constraint, goal.positive).check(self.constraint)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        if self._is_own_model:
            recipe = _RECIPES[self.estimator]
        else:
            recipe = wrapped.recipe_around(self.estimator, self.classes_, sample_weight is not None)
        encoder = None
        if rows.schema.columns:
            encoder = Encoder.fit(rows, with_group=rows.schema.group_is_input)
            encoder = replace(encoder, is_raw=recipe.flexible is not None or goal.names_columns)
        read = encoder.encoded(rows) if encoder else rows
        if not self._is_own_model:
            read = read.replace(inputs=Given(_safe_indexing(X, rows.row), read.inputs))
        fitted = fit_model(read, recipe, goal, rng)
        assert fitted.decider is not None
        schema, labels = shareable_schema(rows, encoder), self.classes_.tolist()
        calibration, self.summary_ = fitted.decider.calibration, fitted.decider.summary
        self.model_ = TrainedModel(schema, encoder, fitted, calibration, labels, goal.positive)
        notice_unwanted_inputs(rows, self.group_at_prediction)
        self._review(rows, X)
        return self

    def save(self, path: str | Path) -> None:
        """Write a file without code, which `fairlab.load` and `fairlab.predict` read."""
        check_is_fitted(self, "model_")
        if not self._is_own_model:
            raise InputError(
                "A saved model holds no code, so it can't hold your own estimator. Pickle this "
                "one, or fit it with estimator=None, 'trees' or 'linear'."
            )
        saved.save(self.model_, Path(path).expanduser())

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of the decisions."""
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return accuracy_score(y, decisions, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _is_own_model(self) -> bool:
        return self.estimator is None or self.estimator in ("trees", "linear")

    def _review(self, rows: Records, X: Any) -> None:
        moved = (lambda *_: None) if self._is_own_model else partial(wrapped.moved, X)
        self.model_.review(rows, moved)
        if self.max_gap is not None:
            rows = rows[:: -(-len(rows) // _CHECKED_ROWS)]
            scores = self.model_.scored(rows.inputs, rows.group, moved(rows, 0, 0))[1]
            remedy = "Try a larger max_gap" + " or fewer monotone inputs" * bool(self.monotone)
            remedy += "." if self.group_at_prediction else ", or group_at_prediction=True."
            notice_one_decision(scores.argmax(1), rows, "training rows", remedy)

    def _validated(self, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
        if not hasattr(X, "columns"):
            X = np.array(X, dtype=object) if isinstance(X, list) and self._is_own_model else X
            options = {"ensure_all_finite": False, "ensure_2d": self._is_own_model}
            X = check_array(X, accept_sparse="csr", dtype=None, estimator=self, **options)
        if not X.shape[0]:
            raise InputError("X has no rows.")
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        return X

    def _records(self, X: Any, y: Any, groups: Any, weight: Any, people: Any) -> Records:
        y = _labels(y)
        if groups is None and (self.max_gap is not None or self.group_at_prediction):
            raise InputError(
                "fit needs sensitive_features=. In a Pipeline or a search, first call "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        inputs = X
        if np.isscalar(groups):  # a column that is the group, and so is no input
            if groups not in getattr(X, "columns", ()):
                raise InputError(f"X has no column {groups!r}. Give sensitive_features as values.")
            inputs, groups = frame_of(X).drop(columns=str(groups).strip()), X[groups]
        self._columns = None if sparse.issparse(X) else list(frame_of(X).columns)
        rows, classes = records_from_arrays(inputs, y)
        self.classes_, self.groups_ = classes.astype(y.dtype), np.array(rows.schema.groups)
        if groups is not None:
            rows, self.groups_ = with_groups(rows, X, groups, self.bins)

        person = rows.person if people is None else codes_of("people", people, len(rows))[0]
        if rows.schema.columns:
            person = find_people(rows.inputs, rows.group, person)
        is_input = self.group_at_prediction and self._is_own_model and _are_large(rows)
        schema, weight = replace(rows.schema, group_is_input=is_input), _weights(weight, len(rows))
        rows = rows.replace(schema=schema, person=person, weight=weight)
        if np.ptp(rows.label[weight > 0]) == 0:
            raise InputError("y has one class only. A classifier needs rows of both.")
        return rows if weight.all() else rows[weight > 0]

    def _goal(self, rows: Records) -> Goal:
        costs: Any = self.class_weight
        labels = self.classes_.tolist()
        if isinstance(costs, Mapping):
            if unknown := set(costs) - set(labels):
                raise InputError(f"class_weight names {unknown.pop()!r}, which is no label in y.")
            costs = [costs.get(label, 1.0) for label in labels]
        if self.monotone and not self._is_own_model:
            raise InputError("monotone needs the built-in models. Leave `estimator` out.")
        is_one_sided = (
            self.min_ratio
            or self.monotone
            or (self.max_gap is not None and self.constraint == "equal_opportunity")
        )
        keys = list(map(key, labels))
        evident = evident_positive(keys)
        if self.pos_label is not None and self.pos_label not in labels:
            raise InputError(f"pos_label is {self.pos_label!r}, and y's labels are {labels}.")
        if self.pos_label is not None:
            positive = labels.index(self.pos_label)
        elif evident or len(labels) > 2 or not is_one_sided:
            positive = keys.index(evident.pop()) if evident else 1
        else:
            raise InputError(
                "Equal opportunity, min_ratio and monotone are about the positive label. Say which "
                f"of {labels} that is, with pos_label=."
            )
        return Goal(
            self.max_gap,
            self.constraint,
            self.confidence,
            knows_group=self.group_at_prediction,
            class_weight=costs,
            positive=positive,
            min_ratio=self.min_ratio,
            strata=self.strata,
            monotone=self.monotone,
        )

    def _read(self, X: Any, groups: Any) -> tuple[TrainedModel, Any, Any]:
        check_is_fitted(self, "model_")
        table = X = self._validated(X, reset=False)
        if self._columns is not None:
            table = frame_of(X.toarray() if sparse.issparse(X) else X, self._columns)
        model, groups = self.model_, None if np.isscalar(groups) else groups
        is_in_table = set(model.schema.group_name.split(JOIN)) <= set(self._columns or ())
        if model.needs_group and groups is None and not is_in_table:
            raise InputError(
                "With group_at_prediction=True, pass sensitive_features= here too, or keep the "
                "group as a column of X. A search's `scoring` needs that column."
            )
        if self._is_own_model:
            return model, model.read(table, groups), None
        with warnings.catch_warnings(
            action="ignore", category=DataWarning
        ):  # X is not ours to judge
            return model, model.read(table, groups), X


def _are_large(rows: Records) -> bool:
    """Whether a table's model may read the group. From small ones it would learn noise."""
    sizes = np.bincount(rows.group)
    return bool(rows.schema.columns) and (len(sizes) == 2 or bool(sizes.min() >= 1000))


def _labels(y: Any) -> np.ndarray:
    if np.shape(y := np.asarray(y) if hasattr(y, "__array__") else y)[1:] > (1,):
        raise InputError("y holds several targets. Fit one classifier for each.")
    y = column_or_1d(y, warn=True)
    is_whole = not pd.isna(y).any()  # missing labels are refused later, with their count
    if is_whole and type_of_target(y, "y", raise_unknown=True) == "continuous":
        raise InputError("Unknown label type: y is continuous. Cut it into classes, as by pd.cut.")
    return y


def _weights(weight: Any, rows: int) -> np.ndarray:
    weight = np.ones(rows) if weight is None else np.asarray(weight, dtype=np.float64)
    if weight.shape != (rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError(f"sample_weight must hold a number of 0 or more for each of {rows} rows.")
    if not weight.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above 0.")
    return weight
