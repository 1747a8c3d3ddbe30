"""What a defense returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fairlab.errors import InputError


@dataclass(frozen=True)
class Selection:
    """Sets of sources to train on, one model a set. A filter returns a single set."""

    sets: tuple[tuple[int, ...], ...]
    scores: np.ndarray | None = None  # (sources,), the higher the more suspect
    distances: np.ndarray | None = None  # (sources, sources)
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # that `distances` is made of
    reasons: tuple[str, ...] | None = None  # one for each source
    flagged: tuple[int, ...] = ()  # kept sources that a person should look at

    @classmethod
    def keeping(cls, kept: Iterable[int], **evidence: Any) -> Self:
        return cls((tuple(sorted(map(int, kept))),), **evidence)

    @property
    def kept(self) -> list[int]:
        """Every source that some model is trained on."""
        return sorted({source for sources in self.sets for source in sources})


def assumed_clean(sources: int, max_corrupted: int | None) -> int:
    """K, the number of sources taken to be clean, which has to be a majority."""
    if max_corrupted is None:
        raise InputError(
            "This method must be told how many sources may be corrupted. "
            "Set sources.max_corrupted, or use consensus, which needs no count."
        )
    if not isinstance(max_corrupted, int | np.integer):
        raise InputError(f"max_corrupted is a whole number of sources, not {max_corrupted!r}.")
    if not 0 <= max_corrupted < sources / 2:
        raise InputError(
            f"Can't tolerate {max_corrupted} corrupted sources of {sources}: the clean ones must "
            f"be a majority. Set `max_corrupted` between 0 and {(sources - 1) // 2}."
        )
    return sources - max_corrupted
