"""What a model's decisions are to achieve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairlab.data.records import Records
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

    def __post_init__(self) -> None:
        if self.constraint not in CRITERIA:
            hint = suggest(self.constraint, CRITERIA)
            raise InputError(f"There is no constraint {self.constraint!r}. {hint}")
        if self.max_gap is not None and not 0 <= self.max_gap <= 1:
            raise InputError(f"max_gap must be between 0 and 1, and it is {self.max_gap}.")
        if self.confidence is not None and not 0.5 <= self.confidence <= 0.999:
            raise InputError(f"confidence must be from 0.5 to 0.999, and it is {self.confidence}.")
        if self.confidence is not None and self.max_gap is None:
            raise InputError("A confidence is about a bound on the gap. Set max_gap too.")
        if isinstance(costs := self.class_weight, str):
            if costs != "balanced":
                raise InputError(f"class_weight can't be {costs!r}. Give 'balanced', or the costs.")
        elif costs is not None and not all(0 < cost < np.inf for cost in np.ravel(costs)):
            raise InputError("Each class needs a weight above 0. Change class_weight.")

    def worth(self, rows: Records) -> np.ndarray:
        """What it is worth (K,) to decide each class rightly. It averages 1 over these rows."""
        mass = np.bincount(rows.label, rows.weight, len(rows.schema.label_levels))
        worth = np.ones(len(mass))
        if isinstance(self.class_weight, str):
            worth /= np.where(mass > 0, mass, mass.max())
        elif self.class_weight is not None:
            worth[-np.size(self.class_weight) :] = self.class_weight
        return worth * mass.sum() / (worth @ mass)
