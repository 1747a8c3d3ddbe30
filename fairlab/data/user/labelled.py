"""The training rows and any trusted test rows of a user's table, from files to a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fairlab.data.copies import join
from fairlab.data.records import EVERYONE, JOIN, Dataset, Records, Schema
from fairlab.data.user.groups import find_groups, groups_of
from fairlab.data.user.pool import Paths, Pool, find_files, passed_over
from fairlab.data.user.roles import (
    Roles,
    check_missing,
    classes_of,
    complete_rows,
    sources_of,
    weights_of,
)
from fairlab.data.user.sheets import Layout, listed
from fairlab.data.user.spelling import Categories, few, key
from fairlab.errors import InputError, suggest

_EFFECT = "stay on one side of every split, and count once in an audit."


@dataclass(frozen=True)
class Labelled:
    """Rows, and their records."""

    pool: Pool
    records: Records

    def having(self, **fields: Any) -> Self:
        """With some fields of the records changed."""
        return replace(self, records=self.records.replace(**fields))

    def noting(self, note: str) -> Self:
        return replace(self, pool=self.pool.noting(note))

    def without(self, rows: np.ndarray, reason: str) -> Self:
        """Drop the rows of a mask, and say so."""
        pool = self.pool.without(rows, reason)
        return type(self)(pool, self.records[~rows].replace(row=np.arange(len(pool))))


def read_labelled(path: Paths, test: Paths | None, roles: Roles, layout: Layout) -> list[Labelled]:
    """The training rows and any test rows, as yet without inputs and people."""
    test_files = [] if test is None else find_files(test)
    files = [file for file in find_files(path) if not any(map(file.samefile, test_files))]
    if not files:
        raise InputError("The test file is the training file. Name another one, or none.")
    pool = Pool.read(files, roles.columns, layout).noting(*passed_over(path))
    training = _training(pool, roles)
    if test is None:
        return [training]
    return [training, _testing(Pool.read(test_files, roles.columns, layout), training, roles)]


def keep_together(
    parts: Sequence[Labelled], copies: np.ndarray, columns: dict[str, np.ndarray]
) -> list[Labelled]:
    """Set each row's person, and drop the training rows whose person is in the test file.

    The `copies` and the `columns` that name people cover the rows of all parts.
    """
    person, size = join(*columns.values(), copies), len(parts[0].pool)
    training = parts[0].having(person=join(person[:size]))
    for name, codes in columns.items():
        if (count := len(np.unique(codes[:size]))) < size:
            found = f"{name!r} names {count:,} people in {size:,} rows."
            training = training.noting(f"{found} One person's rows {_EFFECT}")
    if count := int(np.count_nonzero(copies[:size] != np.arange(size))):
        found = f"{count:,} of {size:,} rows repeat the inputs of an earlier row exactly."
        training = training.noting(f"{found} Such copies {_EFFECT}")
    if (is_known := np.isin(person[:size], person[size:])).any():
        is_copy = np.isin(copies[:size], copies[size:])
        training = training.without(is_copy, "that the test file has too")
        training = training.without(is_known[~is_copy], "of people who are in the test file too")
    return [training, *(test.having(person=join(person[size:])) for test in parts[1:])]


def as_dataset(parts: Sequence[Labelled], *more_notes: str) -> Dataset:
    """With notes on what was read and dropped, and with each row's place in the user's files."""
    records, schema = parts[0].records, parts[0].records.schema

    def sizes(names: Sequence[str], codes: np.ndarray) -> str:
        counts = np.bincount(codes, minlength=len(names))
        return few([f"{name!r} {size:,}" for name, size in zip(names, counts, strict=True)])

    name, levels = schema.label_name, schema.label_levels
    labels = f"{records.label.mean():.1%} have {name!r} = {levels[1]!r}, against {levels[0]!r}"
    if len(levels) > 2:
        labels = f"{name!r} has {len(levels)} classes: {sizes(levels, records.label)}"
    notes = (
        f"{len(records):,} rows; {labels}.",
        *([f"Groups: {sizes(schema.groups, records.group)}."] if schema.group_name else []),
        *parts[0].pool.notes,
        *(f"Test file: {note}" for test in parts[1:] for note in test.pool.notes),
        *more_notes,
    )
    places = tuple({"file": part.pool.file, "row": part.pool.place} for part in parts)
    test = parts[1].records if parts[1:] else None
    return Dataset(records, test, known_clean=False, notes=notes, identities=places)


def _complete(pool: Pool, roles: Roles, source: str | None, weight: str | None) -> Pool:
    binned = roles.protected[: roles.bins is not None]
    return complete_rows(pool, [roles.target], roles.protected + listed(source), binned, weight)


def _training(whole: Pool, roles: Roles) -> Labelled:
    if whole.missing:
        check_missing(whole, roles.target, roles.positive)
        if len(roles.protected) == 1:
            check_missing(whole, roles.protected[0])
    pool = _complete(whole, roles, roles.source, roles.weight)
    sources, source = sources_of(pool, roles.source)
    if len(pool) < len(whole):
        left = {"", *map(key, sources)}
        if lost := [name for name in sources_of(whole, roles.source)[0] if key(name) not in left]:
            pool = pool.noting(f"No row is left of the source(s) {few(lost, repr)}.")
    target, values = pool.find(roles.target), pool.categories(roles.target, ())
    levels, label = classes_of(target, values, roles)
    groups = Categories(np.zeros(len(pool), dtype=np.int64), (EVERYONE,), (EVERYONE,))
    edges: tuple[float, ...] = ()
    if roles.protected:
        groups, edges = find_groups(pool, roles.protected, roles.bins, roles.categorical)
    schema = Schema(
        *(target, levels, JOIN.join(map(pool.find, roles.protected)), groups.names, sources),
        missing=tuple(sorted(pool.missing)),
        group_edges=edges,
        negative_is_list=levels[0] not in values.names,
    )
    nothing, weight = np.empty((len(pool), 0)), weights_of(pool, roles.weight)
    return Labelled(pool, Records.of(schema, nothing, label, groups.codes, source, weight=weight))


def _testing(pool: Pool, training: Labelled, roles: Roles) -> Labelled:
    schema, column = training.records.schema, roles.weight
    if column and not pool.has(column):
        pool, column = pool.noting(f"There is no column {column!r}, so each weight is 1."), None
    pool = _complete(pool, roles, None, column)
    known, labels = (rows.categories(roles.target, ()) for rows in (training.pool, pool))
    if unknown := [name for name in labels.names if key(name) not in known.keys]:
        raise InputError(
            f"The test file has the label {unknown[0]!r}, which the training rows don't. "
            f"{suggest(unknown[0], known.names)}"
        )
    classes = training.records.label[np.unique(known.codes, return_index=True)[1]]
    label, group = classes[labels.positions(known.names)], groups_of(pool, schema)
    nothing, weight = np.empty((len(pool), 0)), weights_of(pool, column)
    return Labelled(pool, Records.of(schema, nothing, label, group, weight=weight))
