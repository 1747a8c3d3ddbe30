"""The assessment from Python, and of a user's files."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab.data.arrays import are_numbered
from fairlab.data.user.decisions import Decided, Question
from fairlab.data.user.frames import frame_of, pool_of
from fairlab.data.user.sheets import listed
from fairlab.data.user.spelling import key
from fairlab.errors import InputError, Notice
from fairlab.evaluation.assessment import Assessment

_ARGUMENTS = {"prediction": "y_pred", "score": "scores", "positive": "pos_label"}


def measure_fairness(
    y_true: Any,
    y_pred: Any = None,
    *,
    sensitive_features: Any,
    scores: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    sample_weight: Any = None,
    people: Any = None,
    strata: Any = None,
    bins: int | Sequence[float] | None = None,
) -> Assessment:
    """How decisions treat each group, with 95% intervals. Arguments are matched by position.

    `y_true` may be None. Without `y_pred`, `scores` of `threshold` or more are positive. `scores`
    are the positive label's (n,), or the sorted classes' (n, K), as `predict_proba` gives them.
    Several columns of `sensitive_features` are intersected. Rows with the same entry in `people`
    are not taken as independent, and groups are compared only within each of the `strata`.
    """
    given = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight, "people": people}
    given |= {"sensitive_features": sensitive_features, "scores": scores, "strata": strata}
    tables = {name: frame_of(values) for name, values in given.items() if values is not None}
    names = {name: _columns(name, tables) for name in tables}
    table = pd.concat(
        [frame_of(t, names[name]).reset_index(drop=True) for name, t in tables.items()], axis=1
    )
    one = {name: columns[0] for name, columns in names.items()}
    groups = names["sensitive_features"]
    try:
        question = Question(
            *(groups, one.get("y_true"), one.get("y_pred"), names.get("scores", ()), threshold),
            *(listed(pos_label), one.get("sample_weight"), one.get("people")),
            *(names.get("strata", ()), bins, [g for g in groups if _are_codes(table[g])]),
        )
        decided = question.read(pool_of(table, question.score))
    except InputError as error:
        said = re.sub(r"[Tt]he option `(\w+)`", lambda m: _ARGUMENTS.get(m[1], m[1]), str(error))
        raise InputError(said) from None
    for note in decided.pool.notes:
        warnings.warn(note, Notice, stacklevel=2)
    found = assess(decided)
    if len(groups) == 1 and bins is None:  # the groups go by the caller's values, and not by text
        member = np.empty(len(decided.rows.schema.groups), int)
        member[decided.rows.group] = decided.pool.place
        own = dict(zip(decided.rows.schema.groups, table[groups[0]][member], strict=True))
        for line in found.groups:
            line["group"] = own[line["group"]]
    return found


def assess(decided: Decided) -> Assessment:
    has_labels = bool(decided.rows.schema.label_name)
    return Assessment.of(
        decided.decisions, decided.rows, decided.scores, decided.strata, has_labels=has_labels
    )


def _are_codes(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf" or are_numbered(np.unique(column.dropna().unique()))


def _columns(name: str, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Names for the columns of one argument."""
    (rows, width), expected = tables[name].shape, len(tables["sensitive_features"])
    if rows != expected or not rows:
        raise InputError(
            f"{name} has {rows} rows and sensitive_features has {expected}. Give one for each row."
        )
    if width == 1:
        return [name]
    if name in ("sensitive_features", "strata"):
        return [f"{name}[{column}]" for column in tables[name].columns]
    if name != "scores":
        raise InputError(f"{name} has {width} columns. Give one, or pass probabilities as scores.")
    labels = (tables[each].iloc[:, 0].dropna() for each in ("y_true", "y_pred") if each in tables)
    if len(classes := sorted(set().union(*(each.unique() for each in labels)))) != width:
        raise InputError(f"scores has {width} columns for {len(classes)} classes. Give one each.")
    return [f"scores_{key(label)}" for label in classes]
