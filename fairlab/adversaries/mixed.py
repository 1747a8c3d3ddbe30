"""Different attacks on different sources, at once."""

from collections.abc import Sequence

import numpy as np

from fairlab.adversaries.attacks import ATTACKS
from fairlab.adversaries.per_source import attack_each
from fairlab.data.records import Records
from fairlab.errors import InputError, suggest


def mixed(
    records: Records,
    controlled: Sequence[int],
    rng: np.random.Generator,
    *,
    attacks: Sequence[str],
    strength: float | Sequence[float] = 1.0,
) -> Records:
    """Deal the named attacks out in turn to the controlled sources, taken in random order.

    A name that is listed twice gets twice the sources. `strength` is one share of rows for all
    attacks, or one for each.
    """
    if isinstance(attacks, str) or not attacks:
        raise InputError("adversary.attacks is a list, such as [flip_label,shuffle_protected].")
    if unknown := [name for name in attacks if name not in ATTACKS]:
        raise InputError(f"There is no attack {unknown[0]!r}. {suggest(str(unknown[0]), ATTACKS)}")
    strengths = np.repeat(strength, 1 if np.ndim(strength) else len(attacks)).tolist()
    if len(strengths) != len(attacks):
        raise InputError(f"adversary.strength needs one value, or {len(attacks)}: one an attack.")

    order, plans = rng.permutation(controlled), list(zip(attacks, strengths, strict=True))
    parts = [records[~np.isin(records.source, controlled)]]
    for plan in dict.fromkeys(plans):
        name, share = plan
        sources = [source for turn, source in enumerate(order) if plans[turn % len(plans)] == plan]
        attacked = attack_each(records, sources, rng, attack=ATTACKS[name], strength=share)
        parts.append(attacked[np.isin(attacked.source, sources)])
    return Records.concatenate(parts)
