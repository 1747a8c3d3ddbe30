"""Gradient-boosted trees, by LightGBM, which reads categories and NaN."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import InputError
from fairlab.fitting.namespaces import namespace
from fairlab.store.stored_objects import storable

if TYPE_CHECKING:
    from lightgbm import Booster


@storable
@dataclass(frozen=True)
class Trees:
    text: str  # in LightGBM's format, which holds numbers only

    @cached_property
    def booster(self) -> "Booster":
        import lightgbm  # slow to import, and not needed by a run without trees

        return lightgbm.Booster(_threads(), model_str=self.text)

    @property
    def rounds(self) -> int:
        return self.booster.current_iteration()

    def logits(self, inputs: Any, rounds: int | None = None) -> Any:
        """(n, K) for inputs (n, columns) as `Records` holds them, or for an export's tensor."""
        if (xp := namespace(inputs)) is np:
            found: Any = self.booster.predict(inputs, 0, rounds, raw_score=True, **_threads())
        else:
            from fairlab.fitting.traced_trees import raw_scores  # imports torch

            found = raw_scores(self.booster, inputs).squeeze(1)
        return found if found.ndim == 2 else xp.stack([xp.zeros_like(found), found], 1)

    def contributions(self, inputs: Any) -> Any:
        """Each input's Shapley value and then the baseline, for one output after another."""
        return self.booster.predict(inputs, pred_contrib=True, **_threads())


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
            "learning_rate": 0.1 if rows < 10_000 else 0.2,  # small tables are quick anyway
        }
        return replace(self, **{k: v for k, v in chosen.items() if getattr(self, k) == "auto"})

    def for_groups(self) -> Self:
        """Quicker settings, for the estimate of the group: the rule corrects its errors."""
        return replace(self, learning_rate=0.3, patience=5, max_rounds=min(self.max_rounds, 60))

    def __call__(self, train: Records, held_out: Records | None, rounds: int | None) -> Trees:
        """Without held-out rows, it grows that number of `rounds`."""
        import lightgbm

        rows, classes = len(train) + len(held_out or ()), len(train.schema.label_levels)
        settings, signs = self.for_rows(rows), [column.monotone for column in train.schema.columns]
        caution = int(np.clip(rows / 800, 10, 50))  # damps splits on a category's rarer levels
        parameters = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.min_leaf_rows,
            "lambda_l2": 1.0 if rows < 10_000 else 0.1,  # keeps the leaves of a rare label finite
            "min_data_per_group": 2 * caution,
            "cat_smooth": caution,
            "cat_l2": caution,
            "early_stopping_round": settings.patience if held_out else 0,
            "early_stopping_min_delta": 1e-5,
            # Together, these two make the trees the same on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            "monotone_constraints": signs if any(signs) else [],
            **_threads(),
        }
        columns = enumerate(train.schema.columns)
        categories = [index for index, column in columns if column.levels is not None]

        def dataset(rows: Records, **options: Any) -> lightgbm.Dataset:
            weight = None if np.ptp(rows.weight) == 0 else rows.weight / train.weight.mean()
            options |= {"weight": weight, "categorical_feature": categories}
            return lightgbm.Dataset(rows.inputs, rows.label, **options)

        fitted_on = dataset(train)
        watched = [dataset(held_out, reference=fitted_on)] if held_out else []
        booster = lightgbm.train(
            parameters, fitted_on, self.max_rounds if watched else rounds or 1, watched
        )
        return Trees(booster.model_to_string())


def _threads() -> dict[str, Any]:
    """On macOS torch brings a second OpenMP runtime, beside which LightGBM's threads crash."""
    return {"num_threads": 1} if sys.platform == "darwin" and "torch" in sys.modules else {}
