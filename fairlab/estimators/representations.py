"""What a representation leaks and what it keeps, for the arrays that Python callers hold."""

from typing import Any

import numpy as np

from fairlab.data.copies import find_people
from fairlab.errors import InputError
from fairlab.estimators.embeddings import as_array, as_matrix, codes, groups_of, rows_of, seed_of
from fairlab.evaluation.leakage import MIN_PEOPLE, Leakage, Probed, probe_splits
from fairlab.evaluation.retention import shared_neighbours


def measure_leakage(
    X: Any, *, sensitive_features: Any, people: Any = None, seen: Any = None, random_state: Any = 0
) -> Leakage:
    """How well fresh probes read the group from the features `X` (rows, columns).

    `people` says whose row each is, so that no probe is scored on a person it trained on. `seen`
    is true for the rows that an eraser or a network was fitted to. Probes then train on those and
    on the others, and are scored on the others alone.
    """
    features = rows_of(as_matrix(X))
    group, names = groups_of(sensitive_features, len(features))
    person = None if people is None else codes("people", people, len(group))[0]
    array = as_array(features)
    rows = Probed(array, group, None, find_people(array, group, person))

    train, test = None, rows
    if seen is not None:
        index, values = codes("seen", seen, len(group))
        if not set(values.tolist()) <= {False, True}:
            raise InputError("seen must be true or false for each row.")
        is_seen = np.isin(rows.person, rows.person[values.astype(bool)[index]])
        train = rows[is_seen] if is_seen.any() else None
        test = rows[~is_seen]
    seed = seed_of(random_state)
    leakage = probe_splits(
        train, test, None, names=names.tolist(), seed=seed, device=features.device
    )
    if leakage is None:
        raise InputError(
            f"These are too few to measure: two groups need at least {MIN_PEOPLE} people each, "
            "none of whose rows are in `seen`. Add rows, or hold more people out of the fit."
        )
    return leakage


def neighbours_kept(before: Any, after: Any, *, sensitive_features: Any) -> float:
    """The share of each row's 10 nearest neighbours in its group that it still has `after`."""
    first, second = rows_of(as_matrix(before, "before")), rows_of(as_matrix(after, "after"))
    if len(first) != len(second):
        raise InputError(f"before has {len(first)} rows and after has {len(second)}. Pair them up.")
    share = shared_neighbours(first, second, groups_of(sensitive_features, len(first))[0])
    if share is None:
        raise InputError("No group has more than 11 rows, so every row is a neighbour. Add rows.")
    return share
