"""A trained model with all that it needs to read new rows, and to decide on them."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records, Schema
from fairlab.data.user.drift import drift
from fairlab.errors import DataWarning, InputError
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.namespaces import softmax
from fairlab.fitting.recipe import Given
from fairlab.fitting.summary import Summary, notice_reversed_inputs
from fairlab.models import reasons
from fairlab.store.stored_objects import storable

if TYPE_CHECKING:
    import pandas as pd

    from fairlab.data.user.new_rows import NewRows
    from fairlab.models.network import Network

_REVIEWED_ROWS = 1000


class Predictions(ABC):
    """The methods of a scikit-learn classifier, which a fitted model and a loaded one share."""

    classes_: Any

    @abstractmethod
    def _read(self, X: Any, groups: Any) -> "tuple[TrainedModel, NewRows, Any]":
        """The model, the rows as it reads them, and any `X` that a caller's own estimator reads."""

    def _logits_and_scores(self, X: Any, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated logits (n, K), and the scores to which the rule has shifted them."""
        model, rows, own = self._read(X, groups)
        return model.scored(rows.inputs, rows.group, own)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The fair decisions (n,)."""
        scores = self._logits_and_scores(X, sensitive_features)[1]
        return self.classes_[scores.argmax(1)]

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The scores (n, K). Two classes get one (n,), above 0 where the second is decided."""
        scores = self._logits_and_scores(X, sensitive_features)[1]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probabilities (n, K), shifted so that the likeliest class is the decision."""
        return softmax(self._logits_and_scores(X, sensitive_features)[1])

    def calibrated_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probabilities (n, K) as they are before the rule and the costs shift them."""
        return softmax(self._logits_and_scores(X, sensitive_features)[0])

    def explain(
        self, X: Any, *, sensitive_features: Any = None, of: str = "decision"
    ) -> "pd.DataFrame":
        """Each input's part in each row's logit, then the "(baseline)" and what the "(rule)" adds.

        A row adds up to `decision_function`, or with more than two classes to the decided one's
        lead over the next. With `of="group"`, it adds up to the lead of the "(group)" that the rule
        takes the row to be in.
        """
        if of not in ("decision", "group"):
            raise InputError(f"of is 'decision' or 'group', and not {of!r}.")
        model, rows, _ = self._read(X, sensitive_features)
        found = model.decision_parts(rows) if of == "decision" else model.group_parts(rows)
        return found.set_axis(X.index) if hasattr(X, "iloc") else found


@storable
@dataclass(frozen=True)
class TrainedModel(Predictions):
    schema: Schema  # a `shareable_schema`
    encoder: Encoder | None  # None for pictures, and for a sparse matrix
    predictor: "FairModel | Network"
    calibration: Calibration  # of the predictor's logits
    labels: Sequence[Any] = ()  # the classes as a Python caller gave them
    positive: int = 1  # of two classes

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.labels or self.schema.label_levels)

    @property
    def summary_(self) -> Summary | None:
        """What its rule did on held-out rows, if it has one."""
        return decider.summary if (decider := self.predictor.decider) else None

    @property
    def needs_group(self) -> bool:
        """Whether predictions depend on the protected group, as an input or by thresholds."""
        return self.schema.group_is_input or self.predictor.needs_group

    def _features(self, inputs: Any, group: np.ndarray) -> Any:
        """What the predictor reads, for inputs as `Records` holds them."""
        return self.encoder.features(inputs, group) if self.encoder else inputs

    def scored(
        self, inputs: Any, group: np.ndarray, X: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated logits and the scores, both (n, K), of inputs as `Records` holds them.

        A caller's own estimator reads `X`.
        """
        features = self._features(inputs, group)
        logits, scores = self.predictor.logits_and_scores(
            features if X is None else Given(X, features), group
        )
        return self.calibration(logits), scores

    def embedded(self, inputs: Any, group: np.ndarray) -> np.ndarray:
        """(n, width) what a network's head reads."""
        if isinstance(self.predictor, FairModel) or not self.predictor.has_features:
            raise InputError(
                "Only a single network has features of its own. Train one, such as model=mlp."
            )
        return self.predictor.embedded(self._features(inputs, group))

    def decision_parts(self, rows: "NewRows") -> "pd.DataFrame":
        """What `explain` gives."""
        model, encoder = self._explained()
        features = self._features(rows.inputs, rows.group)
        parts = self.calibration.slope * reasons.logit_parts(model.scorers[0], features, encoder)
        parts[:, :, -1] += self.calibration(np.zeros(parts.shape[1]))
        logits, scores = self.scored(rows.inputs, rows.group)
        sides = reasons.contrast(scores) if scores.shape[1] > 2 else np.array([[-1, 1]])
        rule = {reasons.RULE: (sides * (scores - logits)).sum(1)}
        return self._named(parts, sides).assign(**rule)

    def group_parts(self, rows: "NewRows") -> "pd.DataFrame":
        """What `explain` gives of the group."""
        model, encoder = self._explained()
        if not (model.decider and model.decider.group_model):
            raise InputError("This model's rule does not estimate the group. Leave `of` out.")
        features, names = self._features(rows.inputs, rows.group), self.schema.groups
        parts = reasons.group_parts(model.decider.group_model, features, encoder, len(names))
        sides = reasons.contrast(parts.sum(2))
        return self._named(parts, sides).assign(**{reasons.GROUP: np.take(names, sides.argmax(1))})

    def _explained(self) -> tuple[FairModel, Encoder]:
        model = self.predictor
        if not isinstance(model, FairModel) or model.scorers[1:] or any(model.own_deciders):
            raise InputError(
                "Reasons need a single linear model or trees, and not an ensemble, a network or a "
                "model saved by fairlab 0.2. Train one, such as model=auto."
            )
        if self.encoder is None:
            raise InputError("Reasons need a table's columns. Fit the model to a dense table.")
        return model, self.encoder

    def _named(self, parts: np.ndarray, sides: np.ndarray) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and few runs need it

        names = [column.name for column in self.schema.columns]
        names += [self.schema.group_name] * (parts.shape[2] - 1 - len(names))
        return pd.DataFrame((parts * sides[:, :, None]).sum(1), columns=[*names, reasons.BASELINE])

    def read(self, data: Any, groups: Any = None, **options: Any) -> "NewRows":
        """New rows in the terms of training. Values that are unlike training's are warned of."""
        from fairlab.data.user.new_rows import read_new_rows  # few runs need pandas and Arrow

        rows = read_new_rows(data, self.schema, self.needs_group, groups, **options)
        unusual = drift(rows.inputs, self.schema.columns, self.encoder) if self.encoder else ()
        for note in (*rows.notes, *unusual):
            warnings.warn(note, DataWarning, stacklevel=5)
        return rows

    def review(self, train: Records, moved: Callable[..., Any] = lambda *_: None) -> None:
        """Give the notices that its rule calls for.

        A caller's own estimator reads the `X` that `moved(rows, column, step)` gives.
        """
        if self.summary_:
            self.summary_.notice_doubt(train)
        decider = self.predictor.decider
        if not (decider and decider.group_model and self.schema.columns):
            return
        rows = train[np.random.default_rng(0).permutation(len(train))[:_REVIEWED_ROWS]]

        def deciding(column: int, step: float) -> tuple[np.ndarray, np.ndarray]:
            inputs = rows.inputs + step * (np.arange(rows.inputs.shape[1]) == column)
            logits, scores = self.scored(inputs, rows.group, moved(rows, column, step))
            return logits + np.log(decider.rule.worth), scores

        notice_reversed_inputs(rows, deciding)

    def _read(self, X: Any, groups: Any) -> "tuple[TrainedModel, NewRows, Any]":
        rows = self.read(X.toarray() if self.encoder and sparse.issparse(X) else X, groups)
        if not rows.is_scored.all():
            raise InputError(
                f"{rows.notes[-1]} Pass a DataFrame, or use fairlab.predict.predict, which leaves "
                "such rows empty."
            )
        return self, rows, None
