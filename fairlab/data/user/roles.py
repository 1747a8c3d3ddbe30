"""The columns of a user's table that are no inputs: the label, the source and the weight."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fairlab.data.bins import MOST_CODES
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.pool import Pool
from fairlab.data.user.sheets import listed
from fairlab.data.user.spelling import NO_VALUE, Categories, few, key, numbers_among
from fairlab.errors import InputError

MAX_SOURCES, MAX_CLASSES = 2000, 100
YES = frozenset({"1", "yes", "y", "true", "t", "positive", "pos", "+"})
NO = frozenset({"0", "-1", "no", "n", "false", "f", "negative", "neg", "-"})


class Roles:
    """Which column is which, from options in which a command line may have made a name a number."""

    def __init__(
        self,
        target: Any,
        protected: Any,
        source: Any,
        person: Any,
        positive: Any,
        weight: Any,
        bins: int | Sequence[float] | None,
        categorical: Any,
        for_audit: bool = False,  # which needs no protected attribute, and no positive label
    ) -> None:
        if len(targets := listed(target)) != 1:
            raise InputError(f"There are {len(targets)} targets. Name one, and train for each.")
        self.target, self.protected, self.positive = targets[0], listed(protected), listed(positive)
        self.source, self.weight = (None if n is None else str(n) for n in (source, weight))
        self.bins, self.categorical, self.for_audit = bins, listed(categorical), for_audit
        self.guesses_person = person is None
        self.person = None if key(person) == "none" else str(person)
        deciding = [self.target, *self.protected, *listed(source)]
        self.columns = [*deciding, *listed(self.person), *listed(weight)]
        lacks_group = not self.protected and (not for_audit or bins is not None)
        if lacks_group or len(set(map(key, deciding))) < len(deciding):
            raise InputError(
                "The target, the protected attribute and the source each need a column."
            )


def complete_rows(
    pool: Pool,
    labels: Iterable[str],
    categories: Iterable[str],
    numbers: Iterable[str],
    weight: str | None,
) -> Pool:
    """The rows that have a value in each of these columns, and a weight above 0."""
    for name in map(pool.require, labels):
        found = pool.categories(name, NO_VALUE - {"-"} | {"na"})
        blanks = {""} if "+" in found.keys else {"", "-"}  # beside "+", a "-" is a label
        pool = pool.without(found.among(blanks), f"without a {name!r}")
    for name in map(pool.require, categories):
        pool = pool.without(pool.categories(name).among({""}), f"without a {name!r}")
    for name in map(pool.require, numbers):
        pool = pool.without(np.isnan(read_numbers(pool, name).strict()), f"without a {name!r}")
    weights = weights_of(pool, weight)
    return pool if weights is None else pool.without(weights == 0, "whose weight is 0")


def check_missing(pool: Pool, name: str, positive: Sequence[str] = ()) -> None:
    """Refuse a code for missing values that takes away a side of the label, or of the groups."""
    values, wanted = (
        Categories.of(pool.cells[pool.require(name)], NO_VALUE),
        set(map(key, positive)),
    )
    lost = [value for value in values.names if key(value) in pool.missing]
    left = set(values.keys) - pool.missing - {""}
    if lost and (len(left) < 2 or left <= wanted or wanted & pool.missing):
        raise InputError(
            f"The option `missing` applies to every column, so it also blanks {few(lost, repr)} "
            f"in {name!r}, which leaves no two values to compare. Take that value out of "
            "`missing`, and empty the cells that it was meant for in the file."
        )


def classes_of(target: str, labels: Categories, roles: Roles) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes' names, and each row's class."""
    count, names = len(labels.keys), dict(zip(labels.keys, labels.names, strict=True))
    found = f"{target!r} has {count:,} value(s): {few(labels.names, repr)}."
    if count < 2:
        raise InputError(f"{found} A label needs two; name another target column.")
    if positive := named_positive(names, roles.positive, found) or evident_positive(names):
        return two_sides(names, positive), labels.among(positive)
    if count == 2 and not roles.for_audit:
        raise InputError(f"{found} Say which of them count as positive with the option `positive`.")
    values = numbers_among(labels.names)
    if count > MAX_CLASSES or (count > MOST_CODES and (values % 1 > 0).any()):
        kind = "is continuous, with" if np.isfinite(values).mean() > 0.9 else "has"
        raise InputError(
            f"{target!r} {kind} {count:,} values, and fairlab predicts up to {MAX_CLASSES} "
            "classes. Cut it into ranges, or name some values with the option `positive`."
        )
    return labels.names, labels.codes


def evident_positive(keys: Collection[str]) -> set[str]:
    """The key of the positive label, if there are two and their names say which it is."""
    is_pair = len(keys) == 2 and len(NO.intersection(keys)) == 1
    return set(YES.intersection(keys) if is_pair else ())


def named_positive(keys: Collection[str], named: Sequence[str], found: str) -> set[str]:
    """The keys of the labels that the user has `named`. An error begins with what was `found`."""
    if unknown := [name for name in named if key(name) not in keys]:
        raise InputError(f"{found} The option `positive` names {unknown[0]!r}, which isn't one.")
    if len(positive := set(map(key, named))) == len(keys) > 0:
        raise InputError(f"{found} The option `positive` names them all. Leave out the others.")
    return positive


def two_sides(names: Mapping[str, str], positive: Collection[str]) -> tuple[str, str]:
    """The names of the negative and the positive class, from each label's name under its key."""
    no, yes = ([name for k, name in names.items() if (k in positive) == side] for side in (0, 1))
    return few(no) or "negative", few(yes) or "positive"


def weights_of(pool: Pool, column: str | None) -> np.ndarray | None:
    if column is None:
        return None
    weight = read_numbers(pool, pool.require(column)).strict()
    if wrong := np.count_nonzero(~(weight >= 0)):
        raise InputError(
            f"{wrong:,} row(s) of {pool.files[0]} have a missing or negative {column!r}. "
            "Give each row a weight of 0 or more."
        )
    return weight


def sources_of(pool: Pool, column: str | None) -> tuple[tuple[str, ...], np.ndarray | None]:
    """The sources' names, and each row's source. Without a column, several files are one each."""
    if column is not None:
        found = pool.categories(column)
        names, source = found.names, found.codes
    elif len(pool.files) > 1:
        present, source = np.unique(pool.file, return_inverse=True)
        files = [pool.files[index].absolute() for index in present]
        if len(set(names := tuple(file.stem for file in files))) < len(files):
            names = tuple(file.relative_to(os.path.commonpath(files)).as_posix() for file in files)
    else:
        return (), None
    if len(names) > MAX_SOURCES:
        raise InputError(
            f"There are {len(names):,} sources, over the limit of {MAX_SOURCES:,}. "
            "Check that the source column is the right one, or merge small sources."
        )
    return names, source
