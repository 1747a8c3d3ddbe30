"""The notice for a model that gives nearly everyone the same decision."""

import warnings

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import Notice

_NEARLY_ALL = 0.98


def notice_one_decision(decisions: np.ndarray, rows: Records, name: str, remedy: str = "") -> None:
    """Warn if nearly all `decisions` (n,) are the same. The message calls the rows `name`."""
    usual = int(np.average(decisions, weights=rows.weight) > 0.5)
    decided = np.average(decisions == usual, weights=rows.weight)
    true = np.average(rows.label == usual, weights=rows.weight)
    # Where the other label is rare, a good model decides for it rarely too.
    if decided >= _NEARLY_ALL and 1 - decided <= (1 - true) / 2:
        message = (
            f"The model decides {rows.schema.label_levels[usual]!r} for {decided:.1%} of the "
            f"{name}, of which {true:.1%} have that label. One decision for nearly everyone has a "
            f"small gap, but that doesn't make it a fair or a useful model. {remedy}"
        )
        warnings.warn(message.strip(), Notice, stacklevel=4)
