"""The trade-off between accuracy and leakage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairlab.report.runs import Run


def on_front(accuracy: np.ndarray, leakage: np.ndarray) -> np.ndarray:
    """A mask of the runs for which no other run is as good in both respects and better in one."""
    gain, saving = accuracy - accuracy[:, None], leakage[:, None] - leakage
    return ~((gain >= 0) & (saving >= 0) & ((gain > 0) | (saving > 0))).any(axis=1)


def accuracy_limit(leakage: np.ndarray, groups: dict[str, dict[str, Any]]) -> np.ndarray | None:
    """The highest accuracy possible at each leakage, or None unless there are two groups.

    Predictions with parity gap D reveal the group with balanced accuracy 0.5 + D/2, and closing
    the gap between the base rates costs least in the smaller group.
    """
    if len(groups) != 2 or not all(group["count"] for group in groups.values()):
        return None
    first, second = groups.values()
    smaller = min(first["count"], second["count"]) / (first["count"] + second["count"])
    excess = abs(first["base_rate"] - second["base_rate"]) - 2 * (leakage - 0.5)
    return 1 - smaller * np.maximum(0, excess)


def best_within(runs: Sequence[Run], budget: float) -> Run | None:
    """The most accurate run that leaks at most `budget` and beats the majority baseline.

    All of that is judged on validation data alone.
    """
    allowed = (
        run
        for run in runs
        if (leakage := run.get("leakage.validation_worst")) is not None
        and leakage <= budget
        and run.get("validation.accuracy") > run.get("validation.majority_accuracy")
    )
    return max(allowed, key=lambda run: run.get("validation.accuracy"), default=None)
