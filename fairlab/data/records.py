"""The record that every dataset yields and every later stage reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairlab.data.pixels import concatenate
from fairlab.errors import InputError, suggest
from fairlab.store.digests import digest
from fairlab.store.stored_objects import storable

EVERYONE = "all"  # the one group of an audit that has no protected attribute
JOIN = " \u00d7 "  # between the columns that make up a group, and between their values
WITHHELD = "<withheld>"  # in a saved model, stands for a name that it must not hold


@dataclass(frozen=True)
class Column:
    """One input of a table: a number, or a category held as an index into `levels`."""

    name: str
    levels: tuple[str, ...] | None = None
    units: tuple[str, ...] = ()  # the signs of a user's numbers, such as "%", or "" for none
    decimal: str | None = None  # their decimal mark, where training settled it
    # 1 or -1 if a model's score may only rise or only fall with it. It is a wish and no part of the
    # data, so it stays out of the `repr`, whose hash a stored checkpoint is matched by.
    monotone: int = field(default=0, repr=False)


@dataclass(frozen=True)
class Framing:
    """How a picture becomes an input: a central square of it, resized to `size` pixels."""

    size: int
    crop: float = 1.0  # the square's side, as a share of the picture's shorter side


@storable
@dataclass(frozen=True)
class Schema:
    """What the numbers in `Records` stand for."""

    label_name: str
    label_levels: tuple[str, ...]  # the classes; of two in a file, the positive is the second
    group_name: str
    groups: tuple[str, ...]
    sources: tuple[str, ...] = ()  # empty where a dataset has no natural sources and is yet uncut
    columns: tuple[Column, ...] = ()  # tables only
    framing: Framing | None = None  # images only
    group_is_input: bool = False
    missing: tuple[str, ...] = ()  # values that stand for none in a user's files, such as "-999"
    decimal: str | None = None  # the mark that the user named for those files
    picture_column: str | None = None  # that the user named, in a table of pictures
    group_edges: tuple[float, ...] = ()  # where the groups are bins of a number: see `bins.py`
    negative_is_list: bool = False  # the negative label's name lists all values but the positive
    is_published: bool = False  # a paper's public table, to be encoded exactly as it is there

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        columns = tuple(Column(**_with_tuples(column)) for column in fields["columns"])
        framing = fields["framing"] and Framing(**fields["framing"])
        return cls(**_with_tuples(fields | {"columns": columns, "framing": framing}))

    def place_of(self, name: object) -> int:
        """The index of an input column, whatever the case of its name."""
        names = [column.name.casefold() for column in self.columns]
        if str(name).casefold() not in names:
            hint = suggest(str(name), [column.name for column in self.columns])
            raise InputError(f"There is no input {name!r}. {hint if names else 'Give a table.'}")
        return names.index(str(name).casefold())


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}


@dataclass(frozen=True)
class Records:
    """n labelled rows. Stages return new records and never write into these arrays.

    `inputs` never holds the protected group. The encoder appends it where the schema asks for
    that, so the model's copy changes whenever an adversary changes `group`. Many pictures are
    `Pixels`, which stand in for the array.
    """

    schema: Schema
    inputs: np.ndarray  # (n, columns) floats with NaN for missing, or (n, size, size, 3) uint8
    label: np.ndarray  # (n,) index into schema.label_levels
    group: np.ndarray  # (n,) index into schema.groups
    source: np.ndarray  # (n,) index into schema.sources
    person: np.ndarray  # (n,) rows that share a number stay on one side of every split
    row: np.ndarray  # (n,) position in the dataset as it was loaded
    weight: np.ndarray  # (n,) how much each row counts: 1, unless the user gave weights

    def __post_init__(self) -> None:
        for name in ("label", "group"):  # an adversary may return truth values, which would mask
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=np.int64))

    @classmethod
    def of(
        cls,
        schema: Schema,
        inputs: np.ndarray,
        label: np.ndarray,
        group: np.ndarray,
        source: np.ndarray | None = None,
        person: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> Self:
        """Freshly loaded rows. Without `person`, each row is a person of its own."""
        row = np.arange(len(label))
        source = np.zeros_like(row) if source is None else source
        indices = (label, group, source, row if person is None else person, row)
        label, group, source, person, row = (np.asarray(i, dtype=np.int64) for i in indices)
        weight = np.ones(len(row)) if weight is None else np.asarray(weight, dtype=np.float64)
        return cls(schema, inputs, label, group, source, person, row, weight)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, which share a schema."""
        arrays = zip(*(part._arrays() for part in parts), strict=True)
        return cls(parts[0].schema, *map(concatenate, arrays))

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """The rows that a mask, an index array or a slice picks."""
        return type(self)(self.schema, *(array[rows] for array in self._arrays()))

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return replace(self, **changes)

    @property
    def are_images(self) -> bool:
        return self.inputs.ndim == 4

    def rows_by_source(self) -> list[np.ndarray]:
        """For each of the schema's sources, the indices of its rows."""
        sizes = np.bincount(self.source, minlength=len(self.schema.sources))
        return np.split(np.argsort(self.source, kind="stable"), np.cumsum(sizes)[:-1])

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.inputs, self.label, self.group, self.source, self.person, self.row, self.weight


@dataclass(frozen=True)
class Dataset:
    """What a dataset's loader returns."""

    records: Records
    test: Records | None = None  # a trusted test set; without one, it is split off `records`
    known_clean: bool = True  # False for users' data, where any source may be corrupted already
    generated: bool = False
    notes: tuple[str, ...] = ()  # statistics and notices, printed before training
    variant: str | None = None  # which of a dataset's editions it is, if there are several
    # What else names each row of `records`, and then of `test`, such as its picture.
    identities: tuple[dict[str, np.ndarray], ...] = ()
    attributes: np.ndarray | None = None  # (n, k) further yes-or-no labels, unrelated to the group

    @cached_property
    def digest(self) -> str:
        """A hash of all the rows."""
        parts = [part for part in (self.records, self.test) if part is not None]
        return digest(*(value for part in parts for value in vars(part).values()))
