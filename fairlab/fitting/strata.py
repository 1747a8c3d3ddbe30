"""The values of an input within each of which a bound holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import InputError
from fairlab.fitting.rates import Rates, Sample
from fairlab.store.stored_objects import storable

MAX_STRATA = 100


@storable
@dataclass(frozen=True)
class Strata:
    """Rows with none of the `values`, or with no value, make one further stratum."""

    column: int
    values: np.ndarray  # sorted

    @classmethod
    def of(cls, rows: Records, name: str) -> Self:
        """For rows whose inputs are a table's columns."""
        values = np.unique(rows.inputs[:, column := rows.schema.place_of(name)])
        if not 0 < len(values := values[~np.isnan(values)]) <= MAX_STRATA:
            raise InputError(
                f"{name!r} has {len(values):,} values, and strata takes 1 to {MAX_STRATA}. Name a "
                "column such as a product or a region, or cut this one into ranges."
            )
        return cls(column, values.astype(np.float64))

    def masks(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Each stratum's rows (n,)."""
        masks = [inputs[:, self.column] == value for value in self.values]
        return [*masks, ~np.any(masks, axis=0)]

    def rates(self, sample: Sample, decisions: np.ndarray) -> Rates:
        """The rates within all strata that have rows."""
        masks = filter(np.any, self.masks(sample.rows.inputs))
        return Rates.joined(sample[inside].rates(decisions[inside]) for inside in masks)
