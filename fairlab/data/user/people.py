"""Finds the rows of a user's table that belong to one person, where nobody has named the column."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.copies import join, numbered
from fairlab.data.user.identifiers import ANY_ID, NO_PERSON, PERSON_ID, PERSON_WORD
from fairlab.data.user.pool import Pool
from fairlab.data.user.spelling import NO_NUMBER, as_text
from fairlab.errors import InputError

FEW = 20  # a column with no more values is a category, and a value with more rows may be a crowd


class Evidence(IntEnum):
    """That a column whose values repeat names people, from the strongest to the weakest."""

    NAME = 0  # as in patient_id
    CODE_AND_GROUP = 1  # it holds identifiers, and rows that share one share the protected group
    CODE = 2  # it holds identifiers, perhaps of households and perhaps of hospitals
    GROUP = 3  # rows that share a value share the group, as is true of first names too


@dataclass(frozen=True)
class Population:
    """The training rows, followed by those of a test file. Each array is (n,)."""

    pools: Sequence[Pool]
    label: np.ndarray
    group: np.ndarray
    batches: Sequence[np.ndarray]  # within each of these, the numbering may have begun anew
    is_original: np.ndarray  # false for a copy, which repeats every column and so proves nothing


def identities(pools: Sequence[Pool], column: str) -> np.ndarray:
    """(n,) a number for each value of a column. A row without a value has one of its own."""
    parts = [
        as_text(pool.cells[pool.find(column)] if pool.has(column) else pa.nulls(len(pool)))
        for pool in pools
    ]
    cells = pa.concat_arrays(parts).dictionary_encode()  # each spelling is looked at once
    text = pc.replace_substring_regex(pc.utf8_lower(cells.dictionary), r"\.00?$", "")
    nameless = pc.is_in(text, pa.array(NO_NUMBER | pools[0].missing, text.type)).take(cells.indices)
    codes = text.dictionary_encode().indices.take(cells.indices).to_numpy()
    return np.where(nameless, len(cells) + np.arange(len(cells)), codes)


def guess_people(
    rows: Population, suspects: Mapping[str, bool], ignored: Collection[str]
) -> dict[str, np.ndarray]:
    """The columns that name people, each with (n,) numbers. Raises where that is unclear.

    `suspects` says of each column whether its values look like identifiers.
    """
    found = {name: judged for name in suspects if (judged := _judge(rows, name, suspects[name]))}
    if not found:
        return {}
    best = min(evidence for evidence, _ in found.values())
    chosen = {name: codes for name, (evidence, codes) in found.items() if evidence == best}
    people = join(*chosen.values()).max() + 1
    are_at_odds = 2 * people < min(len(np.unique(codes)) for codes in chosen.values())
    are_crowds = best == Evidence.CODE and people * FEW < len(rows.group)
    if not (are_at_odds or are_crowds or best == Evidence.GROUP):
        return chosen
    if rest := {name: is_code for name, is_code in suspects.items() if name not in ignored}:
        if rest.keys() < suspects.keys():
            return guess_people(rows, rest, ())
        raise InputError(
            f"Values repeat in {' and '.join(map(repr, chosen))}, and it is unclear which column, "
            "if any, names a person. One person's rows must stay on one side of every split. "
            "Set the option `person` to that column, or to none."
        )
    return {}


def _judge(rows: Population, name: str, is_code: bool) -> tuple[Evidence, np.ndarray] | None:
    codes = _distinct_people(rows, identities(rows.pools, name))
    own, group = codes[rows.is_original], rows.group[rows.is_original]
    count = len(np.unique(own))
    if count == len(own) or NO_PERSON.search(name):
        return None
    keeps_group = share_the_group(own, group) and count > 2 * (group.max() + 1)
    is_word = PERSON_WORD.search(name)
    if count <= FEW and not (keeps_group and (is_word or PERSON_ID.search(name))):
        return None
    if PERSON_ID.search(name):
        return Evidence.NAME, codes
    is_named = bool(is_word or ANY_ID.search(name))
    if keeps_group:
        return Evidence.CODE_AND_GROUP if is_named or is_code else Evidence.GROUP, codes
    return (Evidence.CODE, codes) if is_named else None


def share_the_group(values: np.ndarray, group: np.ndarray) -> bool:
    """Whether rows with one value nearly always have one group, far beyond chance."""
    seen, expected = _differences(group, _firsts(values))
    return expected >= 5 and seen <= expected / 10


def _distinct_people(rows: Population, codes: np.ndarray) -> np.ndarray:
    """Tell apart strangers who share a placeholder such as 0, or a number at different sites."""
    sizes, own = np.bincount(codes), np.arange(len(codes))
    is_mixed = np.bincount(codes, rows.group != rows.group[_firsts(codes)]) > sizes / 10
    is_placeholder = is_mixed & (sizes > FEW * np.median(sizes[sizes > 0]))
    codes = np.where(is_placeholder[codes], len(sizes) + own, codes)
    for batch in rows.batches:
        first, within = _firsts(codes), codes * (batch.max() + 1) + batch
        elsewhere = np.where(batch != batch[first], first, own)
        if _are_strangers(rows, elsewhere) and not _are_strangers(rows, _firsts(within)):
            codes = within
    return codes


def _are_strangers(rows: Population, partner: np.ndarray) -> bool:
    """Whether many rows have a `partner`, and are no more like it in group or label than any."""
    partner = np.where(rows.is_original, partner, np.arange(len(partner)))
    counts = (_differences(values, partner) for values in (rows.group, rows.label))
    return all(expected >= 5 and seen > expected - 3 * expected**0.5 for seen, expected in counts)


def _firsts(codes: np.ndarray) -> np.ndarray:
    """(n,) the first row with each row's code."""
    if codes.dtype.kind != "i" or codes.max(initial=0) > 8 * len(codes):
        codes = numbered(codes)
    first = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[codes]


def _differences(values: np.ndarray, partner: np.ndarray) -> tuple[int, float]:
    """How many rows differ from their `partner` row, and how many would if it were a stranger."""
    paired = np.count_nonzero(partner != np.arange(len(values)))
    alike = np.square(np.bincount(values) / len(values)).sum()
    return int(np.count_nonzero(values != values[partner])), float(paired * (1 - alike))
