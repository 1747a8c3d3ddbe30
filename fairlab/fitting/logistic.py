"""A ridge logistic regression, as the alternative to trees and as an estimate of the group."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.errors import Notice

_CHOLESKY_WIDTH = 200  # above this many features, forming the Hessian costs more than it saves
_MOST_DENSE_CELLS = 5_000_000
_MOST_STEPS = 100  # the penalty keeps the optimum finite, and about six steps reach it


@dataclass(frozen=True)
class Logistic:
    path: np.ndarray  # (rounds, width + 1) the weights and then the bias, after each Newton step
    encoder: Encoder | None = None  # None where the inputs are features already

    @classmethod
    def of_table(cls, train: Records, held_out: Records) -> Self:
        """For inputs that hold numbers and the codes of categories."""
        encoder = Encoder.fit(train, with_group=False)
        features = train.replace(inputs=table_features(encoder, train.inputs))
        return replace(cls.of_features(features, held_out), encoder=encoder)

    @classmethod
    def of_features(cls, train: Records, _: Records) -> Self:
        """For a dense or sparse matrix of features.

        The penalty is a standard normal prior on each weight. Dense columns are first centred, and
        scaled down to a spread of at most 1, since the solver stalls on columns of unlike sizes.
        """
        features: Any = train.inputs.astype(np.float64)
        weight = train.weight / train.weight.mean()
        if not features.shape[1]:
            return cls(np.log([[weight @ train.label / (weight @ (1 - train.label))]]))
        if sparse.issparse(features):
            if np.prod(features.shape) > _MOST_DENSE_CELLS:
                return cls(_newton_path(features, train.label, weight))
            features = features.toarray()
        mean, scale = features.mean(0), features.std(0).clip(min=1)
        features -= mean
        features /= scale
        path = _newton_path(features, train.label, weight)
        weights = path[:, :-1] / scale
        return cls(np.column_stack([weights, path[:, -1] - weights @ mean]))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        encoder = fields["encoder"] and Encoder.from_dict(fields["encoder"])
        return cls(np.array([fields["weights"]]), encoder)

    def to_dict(self) -> dict[str, Any]:
        return {
            "weights": self.path[-1].tolist(),
            "encoder": self.encoder and self.encoder.to_dict(),
        }

    @property
    def rounds(self) -> int:
        return len(self.path)

    def logits(self, inputs: Any) -> np.ndarray:
        return self.staged(inputs, [self.rounds])[0]

    def staged(self, inputs: Any, rounds: Sequence[int]) -> np.ndarray:
        """The logits (len(rounds), n) as they were after each of `rounds`."""
        features = table_features(self.encoder, inputs) if self.encoder else inputs
        steps = self.path[np.minimum(rounds, self.rounds) - 1]
        return np.array([features @ step[:-1] + step[-1] for step in steps])


def _newton_path(features: Any, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights and the bias (steps, width + 1) after each step, until the logits settle."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    solver = "newton-cholesky" if features.shape[1] <= _CHOLESKY_WIDTH else "newton-cg"
    model = LogisticRegression(solver=solver, max_iter=1, warm_start=True)
    path, logits = [], np.zeros(len(label))
    for _ in range(_MOST_STEPS):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features, label, weight)
        path.append(np.append(model.coef_, model.intercept_))
        before, logits = logits, features @ path[-1][:-1] + path[-1][-1]
        if np.abs(logits - before).mean() < 0.01:
            break
    else:
        warnings.warn(
            f"A logistic regression had not converged after {_MOST_STEPS} steps, so the model may "
            "be less accurate than it could be. Bring the columns to similar scales.",
            Notice,
            stacklevel=2,
        )
    return np.array(path)


def table_features(encoder: Encoder, inputs: np.ndarray) -> Any:
    encode = encoder.sparse if encoder.is_wide else encoder
    return encode(inputs, np.zeros(len(inputs)))
