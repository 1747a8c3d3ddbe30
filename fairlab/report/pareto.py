"""The trade-off between accuracy and leakage."""

from typing import Any

import numpy as np
import pandas as pd


def on_front(accuracy: np.ndarray, leakage: np.ndarray) -> np.ndarray:
    """A mask of the runs for which no other run is as good in both respects and better in one."""
    gain, saving = accuracy - accuracy[:, None], leakage[:, None] - leakage
    return ~((gain >= 0) & (saving >= 0) & ((gain > 0) | (saving > 0))).any(axis=1)


def accuracy_limit(leakage: np.ndarray, groups: dict[str, dict[str, Any]]) -> np.ndarray | None:
    """The highest accuracy possible at each leakage, or None unless groups and classes are two.

    Predictions with parity gap D reveal the group with balanced accuracy 0.5 + D/2, and closing
    the gap between the base rates costs least in the smaller group.
    """
    if len(groups) != 2 or not all(g.get("base_rate") is not None for g in groups.values()):
        return None
    first, second = groups.values()
    smaller = min(first["count"], second["count"]) / (first["count"] + second["count"])
    excess = abs(first["base_rate"] - second["base_rate"]) - 2 * (leakage - 0.5)
    return 1 - smaller * np.maximum(0, excess)


def best_within(runs: pd.DataFrame, budget: float) -> pd.Series | None:
    """The most accurate run that leaks at most `budget` and beats the majority baseline.

    All of that is judged on validation data alone.
    """
    is_useful = runs.validation_accuracy > runs.validation_majority
    allowed = runs[is_useful & (runs.validation_leakage <= 100 * budget)]
    return None if allowed.empty else allowed.iloc[allowed.validation_accuracy.argmax()]
