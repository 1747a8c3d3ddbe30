"""Finds the column that says which rows of a user's table belong to one person."""

from collections.abc import Collection, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.copies import join, numbered
from fairlab.data.user.identifiers import NO_PERSON, PERSON_ID, PERSON_WORD, may_name_people
from fairlab.data.user.inputs import DATE, FEW, names_the_source
from fairlab.data.user.labelled import Labelled
from fairlab.data.user.pool import Pool
from fairlab.data.user.roles import Roles
from fairlab.data.user.spelling import NO_NUMBER, as_text, is_opaque
from fairlab.errors import InputError

_CODE = r"^\S*\pL\S*\d|^\S*\d\S*\pL\S*$|^\pL+ \d+$|@"  # P0012, 7f3a, "person 12", an address
_SAMPLE = 20_000  # rows, among which even a large table repeats hundreds of its people


class Evidence(IntEnum):
    """That a column whose values repeat names people, from the strongest to the weakest."""

    NAME = 0  # as in patient_id
    CODE_AND_GROUP = 1  # it holds identifiers, and rows that share one share the protected group
    CODE = 2  # it holds identifiers, perhaps of households and perhaps of hospitals
    GROUP = 3  # rows that share a value share the group, as is true of first names too


def identities(pools: Sequence[Pool], column: str) -> np.ndarray:
    """(n,) a number for each value of a column. A row without a value has one of its own."""
    parts = [
        pool.cells[pool.find(column)] if pool.has(column) else pa.nulls(len(pool)) for pool in pools
    ]
    cells = pa.concat_arrays(map(as_text, parts)).dictionary_encode()  # each spelling once
    text = pc.replace_substring_regex(pc.utf8_lower(cells.dictionary), r"\.00?$", "")
    nameless = pc.is_in(text, pa.array(NO_NUMBER | pools[0].missing, text.type)).take(cells.indices)
    codes = text.dictionary_encode().indices.take(cells.indices).to_numpy()
    return np.where(nameless, len(cells) + np.arange(len(cells)), codes)


def find_person_columns(
    parts: Sequence[Labelled],
    roles: Roles,
    copies: np.ndarray,
    undeclared: Sequence[str],
    ignored: Collection[str] = (),
) -> dict[str, np.ndarray]:
    """The column that the user named, or else those found among the `undeclared` ones.

    `parts` are the training rows and any test rows, and each array covers them all. Where the
    choice is unclear even without the `ignored` columns, the user is asked.
    """
    pools = [part.pool for part in parts]
    if roles.person is not None:
        return {pools[0].require(roles.person): identities(pools, roles.person)}
    suspects = _suspects(parts[0], undeclared) if roles.guesses_person else {}
    if not suspects:
        return {}
    rows = _Population(parts, roles.source, copies)
    judged = {name: found for name in suspects if (found := rows.judge(name, suspects[name]))}
    for columns in (judged, {name: judged[name] for name in judged if name not in ignored}):
        if not columns:
            return {}
        best = min(evidence for evidence, _ in columns.values())
        chosen = {name: codes for name, (evidence, codes) in columns.items() if evidence == best}
        people = join(*chosen.values()).max() + 1
        are_at_odds = 2 * people < min(len(np.unique(codes)) for codes in chosen.values())
        are_crowds = best == Evidence.CODE and people * FEW < len(copies)
        if not (are_at_odds or are_crowds or best == Evidence.GROUP):
            return chosen
    raise InputError(
        f"Values repeat in {' and '.join(map(repr, chosen))}, and it is unclear which column, "
        "if any, names a person. One person's rows must stay on one side of every split. "
        "Set the option `person` to that column, or to none."
    )


def _suspects(training: Labelled, names: Sequence[str]) -> dict[str, bool]:
    """The columns that might name people, and whether each one's values look like identifiers."""
    pool, records, suspects = training.pool, training.records, {}
    inputs = {column.name: (i, column.levels) for i, column in enumerate(records.schema.columns)}
    for name in (name for name in names if not NO_PERSON.search(name)):
        is_named, (place, levels) = may_name_people(name), inputs.get(name, (None, None))
        if not is_named and place is not None and levels is None:
            if _may_number_people(records.inputs[:_SAMPLE, place], records.group[:_SAMPLE]):
                suspects[name] = False
        elif is_named or not (is_opaque(pool.cells[name].type) or 0 < len(levels or ()) <= FEW):
            text = as_text(pool.cells[name][:1000])
            is_code, is_date, has_letters = (
                pc.mean(pc.match_substring_regex(text, pattern)).as_py() > 0.5
                for pattern in (_CODE, DATE, r"\pL")
            )
            may_be = is_named or ((is_code or place is None) and has_letters and not is_date)
            if may_be and not names_the_source(identities([pool], name), records.source):
                suspects[name] = is_code
    return suspects


