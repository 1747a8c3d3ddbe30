"""Finds each row's label, group and source in a user's table."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.bins import MOST_CODES
from fairlab.data.records import EVERYONE, JOIN, Records, Schema
from fairlab.data.user.groups import find_groups, groups_of, protected_number
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.pool import Paths, Pool, find_files, passed_over
from fairlab.data.user.sheets import Layout, listed
from fairlab.data.user.spelling import NO_VALUE, Categories, as_text, few, key, numbers
from fairlab.errors import InputError, suggest

MAX_SOURCES, MAX_CLASSES = 2000, 100
YES = frozenset({"1", "yes", "y", "true", "t", "positive", "pos", "+"})
NO = frozenset({"0", "-1", "no", "n", "false", "f", "negative", "neg", "-"})


@dataclass(frozen=True)
class Roles:
    """The columns that are no inputs, and the values of the target that count as positive."""

    target: str
    protected: Sequence[str]
    source: str | None
    person: str | None
    positive: Sequence[str]
    guesses_person: bool  # unless the user named the column, or said that there is none
    weight: str | None = None
    bins: int | Sequence[float] | None = None  # of a protected number
    categorical: Sequence[str] = ()
    for_audit: bool = False  # which needs no protected attribute, and no positive label

    @classmethod
    def of(
        cls,
        target: Any,
        protected: Any,
        source: Any,
        person: Any,
        positive: Any,
        weight: Any = None,
        bins: Any = None,
        categorical: Any = None,
    ) -> Self:
        """From options as a command line gives them, where a name may have become a number."""
        source, person, weight = (None if n is None else str(n) for n in (source, person, weight))
        if len(targets := listed(target)) != 1:
            raise InputError(f"There are {len(targets)} targets. Name one, and train for each.")
        named = None if key(person) == "none" else person
        main = targets[0], listed(protected), source, named, listed(positive)
        return cls(*main, person is None, weight, bins, listed(categorical))

    @property
    def columns(self) -> list[str]:
        names = [self.target, *self.protected, self.source, self.person, self.weight]
        return [name for name in names if name is not None]


@dataclass(frozen=True)
class Labelled:
    """Rows, and their records."""

    pool: Pool
    records: Records

    def with_inputs(self, schema: Schema, inputs: np.ndarray) -> Self:
        return replace(self, records=self.records.replace(schema=schema, inputs=inputs))

    def noting(self, note: str) -> Self:
        return replace(self, pool=self.pool.noting(note))

    def without(self, rows: np.ndarray, reason: str) -> Self:
        """Drop the rows of a mask, and say so."""
        if not rows.any():
            return self
        pool = self.pool.without(rows, reason)
        return type(self)(pool, self.records[~rows].replace(row=np.arange(len(pool))))


def read_labelled(path: Paths, test: Paths | None, roles: Roles, layout: Layout) -> list[Labelled]:
    """The training rows and any trusted test rows, as yet without inputs and people."""
    deciding = [key(name) for name in (roles.target, *roles.protected, roles.source) if name]
    needs_group = not roles.for_audit or roles.bins is not None
    if (needs_group and not roles.protected) or len(set(deciding)) < len(deciding):
        raise InputError("The target, the protected attribute and the source each need a column.")
    test_files = [] if test is None else find_files(test)
    files = [file for file in find_files(path) if not any(map(file.samefile, test_files))]
    if not files:
        raise InputError("The test file is the training file. Name another one, or none.")
    pool = Pool.read(files, roles.columns, layout)
    if pool.missing:
        _check_missing(pool.without_fillers(), roles)
    pool = _complete(pool, roles)
    if others := passed_over(path):
        pool = pool.noting(f"Not read, unless you name them: {few(others)}.")
    training = _training(pool, roles)
    if test is None:
        return [training]
    held = Pool.read(test_files, roles.columns, layout)
    weight = roles.weight if roles.weight and held.has(roles.weight) else None
    if weight != roles.weight:
        held = held.noting(f"There is no column {roles.weight!r}, so each row has the weight 1.")
    roles = replace(roles, source=None, weight=weight)
    held = _complete(held, roles)
    return [training, _testing(held, training, roles)]


def identities_of(*parts: Labelled) -> tuple[dict[str, np.ndarray], ...]:
    """Where each row stands in the user's files, whichever rows were dropped before it."""
    return tuple({"file": part.pool.file, "row": part.pool.place} for part in parts)


