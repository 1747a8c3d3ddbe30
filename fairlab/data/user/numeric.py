"""Reads a column of a user's files as numbers, and notes how they were written."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.records import Column
from fairlab.data.user import spelling
from fairlab.data.user.pool import Pool
from fairlab.data.user.spelling import key
from fairlab.errors import InputError

_NOTHING = pa.array([], pa.large_string())


@dataclass(frozen=True)
class Numbers:
    column: Column
    values: np.ndarray  # (n,) float64 with NaN for missing
    others: pa.Array  # the cells that are neither a number nor missing

    def strict(self) -> np.ndarray:
        """The values of a column in which all cells must be numbers or missing."""
        if len(self.others):
            raise InputError(
                f"Column {self.column.name!r} holds numbers, but {len(self.others):,} cell(s) "
                f"can't be read like the rest, such as {self.others[0].as_py()[:40]!r}. Correct "
                "them, or train with the value under the option `missing`, or the column under "
                "`categorical` or `ignore`."
            )
        return self.values

    def check_units(self, trained: Column) -> None:
        """Refuse 20 for 20%, or euros for dollars. A sign of currency may be left out or added."""
        then = set(trained.units)
        if not then or not (np.abs(self.values) > 0).any():  # 0 is the same in every unit
            return
        for unit in set(self.column.units) - then:
            is_money = unit not in ("", "%")
            if unit == "%" or (then != {""} if is_money else then == {"%"}):
                now, before = (f"with {u!r}" if u else "without a sign" for u in (unit, max(then)))
                raise InputError(
                    f"Column {self.column.name!r} has numbers {now}, and training had them "
                    f"{before}. Write them in the unit of training, and with its sign."
                )


def read_numbers(pool: Pool, name: str) -> Numbers:
    cells, kind = pool.cells[name], pool.cells[name].type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        proof = pool.marks[0]
        mark = proof.by_column.get(key(name), proof.settled) if key(name) in pool.parsed else ""
        column = Column(name, units=("",), decimal=mark or None)
        values, others = spelling.finite(cells), _NOTHING
    else:
        text = cells if pa.types.is_string(kind) else pa.chunked_array([spelling.as_text(cells)])
        edges = np.searchsorted(pool.file, np.arange(len(pool.files) + 1))
        parts = [_parse(pool, name, i, text[a : edges[i + 1]]) for i, a in enumerate(edges[:-1])]
        each, units, marks = zip(*parts, strict=True)
        values = np.concatenate(each) if len(each) > 1 else each[0]
        known = set(marks) - {""}
        mark = known.pop() if len(known) == 1 else ""
        column = Column(name, units=tuple(sorted(set().union(*units))), decimal=mark or None)
        others = _words(text, np.isnan(values), pool.missing)
    if pool.missing:
        stand_ins = spelling.numbers(pa.array(pool.missing, pa.string()), ".")
        values = np.where(np.isin(values, stand_ins), np.nan, values)
    return Numbers(column, values, others)


def _parse(pool: Pool, name: str, file: int, text: pa.Array) -> tuple[np.ndarray, set[str], str]:
    """One file's values, their units, and their decimal mark if anything has settled it."""
    marks = pool.marks[file]
    mark = marks.of_column(name, text)
    bare = spelling.bare_numbers(text) if mark == "." else None
    values = bare if bare is not None else spelling.numbers(text, mark or ".")
    if not mark:
        comma = spelling.numbers(text, ",")
        if (unclear := np.abs(values - comma) > 0).any():
            example = text[unclear.argmax()].as_py().strip()
            raise InputError(
                f"{example!r} in column {name!r} of {pool.files[file]} may have decimals or "
                "thousands. Set the option `decimal` to '.' or ','."
            )
        values = np.fmax(values, comma)
    units = {""} if bare is not None else spelling.units(text.filter(np.abs(values) > 0))
    is_settled = marks.settled or pc.any(pc.match_substring_regex(text[:1000], "[.,]")).as_py()
    return values, units, mark if is_settled else ""


def _words(text: pa.Array, unread: np.ndarray, missing: frozenset[str]) -> pa.Array:
    if not unread.any():
        return _NOTHING
    others = spelling.as_text(text.filter(unread))
    absent = pa.array(sorted(spelling.NO_NUMBER | missing), others.type)
    spellings = others.unique()
    words = spellings.filter(pc.invert(pc.is_in(pc.utf8_lower(spellings), absent)))
    words = words.filter(~spelling.are_not_finite(words))
    return others.filter(pc.is_in(others, words)) if len(words) < len(spellings) else others
