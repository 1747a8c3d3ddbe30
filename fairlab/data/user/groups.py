"""Forms the protected groups from one column of a user's table, from several, or from bins."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.bins import MOST_CODES, bin_edges, bin_names, binned
from fairlab.data.records import JOIN, WITHHELD, Schema
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.pool import Pool
from fairlab.data.user.spelling import Categories, as_text, few, key, numbers_among
from fairlab.data.withholding import pseudonym
from fairlab.errors import InputError, suggest

MAX_GROUPS = 100


def find_groups(
    pool: Pool, columns: Sequence[str], bins: Any, categorical: Collection[str]
) -> tuple[Categories, tuple[float, ...]]:
    """The groups of the training rows, and the edges between them if they are bins."""
    edges: tuple[float, ...] = ()
    if bins is not None:
        values = _protected_number(pool, columns)
        edges = bin_edges(values, bins)
        groups = Categories(binned(values, edges), bin_names(edges), bin_names(edges))
        if not (sizes := np.bincount(groups.codes, minlength=len(edges) + 1)).all():
            raise InputError(
                f"No row has a {columns[0]!r} of {groups.names[sizes.argmin()]}. "
                "Change the option `bins`."
            )
    else:
        parts = {name: pool.categories(name) for name in columns}
        for name, part in parts.items():
            may_be_quantity = len(part.keys) > MOST_CODES and key(name) not in map(key, categorical)
            if may_be_quantity and np.isfinite(numbers_among(part.names)).mean() > 0.9:
                raise InputError(
                    f"{name!r} is a number with {len(part.keys):,} values, too many to compare as "
                    "groups. Set the option `bins` to a count such as 4, or to edges such as "
                    "[25,60]. If the numbers are codes, list the column under `categorical`."
                )
        groups = combined(list(parts.values()))
    if not 2 <= len(groups.keys) <= MAX_GROUPS:
        raise InputError(
            f"{JOIN.join(columns)!r} has {len(groups.keys):,} group(s): {few(groups.names, repr)}. "
            f"Fairness compares 2 to {MAX_GROUPS}; name another protected column, or bin this one."
        )
    return groups, edges


def _protected_number(pool: Pool, columns: Sequence[str]) -> np.ndarray:
    """(n,) the values that bins divide."""
    if len(columns) != 1:
        raise InputError("The option `bins` divides one protected column. Name only that one.")
    return read_numbers(pool, pool.require(columns[0])).strict()


def groups_of(pool: Pool, schema: Schema) -> np.ndarray:
    """(n,) index into the groups that a model was trained with."""
    columns = schema.group_name.split(JOIN)
    found = combined([pool.categories(pool.require(name)) for name in columns])
    if schema.group_edges:
        values = _protected_number(pool, columns)
        group = np.where(np.isnan(values), -1, binned(values, schema.group_edges))
    else:  # a saved model knows its small groups by pseudonym
        place = {key(name): index for index, name in enumerate(schema.groups)}
        places = [place.get(key(name), place.get(pseudonym(name), -1)) for name in found.names]
        group = np.array(places, dtype=np.int64)[found.codes]
    if (group < 0).any():
        name = found.names[found.codes[group.argmin()]]
        named = [known for known in schema.groups if not known.startswith(WITHHELD)]
        raise InputError(
            f"{(group < 0).sum():,} row(s) of {pool.files[0]} have a {schema.group_name!r} that "
            f"training didn't, such as {name!r}. {suggest(name, named)}"
        )
    return group


def combined(parts: Sequence[Categories]) -> Categories:
    if len(parts) == 1:
        return parts[0]
    names = [as_text(pa.chunked_array([pa.array(part.names).take(part.codes)])) for part in parts]
    joined = pc.binary_join_element_wise(*names, pa.scalar(JOIN, pa.large_string()))
    return Categories.of(pa.chunked_array([joined]))