def _may_number_people(values: np.ndarray, group: np.ndarray) -> bool:
    """Whether a column has many whole numbers, and rows that share one share the group."""
    values, group = values[is_known := ~np.isnan(values)], group[is_known]
    is_whole = bool((values == values.round()).all())
    return is_whole and len(np.unique(values)) >= 100 and _share_the_group(numbered(values), group)


class _Population:
    """The training rows, followed by those of a test file. Each array is (n,)."""

    def __init__(self, parts: Sequence[Labelled], source: str | None, copies: np.ndarray) -> None:
        self.pools, self.own = [part.pool for part in parts], np.arange(len(copies))
        self.label, self.group, site = (
            np.concatenate([getattr(part.records, field) for part in parts])
            for field in ("label", "group", "source")
        )
        if source and all(pool.has(source) for pool in self.pools):
            site = identities(self.pools, source)
        # Within a site, or within the test file, the numbering may have begun anew.
        self.batches = site, self.own >= len(self.pools[0])
        self.is_original = copies == self.own  # a copy repeats every column, and so proves nothing

    def judge(self, name: str, is_code: bool) -> tuple[Evidence, np.ndarray] | None:
        """The evidence that a column names people, and (n,) their numbers."""
        codes = self._told_apart(identities(self.pools, name))
        people, group = numbered(codes[self.is_original]), self.group[self.is_original]
        count, says_person = people.max() + 1, PERSON_ID.search(name)
        keeps_group = _share_the_group(people, group) and count > 2 * (group.max() + 1)
        is_category = count <= FEW and not (
            keeps_group and (says_person or PERSON_WORD.search(name))
        )
        if count == len(people) or is_category:
            return None
        if says_person:
            return Evidence.NAME, codes
        is_named = may_name_people(name)
        if keeps_group:
            return Evidence.CODE_AND_GROUP if is_named or is_code else Evidence.GROUP, codes
        return (Evidence.CODE, codes) if is_named else None

    def _told_apart(self, codes: np.ndarray) -> np.ndarray:
        """Part the strangers who share a placeholder such as 0, or a number at different sites."""
        sizes = np.bincount(codes)
        is_mixed = np.bincount(codes, self.group != self.group[_firsts(codes)]) > sizes / 10
        is_placeholder = is_mixed & (sizes > FEW * np.median(sizes[sizes > 0]))
        codes = np.where(is_placeholder[codes], len(sizes) + self.own, codes)
        for batch in self.batches:
            first = _firsts(codes)
            if self._are_strangers(np.where(batch != batch[first], first, self.own)):
                within = numbered(codes * (batch.max() + 1) + batch)
                codes = codes if self._are_strangers(_firsts(within)) else within
        return codes

    def _are_strangers(self, partner: np.ndarray) -> bool:
        """Whether many rows have a `partner`, yet are as unlike it in group and label as any."""
        partner = np.where(self.is_original, partner, self.own)
        counts = (_differences(values, partner) for values in (self.group, self.label))
        return all(chance >= 5 and seen > chance - 3 * chance**0.5 for seen, chance in counts)


def _share_the_group(codes: np.ndarray, group: np.ndarray) -> bool:
    """Whether rows with one code nearly always have one group, far beyond chance."""
    seen, chance = _differences(group, _firsts(codes))
    return chance >= 5 and seen <= chance / 10


def _firsts(codes: np.ndarray) -> np.ndarray:
    """(n,) the first row with each row's code."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[codes]


def _differences(values: np.ndarray, partner: np.ndarray) -> tuple[int, float]:
    """How many rows differ from their `partner` row, and how many would if it were a stranger."""
    paired = np.count_nonzero(partner != np.arange(len(values)))
    alike = np.square(np.bincount(values) / len(values)).sum()
    return int(np.count_nonzero(values != values[partner])), float(paired * (1 - alike))
