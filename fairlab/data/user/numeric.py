"""Reads a column of a user's files as numbers, and notes how they were written."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.records import Column
from fairlab.data.user import spelling
from fairlab.data.user.pool import Pool
from fairlab.data.user.spelling import key
from fairlab.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Numbers:
    column: Column
    values: np.ndarray  # (n,) float64 with NaN for missing
    others: pa.Array  # the cells that are neither a number nor missing

    def strict(self, remedy: str = "list the value under the option `missing`") -> np.ndarray:
        """The values of a column in which all cells must be numbers or missing."""
        if len(self.others):
            raise InputError(
                f"Column {self.column.name!r} holds numbers, but {len(self.others):,} cell(s) "
                f"can't be read like the rest, such as {self.others[0].as_py()[:40]!r}. Correct "
                f"them, or {remedy}."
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
    """A number that float32 can't hold is missing, as is one that the user has listed as such."""
    cells, marks = pool.cells[name], pool.marks[0]
    if spelling.is_number(cells.type):
        mark = "" if key(name) in marks.by_column else marks.settled
        values, units, others = spelling.floats(cells), {""}, pa.nulls(0, pa.string())
    else:
        if not pa.types.is_string(cells.type):
            cells = pa.chunked_array([spelling.as_text(cells)])
        edges = pairwise(np.searchsorted(pool.file, range(len(pool.files) + 1)))
        parts = [_parse(pool, name, file, cells[a:b]) for file, (a, b) in enumerate(edges)]
        each, signs, found = zip(*parts, strict=True)
        values, units, known = np.concatenate(each), set().union(*signs), set(found) - {""}
        mark = known.pop() if len(known) == 1 else ""
        others = spelling.as_text(cells.filter(np.isnan(values)))
        absent = pa.array(spelling.NO_NUMBER | pool.missing, others.type)
        others = others.filter(pc.invert(pc.is_in(pc.utf8_lower(others), absent)))
    is_missing = np.abs(values) >= _LARGEST
    if pool.missing:
        is_missing |= np.isin(values, spelling.numbers(pa.array(pool.missing), ".")[0])
    values = np.where(is_missing, np.nan, values) if is_missing.any() else values
    return Numbers(Column(name, units=tuple(sorted(units)), decimal=mark or None), values, others)


def _parse(pool: Pool, name: str, file: int, text: pa.Array) -> tuple[np.ndarray, set[str], str]:
    """One file's values, their units, and their decimal mark if anything has settled it."""
    marks, sample = pool.marks[file], spelling.sample(text)
    mark = marks.by_column.get(key(name)) or marks.settled or marks.usual
    # Only a column that holds the other mark can differ from the rest of its file.
    if pc.any(pc.match_substring(sample, {".": ",", ",": "."}.get(mark, ""))).as_py():
        mark = spelling.proven_mark(sample) or mark
    values, units = spelling.numbers(text, mark or ".")
    if not mark:
        comma, more = spelling.numbers(text, ",")
        if (unclear := (values < comma) | (values > comma)).any():
            example = text[unclear.argmax()].as_py().strip()
            raise InputError(
                f"{example!r} in column {name!r} of {pool.files[file]} may have decimals or "
                "thousands. Set the option `decimal` to '.' or ','."
            )
        values, units = np.fmax(values, comma), units | more
    is_settled = marks.settled or pc.any(pc.match_substring_regex(sample, "[.,]")).as_py()
    return values, units, mark if is_settled else ""
