"""Records from the arrays and DataFrames that Python callers hold. Rows pair up by position."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab.data.bins import MOST_CODES
from fairlab.data.records import EVERYONE, JOIN, Records, Schema
from fairlab.data.user.frames import frame_of, pool_of, read_inputs, sparse_features
from fairlab.data.user.groups import find_groups
from fairlab.data.user.inputs import is_counter
from fairlab.data.user.roles import MAX_CLASSES
from fairlab.data.user.spelling import few, key
from fairlab.errors import InputError, Notice

_GROUPS = "sensitive_features"
_MOST_NUMBERED = 60  # groups that are numbered from 0 or 1, as a label encoder leaves them


def records_from_arrays(X: Any, y: Any) -> tuple[Records, np.ndarray]:
    """The records, all in one group and one source, and the classes as the caller gave them."""
    columns, inputs = ((), sparse_features(X)) if sparse.issparse(X) else read_inputs(frame_of(X))
    label, classes = codes_of("y", y, inputs.shape[0])
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"y must hold from two values to {MAX_CLASSES}, and it holds "
            f"{'one class' if len(classes) == 1 else f'{len(classes):,}'}. Give each row's class."
        )
    if len(classes) > max(len({key(label) for label in classes}), 2):
        raise InputError(
            f"y spells one label in several ways, among {few(list(map(str, classes)), repr)}. "
            "Use one spelling, or number the classes if they really differ."
        )
    schema = Schema("y", tuple(map(str, classes)), "group", (EVERYONE,), columns=columns)
    return Records.of(schema, inputs, label, np.zeros_like(label)), classes


def with_groups(
    records: Records, X: Any, groups: Any, bins: int | Sequence[float] | None = None
) -> tuple[Records, np.ndarray]:
    """The records in their groups, and the groups' names as the caller gave them.

    The schema names the group after a column of `X` that holds it, so that new rows can bring it.
    """
    codes, distinct = codes_of(_GROUPS, groups, len(records))
    given = frame_of(groups)
    is_number = given.shape[1] == 1 and given.dtypes.iloc[0].kind in "iuf"
    if bins is not None and not is_number:
        raise InputError(f"Only one numeric column of {_GROUPS} can be cut into bins.")
    if bins is None and is_number and len(distinct) > MOST_CODES and not are_numbered(distinct):
        raise InputError(
            f"{_GROUPS} is a number with {len(distinct)} values. Set bins=4 or bins=[25, 60] "
            "to compare ranges of it, or convert it to text if each value is a group."
        )
    if len(distinct) < 2:
        raise InputError(f"{_GROUPS} holds a single group. Fairness needs two or more.")

    table = pd.DataFrame() if sparse.issparse(X) else frame_of(X)
    given = frame_of(frame_of(given, [_name(column, table) for _, column in given.items()]))
    names = list(given.columns)
    found, edges = find_groups(pool_of(given), names, bins, categorical=names)
    schema = replace(records.schema, group_name=JOIN.join(names), groups=found.names)
    records = records.replace(schema=replace(schema, group_edges=edges), group=found.codes)
    first = np.unique(found.codes, return_index=True)[1]
    return records, np.array(found.names) if edges else distinct[np.sort(codes[first])]


def notice_unwanted_inputs(records: Records, knows_group: bool) -> None:
    """Name the inputs that the command line would leave out, since every column of `X` is used."""
    groups = records.schema.group_name.split(JOIN)
    for place, column in enumerate(records.schema.columns):
        values = records.inputs[:, place]
        if column.name in groups and not knows_group:
            cause = "is the protected attribute, so the decisions depend on the group itself"
        elif column.levels is None and is_counter(column.name, values[~np.isnan(values)]):
            cause = "looks like an identifier, from which a model learns only the rows' order"
        else:
            continue
        message = f"The input {column.name!r} {cause}. Drop it from X, unless you want that."
        warnings.warn(message, Notice, stacklevel=3)


def codes_of(name: str, values: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the sorted distinct values. Several columns count as one value."""
    frame = pd.DataFrame(values)
    if len(frame) != rows:
        raise InputError(f"X has {rows} rows and {name} has {len(frame)}. Give one for each row.")
    if missing := int(frame.isna().any(axis=1).sum()):
        raise InputError(f"{name} is missing in {missing} rows. Fill it in, or drop those rows.")
    keys = frame.iloc[:, 0] if frame.shape[1] == 1 else pd.MultiIndex.from_frame(frame)
    codes, distinct = pd.factorize(keys, sort=True)
    return codes, np.asarray(distinct)


def _name(group: pd.Series, table: pd.DataFrame) -> str:
    """That of a column of `table` with the same values, or else one that no column has."""
    values = group.to_numpy(object)
    for name, column in table.items():
        if all(
            pd.Series(column.iloc[part].to_numpy(object)).equals(pd.Series(values[part]))
            for part in (slice(50), slice(None))
        ):
            return str(name)
    is_free = not str(group.name).isdigit() and key(group.name) not in map(key, table.columns)
    return str(group.name) if is_free else _GROUPS


def are_numbered(distinct: np.ndarray) -> bool:
    """Whether sorted numbers are codes, and no quantity."""
    is_run = distinct[:1].tolist() in ([0], [1]) and bool((np.diff(distinct) == 1).all())
    return is_run and len(distinct) <= _MOST_NUMBERED
