"""Keeps together the rows that are not independent: those of one person, and exact copies."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fairlab.data.copies import join
from fairlab.data.user import people
from fairlab.data.user.identifiers import may_name_people
from fairlab.data.user.inputs import DATE, names_the_source
from fairlab.data.user.roles import Labelled, Roles
from fairlab.data.user.spelling import as_text, is_opaque

_CODE = r"^\S*\pL\S*\d|^\S*\d\S*\pL\S*$|^\pL+ \d+$|@"  # P0012, 7f3a, "person 12", an address
_SAMPLE = 20_000  # rows, among which even a large table repeats hundreds of its people
_EFFECT = "stay on one side of every split, and count once in an audit."


def find_person_columns(
    parts: Sequence[Labelled],
    roles: Roles,
    copies: np.ndarray,
    undeclared: Sequence[str],
    ignored: Collection[str] = (),
) -> dict[str, np.ndarray]:
    """The column that the user named, or else those found among the `undeclared` ones.

    `parts` are the training rows and any test rows, and each array covers them all.
    """
    pools = [part.pool for part in parts]
    if roles.person is not None:
        return {pools[0].require(roles.person): people.identities(pools, roles.person)}
    places = {column.name: place for place, column in enumerate(parts[0].records.schema.columns)}
    suspects = {
        name: is_code
        for name in (undeclared if roles.guesses_person else ())
        if (is_code := _looks_like_codes(parts[0], name, places.get(name))) is not None
    }
    if not suspects:
        return {}
    label, group = (
        np.concatenate([getattr(part.records, field) for part in parts])
        for field in ("label", "group")
    )
    is_test = (np.arange(len(label)) >= len(pools[0])).astype(np.int64)
    source = np.zeros_like(label)
    source[: len(pools[0])] = parts[0].records.source
    if roles.source and all(pool.has(roles.source) for pool in pools):
        source = people.identities(pools, roles.source)
    rows = people.Population(
        pools, label, group, (source, is_test), copies == np.arange(len(copies))
    )
    return people.guess_people(rows, suspects, ignored)


def keep_together(
    parts: Sequence[Labelled], copies: np.ndarray, columns: dict[str, np.ndarray]
) -> list[Labelled]:
    """Set each row's person, and drop the training rows whose person is in the test file."""
    training, size = parts[0], len(parts[0].pool)
    person = join(*columns.values(), copies)
    for name, codes in columns.items():
        if (count := len(np.unique(codes[:size]))) < size:
            found = f"{name!r} names {count:,} people in {size:,} rows."
            training = training.noting(f"{found} One person's rows {_EFFECT}")
    if count := int(np.count_nonzero(copies[:size] != np.arange(size))):
        found = f"{count:,} of {size:,} rows repeat the inputs of an earlier row exactly."
        training = training.noting(f"{found} Such copies {_EFFECT}")
    training = _with_people(training, person[:size])
    if len(parts) == 1:
        return [training]
    is_copy = np.isin(copies[:size], copies[size:])
    is_known = np.isin(person[:size], person[size:])
    training = training.without(is_copy, "that the test file has too")
    training = training.without(is_known[~is_copy], "of people who are in the test file too")
    return [training, _with_people(parts[1], person[size:])]


def _with_people(part: Labelled, person: np.ndarray) -> Labelled:
    return replace(part, records=part.records.replace(person=join(person)))


def _looks_like_codes(training: Labelled, name: str, place: int | None) -> bool | None:
    """Whether a column's values do, or None if it can't name people. An input has a `place`."""
    pool, records = training.pool, training.records
    is_named = may_name_people(name)
    if place is not None and not is_named:
        levels = records.schema.columns[place].levels
        if levels is None:
            return False if _may_number_people(records.inputs[:, place], records.group) else None
        if len(levels) <= people.FEW:
            return None
    if is_opaque(pool.cells[name].type) and not is_named:
        return None
    text = as_text(pool.cells[name][:1000])

    def mostly(pattern: str) -> bool:
        return bool(pc.mean(pc.match_substring_regex(text, pattern)).as_py() > 0.5)

    is_code = mostly(_CODE)
    is_category = place is not None and not is_code
    if not is_named and (is_category or mostly(DATE) or mostly(r"^[^\pL]*$")):
        return None
    is_site = names_the_source(people.identities([pool], name), records.source)
    return None if is_site else is_code


def _may_number_people(values: np.ndarray, group: np.ndarray) -> bool:
    """Whether a column has many whole numbers, and rows that share one share the group."""
    is_known = ~np.isnan(values[:_SAMPLE])
    values, group = values[:_SAMPLE][is_known], group[:_SAMPLE][is_known]
    is_whole = bool((values == values.round()).all())
    return is_whole and len(np.unique(values)) >= 100 and people.share_the_group(values, group)
