"""Platt's (1999) scaling: a straight line that calibrates logits on held-out rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

_PRIOR = np.diag([10.0, 0.1])  # precisions that hold the line at the identity when rows are few


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, logits: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Self:
        """Newton's method starts from a flat line, from which it can't overshoot."""
        if not len(label):
            return cls()
        design = np.column_stack([logits, np.ones(len(logits))])
        weight, line = weight / weight.mean(), np.zeros(2)
        for _ in range(25):
            yes = expit(design @ line)
            slope = design.T @ (weight * (yes - label)) + _PRIOR @ (line - [1, 0])
            step = np.linalg.solve((design.T * (weight * yes * (1 - yes))) @ design + _PRIOR, slope)
            line -= step
            if np.abs(step).max() < 1e-6:
                break
        return cls(*line.tolist())

    def __call__(self, logits: Any) -> Any:
        """The calibrated logits, for an array or a tensor."""
        return self.slope * logits + self.intercept


def group_intercepts(
    logits: np.ndarray, label: np.ndarray, group: np.ndarray, weight: np.ndarray, groups: int
) -> np.ndarray:
    """What to add (G,) to each group's logits to calibrate them there: one ridge Newton step."""
    yes = expit(logits)
    miss, bend = (np.bincount(group, weight * v, groups) for v in (label - yes, yes * (1 - yes)))
    return miss / (bend + 10 * weight.mean())
