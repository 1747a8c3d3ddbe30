"""The protected attributes of the built-in tables, and the groups that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairlab.data.bins import bin_names, binned
from fairlab.data.records import JOIN
from fairlab.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

OFFERED = "sex", "race", "white", "age", "young"  # what the option `group` can name in most tables


@dataclass(frozen=True)
class Attribute:
    """One way to divide a table's rows into groups."""

    name: str
    inputs: tuple[str, ...]  # the columns that record it, which the group replaces
    groups: tuple[str, ...]
    codes: np.ndarray  # (n,) index into `groups`
    edges: tuple[float, ...] = ()  # where the groups are bins of a number


def chosen(group: str | Sequence[str], offered: Sequence[str] = OFFERED) -> tuple[str, ...]:
    """The attributes that the option `group` names: one, or several to intersect."""
    several = isinstance(group, Sequence) and not isinstance(group, str) and len(group) > 0
    names = tuple(dict.fromkeys(map(str, group if several else [group])))
    if unknown := [name for name in names if name not in offered]:
        raise InputError(f"This table has no group {unknown[0]!r}. {suggest(unknown[0], offered)}")
    return names


def by_sex(female: "pd.Series", *inputs: str) -> dict[str, Attribute]:
    """The attribute `sex`. Here and below, `inputs` names the columns that record it."""
    return {"sex": Attribute("sex", inputs, ("male", "female"), female.to_numpy(int))}


def by_race(race: "pd.Series", *inputs: str, white: str = "White") -> dict[str, Attribute]:
    """The attributes `race`, with all its groups, and `white`, which sets one against the rest."""
    codes, names = race.factorize(sort=True)
    return {
        "race": Attribute("race", inputs, tuple(names), codes),
        "white": Attribute("white", inputs, ("white", "not white"), (race != white).to_numpy(int)),
    }


def by_age(
    age: "pd.Series", *inputs: str, edges: tuple[int, int] = (26, 46)
) -> dict[str, Attribute]:
    """The attributes `age`, with three groups, and `young`, the first of them against the rest."""
    return {
        option: Attribute("age", inputs, bin_names(cuts), binned(age.to_numpy(), cuts), cuts)
        for option, cuts in (("age", edges), ("young", edges[:1]))
    }


def intersect(parts: Sequence[Attribute]) -> Attribute:
    """One attribute whose groups are those combinations of the parts' groups that occur."""
    if len(parts) == 1:
        return parts[0]
    found, codes = np.unique([part.codes for part in parts], axis=1, return_inverse=True)
    names = zip(*(np.take(p.groups, row) for p, row in zip(parts, found, strict=True)), strict=True)
    inputs = tuple(name for part in parts for name in part.inputs)
    joined = JOIN.join(part.name for part in parts)
    return Attribute(joined, inputs, tuple(map(JOIN.join, names)), codes.ravel())
