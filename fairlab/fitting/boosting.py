"""Gradient-boosted trees for a binary label, by LightGBM, which reads categories and NaN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import InputError

if TYPE_CHECKING:
    from lightgbm import Booster


@dataclass(frozen=True)
class Trees:
    """One fitted LightGBM model."""

    booster: "Booster"

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """LightGBM's text format holds numbers only, so reading it runs no code."""
        import lightgbm

        return cls(lightgbm.Booster(model_str=fields["trees"]))

    def to_dict(self) -> dict[str, Any]:
        return {"trees": self.booster.model_to_string()}

    @property
    def rounds(self) -> int:
        return self.booster.current_iteration()

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """The logits (n,) for inputs (n, columns) as `Records` holds them."""
        return self.staged(inputs, [self.rounds])[0]

    def staged(self, inputs: np.ndarray, rounds: Sequence[int]) -> np.ndarray:
        """The logits (len(rounds), n) as they were after each of `rounds`, which must rise."""
        added = np.zeros((len(rounds), inputs.shape[0]))
        for part, (start, stop) in zip(added, pairwise([0, *rounds]), strict=True):
            if start < min(stop, self.rounds) and part.size:
                part += self.booster.predict(inputs, start, stop - start, raw_score=True)
        return added.cumsum(0)


@dataclass(frozen=True)
class Boosting:
    """Grows trees until the loss on held-out rows has not fallen for `patience` rounds."""

    learning_rate: float | Literal["auto"] = "auto"  # "auto" goes by the number of rows
    leaves: int | Literal["auto"] = "auto"
    min_leaf_rows: int = 20
    max_rounds: int = 1000
    patience: int = 10

    def __post_init__(self) -> None:
        least = {"leaves": 2, "min_leaf_rows": 1, "max_rounds": 1, "patience": 1}
        for name, limit in least.items():
            value = getattr(self, name)
            if (name, value) != ("leaves", "auto") and not (type(value) is int and value >= limit):
                raise InputError(f"The trees' {name} must be a whole number of {limit} or more.")
        pace = self.learning_rate
        if pace != "auto" and not (isinstance(pace, int | float) and pace > 0):
            raise InputError("The trees' learning_rate must be a number above 0.")

    def for_rows(self, rows: int) -> Self:
        """These settings, with the values that a table of so many rows gets for those left open."""
        chosen: dict[str, Any] = {
            "leaves": int(np.clip(rows**0.5 / 12, 4, 31)),
            # Small tables are quick anyway, and the largest need only one or two folds.
            "learning_rate": 0.2 if 10_000 <= rows < 200_000 else 0.1,
        }
        return replace(self, **{k: v for k, v in chosen.items() if getattr(self, k) == "auto"})

    def for_groups(self) -> Self:
        """Quicker settings, for the estimate of the group: the rule corrects its errors."""
        return replace(self, learning_rate=0.3, patience=5, max_rounds=min(self.max_rounds, 60))

    def __call__(self, train: Records, held_out: Records) -> Trees:
        import lightgbm  # slow to import, and not needed by a run without trees

        rows = len(train) + len(held_out)
        settings = self.for_rows(rows)
        caution = int(np.clip(rows / 800, 10, 50))  # damps splits on a category's rarer levels
        parameters = {
            "objective": "binary",
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.min_leaf_rows,
            "lambda_l2": 1.0 if rows < 10_000 else 0.1,  # keeps the leaves of a rare label finite
            "min_data_per_group": 2 * caution,
            "cat_smooth": caution,
            "cat_l2": caution,
            "early_stopping_round": settings.patience,
            "early_stopping_min_delta": 1e-5,
            # Together, these two make the trees the same on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        columns = enumerate(train.schema.columns)
        categories = [index for index, column in columns if column.levels is not None]

        def dataset(rows: Records, **options: Any) -> lightgbm.Dataset:
            weight = None if np.ptp(rows.weight) == 0 else rows.weight / train.weight.mean()
            return lightgbm.Dataset(rows.inputs, rows.label, weight=weight, **options)

        fitted_on = dataset(train, categorical_feature=categories)
        watched = dataset(held_out, categorical_feature=categories, reference=fitted_on)
        return Trees(lightgbm.train(parameters, fitted_on, self.max_rounds, [watched]))
