"""Encodes a whole table, with the features of all its columns side by side."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from fairlab.data.encoding.categories import Category
from fairlab.data.encoding.differences import Difference, find_differences
from fairlab.data.encoding.numbers import Number
from fairlab.data.records import Column, Records
from fairlab.store.stored_objects import storable

_BLOCK = 4096  # rows written at a time, which keeps the column-wise writes in the CPU's cache
_WIDE = 128  # with more indicators than this, the rows are held sparsely


@dataclass(frozen=True)
class Centred:
    """Stands in for the features `matrix - centre`, which would not be sparse."""

    matrix: csr_array  # (n, width) float32
    centre: np.ndarray  # (width,) float32

    ndim = 2
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __getitem__(self, rows: np.ndarray | slice) -> "Centred":
        return Centred(self.matrix[rows], self.centre)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return self.matrix @ other - self.centre @ other


@storable
@dataclass(frozen=True)
class Encoder:
    """Holds a code for each column, which turns its values into features.

    If the group is an input, it has the last code. The features of the `differences` follow those
    of the codes. An encoder keeps only statistics of the training rows, and never reads a label.
    """

    codes: tuple[Number | Category, ...]
    with_group: bool
    differences: tuple[Difference, ...] = ()
    precision: str = "float32"  # of the inputs in training, to which new ones are rounded too
    is_raw: bool = False  # the model reads the `known` columns themselves, as trees do

    @classmethod
    def fit(cls, records: Records, *, with_group: bool, with_ranks: bool = True) -> Self:
        """Without ranks, a linear model is linear in each column, apart from its wild values."""
        is_published = records.schema.is_published

        def fit_column(column: Column, values: np.ndarray) -> Number | Category:
            values = np.ascontiguousarray(values)
            if is_published:
                return (Category.of_every_level if column.levels else Number.standardising)(values)
            if column.monotone:  # further features could turn its effect around
                return Number.standardising(values)
            if column.levels is None:
                return Number.fit(values, with_rank=with_ranks)
            return Category.fit(values, records.person)

        codes = list(map(fit_column, records.schema.columns, records.inputs.T))
        free = (i for i, column in enumerate(records.schema.columns) if not column.monotone)
        numbers = {i: code for i in free if isinstance(code := codes[i], Number)}
        differences = [] if is_published else find_differences(records.inputs, numbers)
        if with_group:
            codes.append(Category.of_every_level(records.group))
        precision = np.result_type(records.inputs, np.float32).name
        return cls(tuple(codes), with_group, tuple(differences), precision)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        codes = (Category(**c) if "shares" in c else Number(**c) for c in fields["codes"])
        differences = (
            Difference(**d | {"code": Number(**d["code"])}) for d in fields.get("differences", ())
        )
        fields = fields | {"codes": tuple(codes), "differences": tuple(differences)}
        return cls(**fields)

    @property
    def width(self) -> int:
        return sum(code.width for code in (*self.codes, *self.differences))

    @property
    def owners(self) -> np.ndarray:
        """(width,) each feature's column. A difference is what is left of its first column."""
        columns = [*range(len(self.codes)), *(d.columns[0] for d in self.differences)]
        return np.repeat(columns, [code.width for code in (*self.codes, *self.differences)])

    @property
    def is_wide(self) -> bool:
        """Whether there are so many indicators that all rows should be held as `sparse` ones."""
        return sum(code.width for code in self.codes if isinstance(code, Category)) > _WIDE

    def features(self, inputs: np.ndarray, group: np.ndarray | None = None) -> Any:
        """What the model reads (n, any): the raw columns, or dense or `Centred` features."""
        group = np.zeros(len(inputs)) if group is None else group
        if self.is_raw:
            known = self.known(inputs)
            return np.column_stack([known, group]) if self.with_group else known
        return (
            Centred(self.sparse(inputs, group), self.centre)
            if self.is_wide
            else self(inputs, group)
        )

    def encoded(self, records: Records) -> Records:
        """The records with their `features` as inputs. Only raw columns keep their names."""
        schema, columns = records.schema, records.schema.columns
        columns += (Column(schema.group_name, schema.groups),) * self.with_group
        schema = replace(schema, columns=columns if self.is_raw else ())
        return records.replace(inputs=self.features(records.inputs, records.group), schema=schema)

    def __call__(self, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """(n, columns) and (n,) -> (n, width) float32."""
        encoded = np.empty((len(inputs), self.width), dtype=np.float32)
        for first in range(0, len(inputs), _BLOCK):
            rows, start = slice(first, first + _BLOCK), 0
            block = inputs[rows].astype(self.precision, order="F")
            parts = [code(v) for code, v in zip(self.codes, [*block.T, group[rows]], strict=False)]
            for part in parts + [difference(block) for difference in self.differences]:
                encoded[rows, start : start + part.shape[1]] = part
                start += part.shape[1]
        return encoded

    def times(self, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The features of `inputs` times `weights` (width, k), without writing them out: (n, k)."""
        inputs, total = np.asfortranarray(inputs, self.precision), np.zeros((len(inputs), 1))
        parts = [*zip(self.codes, inputs.T, strict=True), *((d, inputs) for d in self.differences)]
        for code, values in parts:
            own, weights = weights[: code.width], weights[code.width :]
            part = code.times(values, own) if isinstance(code, Category) else code(values) @ own
            total = total + part
        return total

    def sparse(self, inputs: np.ndarray, group: np.ndarray) -> csr_array:
        """The same features plus `centre`, which leaves a category one entry a row at most."""
        inputs = inputs.astype(self.precision, copy=False)
        parts = [
            code.indicators(values) if isinstance(code, Category) else csr_array(code(values))
            for code, values in zip(self.codes, [*inputs.T, group], strict=False)
        ]
        parts += [csr_array(difference(inputs)) for difference in self.differences]
        return sparse.hstack(parts, "csr", np.float32)

    @property
    def centre(self) -> np.ndarray:
        """Each indicator's share in training, and 0 for all other features: (width,) float32."""
        parts = [c.shares[1:] if isinstance(c, Category) else [0] * c.width for c in self.codes]
        centre = np.concatenate(parts).astype(np.float32)
        return np.pad(centre, (0, self.width - len(centre)))

    def known(self, inputs: np.ndarray) -> np.ndarray:
        """A copy of `inputs` (n, columns) with NaN for every level that was not learnt."""
        inputs = inputs.astype(self.precision)
        for code, values in zip(self.codes, inputs.T, strict=False):
            if isinstance(code, Category):
                values[:] = code.known(values)
        return inputs
