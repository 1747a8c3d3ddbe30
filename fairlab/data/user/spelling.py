"""Reads a column of cells, however people typed them, as categories or as numbers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# "NA" and "None" are names too (North America, no savings), so only a number is missing by them.
NO_VALUE = frozenset({"", "?", "-", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
NO_NUMBER = NO_VALUE | {"na", "n.a.", "none", "unknown", "missing", ".", "--", "\u2013", "\u2014"}
NO_NUMBER |= {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")}
NO_NUMBER_CELLS = [spell(word) for word in NO_NUMBER for spell in (str, str.upper, str.title)]
_WHOLE = re.compile(r"(-?\d+)[.,]00?")


def key(value: object) -> str:
    """What the spellings of one value share: "Male" and "male ", "no" and "no.", 1 and "1.0"."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text.removesuffix(".") or text


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Trimmed text, which is empty where a cell is."""
    if has_no_text(cells.type):
        cells = pa.array(map(_written, cells.to_pylist()), pa.large_string())
    text = pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def is_opaque(kind: pa.DataType) -> bool:
    """Whether a column holds lists, records or raw bytes, of which no input can be made."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else getattr(kind, "storage_type", kind)
    return pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def has_no_text(kind: pa.DataType) -> bool:
    """Whether Arrow can't write a column's cells, as it can't write a UUID's sixteen bytes."""
    return is_opaque(kind) or pa.types.is_fixed_size_binary(getattr(kind, "storage_type", kind))


def _written(cell: object) -> str:
    return "" if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell)


@dataclass(frozen=True)
class Categories:
    codes: np.ndarray  # (n,) index into `keys`
    keys: tuple[str, ...]  # sorted, so that the order of the rows doesn't matter
    names: tuple[str, ...]  # each one's commonest spelling

    @classmethod
    def of(cls, cells: pa.ChunkedArray, missing: Collection[str] = ()) -> "Categories":
        """Spellings of one value are one category, and the keys in `missing` all become ""."""
        if not (pa.types.is_string(cells.type) or pa.types.is_integer(cells.type)):
            cells = pa.chunked_array([as_text(cells)])
        encoded = cells.dictionary_encode("encode").combine_chunks()
        spellings = list(map(_written, encoded.dictionary.to_pylist()))
        codes = encoded.indices.to_numpy()
        keys = ["" if (found := key(text)) in missing else found for text in spellings]
        names = {keys[i]: spellings[i] for i in np.argsort(np.bincount(codes), kind="stable")}
        order = sorted(names, key=lambda name: (len(name) if name.isdigit() else np.inf, name))
        place = {name: index for index, name in enumerate(order)}
        return cls(
            np.array([place[name] for name in keys], dtype=np.int64)[codes],
            tuple(order),
            tuple(name and " ".join(names[name].split()) for name in order),
        )

    def among(self, keys: Collection[str]) -> np.ndarray:
        """(n,) bool."""
        return np.array([name in keys for name in self.keys], dtype=bool)[self.codes]

    def positions(self, levels: tuple[str, ...]) -> np.ndarray:
        """(n,) each row's index into other `levels`, or -1."""
        place = {key(level): index for index, level in enumerate(levels)}
        return np.array([place.get(name, -1) for name in self.keys], dtype=np.int64)[self.codes]


def numbers(text: pa.Array | pa.ChunkedArray, mark: str) -> tuple[np.ndarray, set[str]]:
    """Text with the decimal `mark` as (n,) float64, with NaN for what is no number, and its units.

    Those are the signs of percent or currency that the numbers come with, and "" if some have none.
    """
    if mark == "." and (values := bare_numbers(text)) is not None:
        return values, {""}
    text = as_text(text)
    plain = pc.if_else(pc.is_in(text, pa.array(NO_NUMBER_CELLS)), None, text)
    if mark == ",":
        plain = pc.replace_substring(pc.replace_substring(plain, ".", "!"), ",", ".")
    if (values := bare_numbers(plain)) is not None:
        return values, {""} if np.nan_to_num(values).any() else set()
    encoded = text.dictionary_encode()
    bare, codes = _bare(encoded.dictionary), encoded.indices.to_numpy()
    digits = pc.if_else(pc.match_substring_regex(bare, _pattern(mark)), bare, None)
    digits = pc.replace_substring(digits, "," if mark == "." else ".", "")
    values = floats(pc.replace_substring(digits, ",", "."))[codes]
    percent = pc.ends_with(encoded.dictionary, "%").to_numpy(zero_copy_only=False)[codes]
    # Beside 12%, nobody can tell what 12 means. The rarer spelling is left unread.
    others = ~percent & (np.abs(values) > 0)
    values[others if others.sum() <= percent.sum() else percent] = np.nan
    read = encoded.dictionary.filter(np.bincount(codes, np.abs(values) > 0) > 0)
    units = pc.replace_substring_regex(read, r"[^%\p{Sc}]+", "").unique()
    return np.where(percent, values / 100, values), set(units.to_pylist())


def numbers_among(names: Collection[str]) -> np.ndarray:
    """(n,) a few texts as numbers with either decimal mark, and NaN for the others."""
    point, comma = (numbers(pa.array(names, pa.string()), mark)[0] for mark in ".,")
    return np.nan_to_num(np.fmax(point, comma), nan=np.nan)


def bare_numbers(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """(n,) float64 if every cell is a number as programs write them, which is quick to read."""
    try:
        floats(text[:100])  # a cast that fails is slow, so it should fail early
        return floats(text)
    except pa.ArrowInvalid:
        return None


def floats(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """(n,) float64 of a column that casts to it, with NaN for its empty cells."""
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def proven_mark(text: pa.Array) -> str:
    """The one decimal mark that cells prove, as 1.5 and 1.234,5 do but 1.234 doesn't, or ""."""
    if not len(marked := text.filter(pc.match_substring_regex(text, "[.,]"))):
        return ""
    bare = _bare(as_text(marked.unique()))
    point, comma = (pc.match_substring_regex(bare, _pattern(mark)) for mark in ".,")
    proofs = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    proven = [mark for mark, proof in proofs.items() if pc.any(proof).as_py()]
    return proven[0] if len(proven) == 1 else ""


def sample(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    """Runs of cells from all over some text. Arrow would copy all of it to pick single ones."""
    runs = (c.slice(at, 100) for c in columns for at in range(0, len(c), max(len(c) // 20, 100)))
    chunks = [chunk for run in runs for chunk in run.chunks]
    return pa.chunked_array(chunks, columns[0].type if columns else pa.string())


def _bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and the spaces or apostrophes between thousands."""
    is_full_width = pc.match_substring_regex(text, "^[\uff0b-\uff19]+$")
    if pc.any(is_full_width).as_py():  # as East Asian keyboards type digits
        text = pc.if_else(is_full_width, pc.utf8_normalize(text, "NFKC"), text)
    text = pc.replace_substring_regex(text, r"^\p{Sc}\pZ*|\pZ*[\p{Sc}%]$|\p{Sc}", "")
    text = pc.replace_substring_regex(text, "[\\pZ'\u2019](\\d{3})", r"\1")
    return pc.replace_substring_regex(text, "^\u2212(.*)|^\\((.*)\\)$|^(.+)-$", r"-\1\2\3")


def _pattern(mark: str) -> str:
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}}|\d+"
    return rf"^[+-]?(({whole})({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"


def few(names: Sequence[str], show: Callable[[str], str] = str) -> str:
    """The first names of a list, for a message."""
    return ", ".join([*map(show, names[:8]), *["..."] * (len(names) > 8)])
