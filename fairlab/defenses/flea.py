"""FLEA's selection rule (Iofinova, Konstantinov and Lampert 2022)."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fairlab.data.records import Records
from fairlab.defenses.distances import DISTANCES, distances
from fairlab.defenses.selection import Selection, assumed_clean
from fairlab.errors import InputError, suggest

_COMBINATIONS = {"sum": np.add, "max": np.maximum}


def flea(
    records: Records,
    *,
    max_corrupted: int | None,
    scores: Sequence[str] = tuple(DISTANCES),
    combine: str = "sum",
    device: str = "cpu",
    store: bool = True,
) -> Selection:
    """Keep the K = N - `max_corrupted` sources that lie closest to a majority of the others."""
    clean = assumed_clean(len(records.schema.sources), max_corrupted)
    parts = distances(records, scores, device, store=store)
    return replace(select(parts.values(), clean, combine), parts=parts)


def select(matrices: Iterable[np.ndarray], clean: int, combine: str) -> Selection:
    """A source's score is its K-th smallest distance, its own zero included. The K lowest stay."""
    if combine not in _COMBINATIONS:
        raise InputError(f"FLEA can't combine by {combine!r}. {suggest(combine, _COMBINATIONS)}")
    d = _COMBINATIONS[combine].reduce(list(matrices))
    score = np.sort(d, axis=1)[:, clean - 1]
    return Selection.keeping(np.argsort(score, kind="stable")[:clean], scores=score, distances=d)
