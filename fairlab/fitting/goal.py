"""What a model's decisions are to achieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairlab.data.records import Records, Schema
from fairlab.errors import InputError, suggest
from fairlab.fitting.criteria import CRITERIA, PARITY


@dataclass(frozen=True)
class Goal:
    max_gap: float | None = None  # None sets no bound
    constraint: str = PARITY
    confidence: float | None = None  # the probability that the population's gap is within the bound
    of_sample: bool = False  # whether to bound the gap of the training rows, noise and all
    knows_group: bool = False  # whether the rule is told the group at prediction time
    # What an error on each class costs, or on the second of two alone, or "balanced".
    class_weight: Sequence[float] | float | str | None = None
    positive: int = 1  # of two classes, the one whose rates are compared
    min_ratio: float | None = None  # the lowest group's rate, as a share of the highest's
    strata: str | None = None  # the input within each of whose values the bound holds
    monotone: Mapping[str, int] | None = None  # 1 or -1 for the inputs that may only help or hurt

    def __post_init__(self) -> None:
        if self.constraint not in CRITERIA:
            hint = suggest(self.constraint, CRITERIA)
            raise InputError(f"There is no constraint {self.constraint!r}. {hint}")
        if self.max_gap is not None and not 0 <= self.max_gap <= 1:
            raise InputError(f"max_gap must be between 0 and 1, and it is {self.max_gap}.")
        if self.confidence is not None and not 0.5 <= self.confidence <= 0.999:
            raise InputError(f"confidence must be from 0.5 to 0.999, and it is {self.confidence}.")
        if self.min_ratio is not None and not 0 < self.min_ratio <= 1:
            raise InputError(
                f"min_ratio must be above 0 and at most 1, and it is {self.min_ratio}."
            )
        for name in ("confidence", "min_ratio", "strata"):
            if getattr(self, name) is not None and self.max_gap is None:
                raise InputError(
                    f"{name} is about a bound on the gap. Set max_gap too, if only to 1."
                )
        signs = self.monotone or {}
        if not isinstance(signs, Mapping) or any(sign not in (1, -1) for sign in signs.values()):
            raise InputError("monotone gives each of its columns 1 or -1, as in {income: 1}.")
        if signs and self.constraint != PARITY:
            raise InputError(
                f"monotone needs {PARITY}: any other rule may reverse the score itself."
            )
        if isinstance(costs := self.class_weight, str):
            if costs != "balanced":
                raise InputError(f"class_weight can't be {costs!r}. Give 'balanced', or the costs.")
        elif costs is not None and not all(0 < cost < np.inf for cost in np.ravel(costs)):
            raise InputError("Each class needs a weight above 0. Change class_weight.")

    @property
    def names_columns(self) -> bool:
        return self.strata is not None or bool(self.monotone)

    def check(self, schema: Schema) -> None:
        """Refuse what has no meaning for this data."""
        for name in ("min_ratio", "monotone"):
            if getattr(self, name) and len(schema.label_levels) > 2:
                raise InputError(f"{name} is for two classes. Merge the classes, or leave it out.")
        if isinstance(self.class_weight, int | float) and len(schema.label_levels) > 2:
            raise InputError(
                "One class_weight is for two classes. Give each class's, or 'balanced'."
            )
        if np.size(self.class_weight) not in (1, len(schema.label_levels)):  # type: ignore[arg-type]
            raise InputError(f"class_weight needs a cost for each of {schema.label_levels}.")
        for place in np.flatnonzero(self.signs(schema)):
            if (column := schema.columns[place]).levels is not None:
                raise InputError(f"monotone needs numbers, and {column.name!r} holds categories.")
        if self.strata is not None and self.signs(schema)[schema.place_of(self.strata)]:
            raise InputError(
                f"{self.strata!r} can't be monotone, since each stratum has its own rule."
            )

    def signs(self, schema: Schema) -> np.ndarray:
        """(columns,) 1 or -1 if the second class may only rise or fall with an input, or else 0."""
        signs = np.zeros(len(schema.columns), dtype=int)
        for name, sign in (self.monotone or {}).items():
            signs[schema.place_of(name)] = sign if self.positive else -sign
        return signs

    def worth(self, rows: Records) -> np.ndarray:
        """What it is worth (K,) to decide each class rightly. It averages 1 over these rows."""
        mass = np.bincount(rows.label, rows.weight, len(rows.schema.label_levels))
        worth = np.ones(len(mass))
        if isinstance(self.class_weight, str):
            worth /= np.where(mass > 0, mass, mass.max())
        elif self.class_weight is not None:
            worth[-np.size(self.class_weight) :] = self.class_weight
        return worth * mass.sum() / (worth @ mass)
