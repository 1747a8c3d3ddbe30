"""Platt's (1999) scaling: a straight line that calibrates logits on held-out rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.fitting.namespaces import like, softmax
from fairlab.store.stored_objects import storable

_PRIOR = 10.0, 0.2  # precisions that hold the slope at 1 and the intercepts at 0 if rows are few
_LEAST_SLOPE = 0.01  # so that a better score never becomes a worse one


@storable
@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercepts: np.ndarray | None = None  # (K,)

    @classmethod
    def fit(cls, logits: np.ndarray, rows: Records) -> Self:
        """Newton's method starts from a flat line, from which it can't overshoot."""
        classes, weight = logits.shape[1], rows.weight / rows.weight.mean()
        prior, identity = np.diag(np.repeat(_PRIOR, [1, classes])), np.eye(classes + 1)[0]
        logits = np.asfortranarray(logits - logits[:, :1])
        own = weight @ logits[np.arange(len(rows)), rows.label]
        seen, line = np.append(own, np.bincount(rows.label, weight, classes)), np.zeros(classes + 1)
        for _ in range(25):
            chance = softmax(line[0] * logits + line[1:])
            expected = np.vstack([(chance * logits).sum(1), chance.T])  # (1 + K, n) of each term
            second = np.diag(np.append(weight @ (chance * logits**2).sum(1), weight @ chance))
            second[0, 1:] = second[1:, 0] = weight @ (chance * logits)
            bend = second - (expected * weight) @ expected.T + prior
            line -= (
                step := np.linalg.solve(bend, expected @ weight - seen + prior @ (line - identity))
            )
            if np.abs(step).max() < 1e-4:
                break
        return cls(max(float(line[0]), _LEAST_SLOPE), line[1:])

    def __call__(self, logits: Any) -> Any:
        """The calibrated logits (n, K), for an array or a tensor."""
        return self.slope * logits + (
            0 if self.intercepts is None else like(self.intercepts, logits)
        )
