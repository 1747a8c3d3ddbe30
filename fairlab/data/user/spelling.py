"""Reads a column of cells, however people typed them, as categories or as numbers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# "NA" and "None" are names too (North America, no savings), so only a number is missing by them.
NO_VALUE = frozenset({"", "?", "-", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
NO_NUMBER = NO_VALUE | {"na", "n.a.", "none", "unknown", "missing", ".", "--", "\u2013", "\u2014"}
_LARGEST = float(np.finfo(np.float32).max)
_TRIAL = 100  # cells to try a cast on first: one that fails is slow, so it should fail early


def key(value: object) -> str:
    """What the spellings of one value share: "Male" and "male ", "no" and "no.", 1 and "1.0"."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text.removesuffix(".") or text


_WHOLE = re.compile(r"(-?\d+)[.,]00?")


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
        if not pa.types.is_string(cells.type) or cells.null_count:
            cells = pa.chunked_array([as_text(cells)])
        encoded = cells.dictionary_encode().combine_chunks()
        spellings, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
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


def numbers(text: pa.Array | pa.ChunkedArray, mark: str) -> np.ndarray:
    """(n,) float64 of text with the decimal `mark`, and NaN wherever it holds no finite number."""
    if mark == "." and (values := bare_numbers(text)) is not None:
        return values
    text = as_text(text)
    with suppress(pa.ArrowInvalid):
        _plain(text[:_TRIAL], mark)
        return _plain(text, mark)
    encoded = text.dictionary_encode()
    bare = _bare(encoded.dictionary)
    digits = pc.if_else(pc.match_substring_regex(bare, _pattern(mark)), bare, None)
    digits = pc.replace_substring(digits, "," if mark == "." else ".", "")
    values = finite(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    percent = pc.ends_with(encoded.dictionary, "%").to_numpy(zero_copy_only=False)
    values, percent = (array[encoded.indices.to_numpy()] for array in (values, percent))
    plain = ~percent & (np.abs(values) > 0)
    # Beside 12%, nobody can tell what 12 means. The rarer spelling is left unread.
    values[plain if plain.sum() <= percent.sum() else percent] = np.nan
    return np.where(percent, values / 100, values)


def bare_numbers(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """(n,) float64 if every cell is a number as programs write them, which is quick to read."""
    try:
        finite(text[:_TRIAL])
        return finite(text)
    except pa.ArrowInvalid:
        return None


def _plain(text: pa.Array, mark: str) -> np.ndarray:
    """Raises unless every cell is missing, or a number without signs of currency or thousands."""
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(NO_NUMBER)), None, text)
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    return finite(text.cast(pa.float64()))


def finite(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """(n,) float64 of a column that casts to it, with NaN for whatever float32 can't hold."""
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if values.min(initial=0) > -_LARGEST and values.max(initial=0) < _LARGEST:
        return values
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def are_not_finite(text: pa.Array) -> np.ndarray:
    """(n,) whether a cell is a number that `finite` makes NaN of, such as Infinity or 1e39."""
    pattern = r"(?i)^[+-]?(inf(inity)?|nan|\d+([.,]\d*)?(e[+-]?\d+)?)$"
    digits = pc.if_else(pc.match_substring_regex(text, pattern), text, "0")
    return np.isnan(finite(pc.replace_substring(digits, ",", ".")))


def units(text: pa.Array | pa.ChunkedArray) -> set[str]:
    """The signs of percent or currency that numbers come with, and "" if some have none."""
    has_sign = pc.match_substring_regex(text, r"[%\p{Sc}]")
    signs = pc.replace_substring_regex(text.filter(has_sign).unique(), r"[^%\p{Sc}]", "").unique()
    return {*signs.to_pylist(), *[""] * (not pc.all(has_sign, min_count=0).as_py())}


def proven_marks(text: pa.Array) -> str:
    """The decimal marks that some cell proves, as 1.5 and 1.234,5 do but 1.234 doesn't."""
    bare = _bare(text.filter(pc.match_substring_regex(text, "[.,]")).unique())
    point, comma = (pc.match_substring_regex(bare, _pattern(mark)) for mark in ".,")
    proofs = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return "".join(mark for mark, proof in proofs.items() if pc.any(proof).as_py())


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
