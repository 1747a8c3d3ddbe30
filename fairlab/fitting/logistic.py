"""A linear model, and scikit-learn's ridge logistic regression that fits one."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.errors import Notice
from fairlab.fitting.namespaces import like
from fairlab.store.stored_objects import storable

ABSENT = -30.0  # the logit of a class that no training row has
_CHOLESKY_WEIGHTS = 200  # above this many, forming the Hessian costs more than it saves
_MOST_STEPS = 100  # the penalty keeps the optimum finite, and about six steps reach it


@storable
@dataclass(frozen=True)
class Logistic:
    path: np.ndarray  # (rounds, width + 1, K) the weights and then the bias, after each step
    encoder: Encoder | None = None  # None where the inputs are features already

    @property
    def rounds(self) -> int:
        return len(self.path)

    def logits(self, inputs: Any, rounds: int | None = None) -> Any:
        """(n, K), for an array or a tensor of features."""
        weights = self.path[:rounds][-1]
        if self.encoder:
            return self.encoder.times(inputs, weights[:-1]) + weights[-1]
        weights = like(weights, inputs)
        return inputs @ weights[:-1] + weights[-1]


def fit_logistic(
    train: Records,
    held_out: Records | None = None,
    _: int | None = None,
    *,
    encoder: Encoder | None = None,
    keeps_steps: bool = True,
) -> Logistic:
    """Under a standard normal prior on each weight. The inputs are features, or an `encoder`'s.

    The columns are first scaled down to a spread of at most 1, since the solver stalls on columns
    of unlike sizes. A fit without held-out rows `keeps_steps` for the curves, which takes longer.
    A monotone column whose weight goes the wrong way is left out.
    """
    inputs, signs = train.inputs, np.zeros(1)
    if encoder:
        inputs = encoder.features(inputs)
        signs = np.take([column.monotone for column in train.schema.columns], encoder.owners)
    features: Any = getattr(inputs, "matrix", inputs)
    width, present = features.shape[1], np.unique(train.label)
    if sparse.issparse(features):
        scale = np.sqrt(np.ravel(features.power(2).mean(0))).clip(min=1)
        centre = -getattr(inputs, "centre", np.zeros(width))
    else:
        centre, scale = features.mean(0, dtype=np.float64), features.std(0).clip(min=1)
    while True:
        if sparse.issparse(features):
            scaled = features @ sparse.diags_array(1 / scale, dtype=np.float64)
        else:
            scaled = (features - centre) / scale if width else np.zeros((len(train), 1))
        steps = _steps(scaled, train, keeps_steps and held_out is None)
        if not (is_against := signs * steps[-1, :width, -1] / scale < 0).any():
            break
        scale[is_against] = np.inf
    weights = steps[:, :width] / scale[:, None]
    shift = centre @ weights

    path = np.zeros((len(steps), width + 1, len(train.schema.label_levels)))
    path[:, -1] = ABSENT
    path[:, -1, present] = 0  # of two classes, the first has no weights of its own
    path[:, :, present[-steps.shape[2] :]] = np.hstack([weights, (steps[:, -1] - shift)[:, None]])
    return Logistic(path, encoder)


def _steps(features: Any, rows: Records, one_by_one: bool) -> np.ndarray:
    """The weights and the bias (steps, width + 1, outputs), until the logits settle."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import
    from sklearn.linear_model import LogisticRegression

    is_small = features.shape[1] * rows.label.max() <= _CHOLESKY_WEIGHTS
    solver, tolerance = ("newton-cholesky", 1e-4) if is_small else ("newton-cg", 3e-4)
    model = LogisticRegression(solver=solver, tol=tolerance)
    model.set_params(max_iter=1 if one_by_one else _MOST_STEPS, warm_start=True)
    steps, logits = [], np.zeros(1)
    for _ in range(_MOST_STEPS):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features, rows.label, rows.weight / rows.weight.mean())
        steps.append(np.vstack([model.coef_.T, model.intercept_]))
        before, logits = logits, features @ steps[-1][:-1] + steps[-1][-1]
        if model.n_iter_[0] < model.max_iter or np.abs(logits - before).mean() < 0.01:
            return np.array(steps)
    message = "A logistic regression has not converged. Bring the columns to similar scales."
    warnings.warn(message, Notice, stacklevel=2)
    return np.array(steps)
