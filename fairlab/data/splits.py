"""Cuts records into held-out rows, sources and folds, keeping each person whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import InputError


def hold_out(records: Records, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask over the rows that marks about `share` of them, drawn person by person."""
    return _positions(records.person, rng) < share


def cut_into_sources(records: Records, count: int, rng: np.random.Generator) -> Records:
    """Deal people out to `count` sources of about equal size."""
    source = (_positions(records.person, rng) * count).astype(np.int64)
    if count < 1 or not np.bincount(source, minlength=count).all():
        raise InputError(
            f"{len(records)} training rows can't be cut into {count} sources. Change sources.count."
        )
    names = tuple(str(index) for index in range(count))
    return records.replace(source=source, schema=replace(records.schema, sources=names))


def deal_folds(
    person: np.ndarray, count: int, rng: np.random.Generator, alike_in: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Each row's fold (n,). The folds get equal shares of each value in `alike_in`, each (n,)."""
    _, first, person = np.unique(person, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), *(values[first] for values in alike_in)))
    return (np.argsort(order) % count)[person]


def _positions(person: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Line people up at random. For each row, the share of all rows before its person's middle."""
    _, person, sizes = np.unique(person, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    middle = np.empty(len(sizes))
    middle[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    return middle[person] / len(person)