def notes_of(training: Labelled, test: Labelled | None = None) -> tuple[str, ...]:
    """What was read, and what was dropped on the way."""
    records, schema = training.records, training.records.schema

    def sizes(names: Sequence[str], codes: np.ndarray) -> str:
        counts = np.bincount(codes, minlength=len(names))
        return few([f"{name!r} {size:,}" for name, size in zip(names, counts, strict=True)])

    name, levels = schema.label_name, schema.label_levels
    labels = f"{records.label.mean():.1%} have {name!r} = {levels[1]!r}, against {levels[0]!r}"
    if len(levels) > 2:
        labels = f"{name!r} has {len(levels)} classes: {sizes(levels, records.label)}"
    return (
        f"{len(records):,} rows; {labels}.",
        *([f"Groups: {sizes(schema.groups, records.group)}."] if schema.group_name else []),
        *training.pool.notes,
        *(f"Test file: {note}" for note in (test.pool.notes if test else ())),
    )


def _check_missing(pool: Pool, roles: Roles) -> None:
    """Refuse a code for missing values that takes away a side of the label, or of the groups."""

    def check(name: str, blanks: Collection[str], positive: set[str], what: str) -> None:
        values = Categories.of(pool.cells[name], blanks)
        lost = [n for k, n in zip(values.keys, values.names, strict=True) if k in pool.missing]
        left = set(values.keys) - pool.missing - {""}
        if lost and (len(left) < 2 or left <= positive or positive & pool.missing):
            raise InputError(
                f"The option `missing` applies to every column, so it also blanks "
                f"{few(lost, repr)} in {name!r}, which leaves no two {what} to compare. Take that "
                "value out of `missing`, and empty the cells that it was meant for in the file."
            )

    target = pool.require(roles.target)
    check(target, no_label(pool, target), set(map(key, roles.positive)), "classes")
    if len(roles.protected) == 1:
        check(pool.require(roles.protected[0]), NO_VALUE, set(), "groups")


def no_label(pool: Pool, target: str) -> Collection[str]:
    """The keys that stand for no label. Beside "+", a "-" is a label."""
    is_signs = pc.any(pc.equal(as_text(pool.cells[target]), "+")).as_py()
    return (NO_VALUE - {"-"} if is_signs else NO_VALUE) | {"na"}


def _complete(pool: Pool, roles: Roles) -> Pool:
    """The rows that have a label, a group and a source."""
    target = pool.require(roles.target)
    needed = {target: no_label(pool, target)}
    needed |= {pool.require(name): NO_VALUE for name in roles.protected}
    needed |= {} if roles.source is None else {pool.require(roles.source): NO_VALUE}
    pool = whole = pool.without_fillers()
    for name, missing in needed.items():
        pool = pool.without(pool.categories(name, missing).among({""}), f"without a {name!r}")
    if roles.bins is not None:
        name = pool.find(roles.protected[0])
        pool = pool.without(
            np.isnan(protected_number(pool, roles.protected)), f"without a {name!r}"
        )
    if (weight := weights_of(pool, roles.weight)) is not None:
        pool = pool.without(weight == 0, "whose weight is 0")
    if len(pool) < len(whole):
        left = {"", *map(key, _sources(pool, roles.source)[0])}
        if lost := [name for name in _sources(whole, roles.source)[0] if key(name) not in left]:
            pool = pool.noting(f"No row is left of the source(s) {few(lost, repr)}.")
    return pool


def _training(pool: Pool, roles: Roles) -> Labelled:
    target = pool.find(roles.target)
    values = pool.categories(target, ())
    levels, label = _labels(target, values, roles)
    groups = Categories(np.zeros(len(pool), dtype=np.int64), (EVERYONE,), (EVERYONE,))
    edges: tuple[float, ...] = ()
    if roles.protected:
        groups, edges = find_groups(pool, roles.protected, roles.bins, roles.categorical)
    group_name = JOIN.join(map(pool.find, roles.protected))
    sources, source = _sources(pool, roles.source)
    missing = tuple(sorted(pool.missing))
    schema = Schema(
        target, levels, group_name, groups.names, sources, missing=missing, group_edges=edges
    )
    schema = replace(schema, negative_is_list=levels[0] not in values.names)
    nothing = np.empty((len(pool), 0), dtype=np.float32)
    weight = weights_of(pool, roles.weight)
    return Labelled(pool, Records.of(schema, nothing, label, groups.codes, source, weight=weight))


