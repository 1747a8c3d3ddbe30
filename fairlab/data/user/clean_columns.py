"""Picks the columns of a text file that can be parsed straight into numbers.

Such a column never exists as text, which saves most of the time and memory of reading it. The
choice is made on the first rows. If a later cell doesn't fit, the whole file is read as text.
"""

import re
from collections import Counter
from collections.abc import Collection

import pyarrow as pa

from fairlab.data.user.identifiers import may_name_people
from fairlab.data.user.sheets import Grid
from fairlab.data.user.spelling import key

EMPTY = ("", "NA", "?")  # the commonest spellings of a missing number
_WHOLE = re.compile(r"0|-?[1-9]\d*", re.ASCII)  # without leading zeros, which mark a code
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def number_types(head: Grid, names: list[str], as_text: Collection[str]) -> dict[int, pa.DataType]:
    """The types of the clean columns by their place, apart from those that must stay `as_text`."""
    if any(len(row) != len(names) for row in head):
        return {}
    keys = list(map(key, names))
    # Two columns of one name are compared as text.
    spared = {*map(key, as_text), *(name for name, n in Counter(keys).items() if n > 1)}
    spared |= {key(name) for name in names if may_name_people(name.strip())}  # 7.10 is not 7.1
    kinds = enumerate(map(_number_type, zip(*head, strict=True)))
    return {place: kind for place, kind in kinds if kind and keys[place] not in spared}


def _number_type(cells: Collection[str]) -> pa.DataType | None:
    """Whole numbers, or fractions of which one proves that its point is a decimal point."""
    filled = set(cells).difference(EMPTY)
    if not filled or not all(map(_NUMBER.fullmatch, filled)):
        return None
    if all(map(_WHOLE.fullmatch, filled)):
        return pa.int64()
    is_proven = any("." in cell and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in filled)
    return pa.float64() if is_proven else None
