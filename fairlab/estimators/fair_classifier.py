"""The most accurate decisions within a fairness gap, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, _safe_indexing, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from fairlab.data.arrays import codes_of
from fairlab.data.copies import find_people
from fairlab.data.records import Records, Schema
from fairlab.errors import InputError
from fairlab.estimators.columns import Columns
from fairlab.estimators.sensitive_features import Groups
from fairlab.fitting.bagging import Bag
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.criteria import check_comparable
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.gap_rule import Goal, cost_of
from fairlab.fitting.one_decision import notice_one_decision
from fairlab.fitting.wrapped import fit_wrapped, untied

_CHECKED_ROWS = 1000  # enough to see that nearly all decisions are the same


class FairClassifier(ClassifierMixin, BaseEstimator):
    """Fits a model by cross-validation, and sets a rule on its held-out scores.

    Parameters
    ----------
    estimator
        Any classifier with `predict_proba`. By default, boosted trees or a logistic regression,
        whichever validates better. "trees" or "linear" names one of the two.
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
    bins
        For a numeric protected attribute: a number of bins, or the values at which one begins.
    random_state
        Seeds the folds.

    Attributes
    ----------
    classes_
        The two labels. The second is the positive one.
    groups_
        The groups' names.
    model_
        The fitted `FairModel`.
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
        bins: int | Sequence[float] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.max_gap = max_gap
        self.group_at_prediction = group_at_prediction
        self.confidence = confidence
        self.class_weight = class_weight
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
        goal = Goal(self.max_gap, self.constraint, self.confidence, cost=self._cost(rows))
        if self.max_gap is not None:
            check_comparable(self.constraint, rows.label, rows.group, rows.schema.groups)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        self._tie_breaker: Bag | None = None
        if self._is_own_model:
            self.model_ = self._fit_own(rows, goal, rng)
        else:
            self.model_, self._tie_breaker = fit_wrapped(
                self.estimator,
                X,
                rows,
                goal,
                rng,
                classes=self.classes_,
                is_weighted=sample_weight is not None,
                group_is_known=self.group_at_prediction,
            )
        if not self.model_.decider.rule.is_plain:
            self._notice_one_decision(X, rows[:: -(-len(rows) // _CHECKED_ROWS)])
        return self

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The scores (n,). The decision is positive where they are above 0."""
        logits, inputs, group = self._logits(X, sensitive_features)
        return self.model_.decider.scores(logits, inputs, group)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        scores = self.decision_function(X, sensitive_features=sensitive_features)
        return self.classes_[(scores > 0).astype(int)]

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probabilities (n, 2), shifted so that the likelier class is the decision."""
        return _both(self.decision_function(X, sensitive_features=sensitive_features))

    def calibrated_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probabilities (n, 2) as they are before the rule and the costs shift them."""
        return _both(self._logits(X, sensitive_features)[0])

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of the decisions."""
        decisions = self.predict(X, sensitive_features=sensitive_features)
        return accuracy_score(y, decisions, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _is_own_model(self) -> bool:
        return self.estimator is None or self.estimator in ("trees", "linear")

    def _fit_own(self, rows: Records, goal: Goal, rng: np.random.Generator) -> FairModel:
        is_dense = not sparse.issparse(rows.inputs)
        return FairModel.fit(
            rows,
            goal,
            rng,
            trees=None if self.estimator == "linear" and is_dense else Boosting(),
            linear=self.estimator != "trees" and is_dense,
            group_is_known=self.group_at_prediction,
        )

    def _notice_one_decision(self, X: Any, rows: Records) -> None:
        logits = self._logits_of(_safe_indexing(X, rows.row), rows.inputs, rows.group)
        decisions = self.model_.decider.scores(logits, rows.inputs, rows.group) > 0
        remedy = "Try a larger max_gap"
        remedy += "." if self.group_at_prediction else ", or group_at_prediction=True."
        notice_one_decision(decisions, rows, "training rows", remedy)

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
        rows, y = X.shape[0], column_or_1d(y, warn=True)
        label, classes = codes_of("y", y, rows)
        self.classes_ = classes.astype(y.dtype)
        if (kind := type_of_target(y, "y", raise_unknown=True)) != "binary":
            raise InputError(
                f"Only binary classification is supported. y is {kind}. Unknown label type."
                if kind == "continuous"
                else f"Only binary classification is supported. y has {len(self.classes_)} values."
            )
        weight = _weights(weight, rows)
        if len(np.unique(label[weight > 0])) < 2:
            raise InputError("y has one class only. A classifier needs rows of both.")

        if groups is None and (self.max_gap is not None or self.group_at_prediction):
            raise InputError(
                "fit needs sensitive_features=. In a Pipeline or a search, first call "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        self._groups = None if groups is None else Groups.fit(groups, rows, self.bins)
        self.groups_ = self._groups.names if self._groups else np.array(["all"])
        group = self._groups(groups, rows) if self._groups else np.zeros(rows, dtype=int)

        self._columns = Columns.fit(X)
        inputs = self._columns(X)
        person = None if people is None else codes_of("people", people, rows)[0]
        if not sparse.issparse(inputs):
            person = find_people(inputs, group, person)
        schema = Schema(
            "y",
            (str(self.classes_[0]), str(self.classes_[1])),
            "group",
            tuple(map(str, self.groups_)),
            columns=self._columns.schema,
            group_is_input=self.group_at_prediction and self._is_own_model and _are_large(group),
        )
        records = Records.of(schema, inputs, label, group, person=person, weight=weight)
        return records if weight.all() else records[weight > 0]

    def _cost(self, rows: Records) -> float:
        costs = self.class_weight
        if isinstance(costs, Mapping):
            if unknown := set(costs) - set(self.classes_):
                raise InputError(f"class_weight names {unknown.pop()!r}, which is no label in y.")
            negative, positive = (costs.get(label, 1.0) for label in self.classes_)
            return positive / negative if negative > 0 else 0.0
        return cost_of(costs, rows.label, rows.weight)

    def _logits(self, X: Any, groups: Any) -> tuple[np.ndarray, Any, np.ndarray]:
        """The calibrated logits, and the inputs and groups in the form that the rule needs."""
        check_is_fitted(self, "model_")
        X = self._validated(X, reset=False)
        group = np.zeros(X.shape[0], dtype=int)
        if self.group_at_prediction and self._groups:
            if groups is None:
                raise InputError(
                    "With group_at_prediction=True, pass sensitive_features= here too. A search "
                    "does so only if its `scoring` is left out."
                )
            group = self._groups(groups, X.shape[0])
        inputs = self._columns(X)
        return self._logits_of(X, inputs, group), inputs, group

    def _logits_of(self, X: Any, inputs: Any, group: np.ndarray) -> np.ndarray:
        logits = self.model_.logits(inputs if self._is_own_model else X, group)
        return untied(logits, self._tie_breaker.logits(inputs)) if self._tie_breaker else logits


def _are_large(group: np.ndarray) -> bool:
    """Whether a model may read the group. From many or small ones it would learn their luck."""
    sizes = np.bincount(group)
    return len(sizes) == 2 or (len(sizes) <= 10 and bool(sizes.min() >= 1000))


def _weights(weight: Any, rows: int) -> np.ndarray:
    weight = np.ones(rows) if weight is None else np.asarray(weight, dtype=np.float64)
    if weight.shape != (rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError(f"sample_weight must hold a number of 0 or more for each of {rows} rows.")
    if not weight.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above 0.")
    return weight


def _both(logits: np.ndarray) -> np.ndarray:
    return expit(np.column_stack([-logits, logits]))