def _testing(pool: Pool, training: Labelled, roles: Roles) -> Labelled:
    schema = training.records.schema
    known = training.pool.categories(schema.label_name, ())
    labels = pool.categories(pool.find(roles.target), ())
    if unknown := [name for name in labels.names if key(name) not in known.keys]:
        raise InputError(
            f"The test file has the label {unknown[0]!r}, which the training rows don't. "
            f"{suggest(unknown[0], known.names)}"
        )
    label = labels.positions(schema.label_levels)
    if len(schema.label_levels) == 2:
        label = labels.among(_positive(schema.label_name, known, roles.positive))
    nothing = np.empty((len(pool), 0), dtype=np.float32)
    group, weight = groups_of(pool, schema), weights_of(pool, roles.weight)
    return Labelled(pool, Records.of(schema, nothing, label, group, weight=weight))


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


def _labels(target: str, labels: Categories, roles: Roles) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes' names, and each row's class."""
    count, is_free = len(labels.keys), not roles.positive and not evident_positive(labels.keys)
    if is_free and count >= 3 - roles.for_audit:
        values = np.fmax(*(numbers(pa.array(labels.names), mark) for mark in ".,"))
        if count > MAX_CLASSES or (count > MOST_CODES and (values % 1 > 0).any()):
            kind = "is continuous, with" if np.isfinite(values).mean() > 0.9 else "has"
            raise InputError(
                f"{target!r} {kind} {count:,} values, and fairlab predicts up to {MAX_CLASSES} "
                "classes. Cut it into ranges, or name some values with the option `positive`."
            )
        return labels.names, labels.codes
    positive = _positive(target, labels, roles.positive)
    sides = tuple(
        few([n for k, n in zip(labels.keys, labels.names, strict=True) if (k in positive) == side])
        for side in (False, True)
    )
    return sides, labels.among(positive)


def evident_positive(keys: Collection[str]) -> set[str]:
    """The key of the positive label, if there are two and their names say which it is."""
    is_pair = len(keys) == 2 and len(NO.intersection(keys)) == 1
    return set(YES.intersection(keys) if is_pair else ())


def _positive(target: str, labels: Categories, named: Sequence[str]) -> set[str]:
    """The keys of the positive labels: those named, or else the evident one of two."""
    found = f"{target!r} has {len(labels.keys):,} value(s): {few(labels.names, repr)}."
    if len(labels.keys) < 2:
        raise InputError(f"{found} A label needs two; name another target column.")
    if unknown := [name for name in named if key(name) not in labels.keys]:
        raise InputError(f"{found} The option `positive` names {unknown[0]!r}, which isn't one.")
    positive = set(map(key, named)) or evident_positive(labels.keys)
    if not positive:
        raise InputError(f"{found} Say which of them count as positive with the option `positive`.")
    if len(positive) == len(labels.keys):
        raise InputError(
            f"{found} The option `positive` names them all. Leave out the negative ones."
        )
    return positive


def _sources(pool: Pool, column: str | None) -> tuple[tuple[str, ...], np.ndarray | None]:
    if column is not None:
        found = pool.categories(pool.find(column))
        names, source = found.names, found.codes
    elif len(pool.files) > 1:
        present, source = np.unique(pool.file, return_inverse=True)
        names = _file_names([pool.files[index].absolute() for index in present])
    else:
        return (), None
    if len(names) > MAX_SOURCES:
        raise InputError(
            f"There are {len(names):,} sources, over the limit of {MAX_SOURCES:,}. "
            "Check that the source column is the right one, or merge small sources."
        )
    return names, source


def _file_names(files: list[Path]) -> tuple[str, ...]:
    """The files' stems, or as much more of their paths as it takes to tell them apart."""
    stems = tuple(file.stem for file in files)
    if len(set(stems)) == len(stems):
        return stems
    return tuple(file.relative_to(os.path.commonpath(files)).as_posix() for file in files)
