"""Settles whether the numbers of a file have a decimal point or a decimal comma."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from fairlab.data.user.sheets import Sheet
from fairlab.data.user.spelling import as_text, key, proven_marks

SAMPLE = 2000  # cells of a column that are searched for proof


@dataclass(frozen=True)
class Marks:
    """What is known of one file's decimal marks."""

    named: str | None  # by the user
    proven: str  # none, one or both, by the file's numbers
    usual: str  # in files of its kind, or "" if neither is safe to assume
    by_column: Mapping[str, str]  # under the columns' keys

    @classmethod
    def of(cls, sheet: Sheet, named: str | None) -> Self:
        text = [_sample(c) for c in sheet.cells.columns if not named and pa.types.is_string(c.type)]
        proven = proven_marks(pa.concat_arrays(text)) if text else ""
        if sheet.parsed and sheet.fractions and "." not in proven:
            proven = f".{proven}"  # as each column of fractions had to, in order to be parsed
        return cls(named, proven, sheet.decimal, dict.fromkeys(map(key, sheet.fractions), "."))

    def as_in_training(self, marks: Mapping[str, str]) -> Self:
        """With training's mark for each column, unless this file is plainly written another way."""
        if self.named or not set(self.proven) <= set(marks.values()):
            return self
        return replace(self, by_column={key(n): m for n, m in marks.items()} | {**self.by_column})

    @property
    def settled(self) -> str:
        """The mark of the file as a whole, or "" if nothing but custom speaks for one."""
        return self.named or (self.proven if len(self.proven) == 1 else "")

    def of_column(self, name: str, text: pa.ChunkedArray) -> str:
        """The mark to read a column with, or "" if it is unknown."""
        mark = self.by_column.get(key(name)) or self.settled or self.usual
        sample, other = _sample(text), {".": ",", ",": "."}.get(mark, "")
        # Only a column that holds the other mark can differ from the rest of its file.
        proven = proven_marks(sample) if pc.any(pc.match_substring(sample, other)).as_py() else ""
        return proven if len(proven) == 1 else mark


def _sample(column: pa.ChunkedArray) -> pa.Array:
    """Runs of cells from all over a column. Arrow would copy all of it to pick single ones."""
    runs = range(0, len(column), max(len(column) // 20, SAMPLE // 20))
    chunks = [chunk for start in runs for chunk in column.slice(start, SAMPLE // 20).chunks]
    return as_text(pa.chunked_array(chunks, column.type))
