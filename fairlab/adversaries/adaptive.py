"""An adversary that tries its attack on a filter until the most corruption gets through."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fairlab.adversaries.mixed import mixed
from fairlab.data.records import Records
from fairlab.errors import InputError, suggest

Filter = Callable[[Records], Any]
"""A defense. Of the `Selection` that it returns, the adversary reads which sources are `kept`."""


def adaptive(
    records: Records,
    controlled: Sequence[int],
    rng: np.random.Generator,
    *,
    against: Filter | str,
    attack: str,
    decoy: str,
    decoy_share: float,
    queries: int,
    filters: Mapping[str, Filter] = {},
) -> Records:
    """Sacrifice some sources as far decoys, and corrupt the rest just enough to pass `against`.

    The strength is found by bisection, in at most `queries` calls of the filter: it rises while
    half of the sources that hide get through. Of the strengths tried, the one that gets the most
    corrupted rows through is used. `against` is a filter, or the name of one in `filters`.
    """
    if not callable(against):
        if against not in filters:
            hint = suggest(str(against), filters)
            raise InputError(f"adversary.against can't be {against!r}. {hint}")
        against = filters[against]
    if not 0 <= decoy_share < 1 or queries < 1:
        raise InputError("Set adversary.decoy_share from 0 to below 1, and queries to 1 or more.")
    if not len(controlled):
        return records

    decoys, hiding = np.split(rng.permutation(controlled), [int(decoy_share * len(controlled))])
    with_decoys = mixed(records, decoys.tolist(), rng, attacks=[decoy])
    bystanders = with_decoys[~np.isin(with_decoys.source, hiding)]
    seed = rng.integers(2**62)

    def forge(strength: float) -> Records:
        same = np.random.default_rng(seed)  # a stronger attack changes the same rows, and more
        forged = mixed(records, hiding.tolist(), same, attacks=[attack], strength=strength)
        return Records.concatenate([bystanders, forged[np.isin(forged.source, hiding)]])

    sizes = np.bincount(records.source)
    smuggled: dict[float, float] = {}  # the corrupted rows that got through, by strength
    low, high, strength = 0.0, 1.0, 1.0
    while len(smuggled) < queries and low < 1:
        passed = np.intersect1d(hiding, against(forge(strength)).kept)
        smuggled[strength] = strength * sizes[passed].sum()
        low, high = (strength, high) if 2 * len(passed) >= len(hiding) else (low, strength)
        strength = (low + high) / 2
    return forge(max(sorted(smuggled), key=smuggled.__getitem__))
