"""Which model a table gets: a linear one, or a flexible one that is added to a linear one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import Family, Scorer
from fairlab.fitting.logistic import Logistic, fit_logistic
from fairlab.store.plain import storable

DEFAULT_SHARE = 0.7  # with all of a linear model, trees would have to undo what it overfitted
_LEAST_SHARE = 0.05  # under a bound, since no threshold can split rows that share a score
_ROWS_A_WEIGHT, _FEWEST_ROWS = 30, 10_000  # that linear model learns from no more rows


@dataclass(frozen=True)
class Given:
    """Inputs beside the caller's `X` that they were read from, for a model that reads that."""

    X: Any
    inputs: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inputs.shape

    def __getitem__(self, rows: np.ndarray) -> "Given":
        from sklearn.utils import _safe_indexing  # public, despite its name

        return Given(_safe_indexing(self.X, rows), self.inputs[rows])


def own_inputs(inputs: Any) -> Any:
    """The inputs as fairlab read them."""
    return inputs.inputs if isinstance(inputs, Given) else inputs


@storable
@dataclass(frozen=True)
class Sum:
    """A flexible model's logits, added to those of a linear one that was shrunk to a `share`."""

    flexible: Scorer
    linear: Logistic
    share: float

    @property
    def rounds(self) -> int:
        return self.flexible.rounds

    def logits(self, inputs: Any, rounds: int | None = None) -> np.ndarray:
        return self.flexible.logits(inputs, rounds) + self.linear.logits(own_inputs(inputs))


@dataclass(frozen=True)
class Recipe:
    """A `linear` model, or a `flexible` one that is added to a `share` of a linear one's logits.

    Inputs are a table's columns if the rows' schema names any, and are features otherwise.
    """

    flexible: Family | None = None
    share: float = 0.0
    linear: Family = fit_logistic

    def family(self, rows: Records, *, is_bounded: bool) -> Family:
        """What fits such a model to any part of these rows."""
        if self.flexible and not (self.share or is_bounded):
            return self.flexible
        encoder = None
        if rows.schema.columns:
            encoder = Encoder.fit(rows.replace(inputs=own_inputs(rows.inputs)), with_group=False)
        if self.flexible:
            return partial(self._fit_sum, encoder)
        return partial(fit_logistic, encoder=encoder) if encoder else self.linear

    def for_groups(self) -> "Recipe":
        """A quicker model, for the estimate of the group: the rule corrects its errors."""
        if self.flexible is None:
            return Recipe()
        trees = self.flexible if isinstance(self.flexible, Boosting) else Boosting()
        trees = replace(trees, learning_rate=0.3, patience=5, max_rounds=min(trees.max_rounds, 60))
        return Recipe(trees, share=1.0)

    def _fit_sum(
        self, encoder: Encoder | None, train: Records, held_out: Records | None, rounds: int | None
    ) -> Sum:
        assert self.flexible is not None
        share, own = self.share or _LEAST_SHARE, own_inputs(train.inputs)
        most = max(_ROWS_A_WEIGHT * (encoder.width if encoder else own.shape[1]), _FEWEST_ROWS)
        taken = np.random.default_rng(0).random(len(train)) < most / len(train)
        taken[np.unique(train.label, return_index=True)[1]] = True
        linear = fit_logistic(train.replace(inputs=own)[taken], encoder=encoder, keeps_steps=False)
        linear = replace(linear, path=share * linear.path)
        if not isinstance(self.flexible, Boosting):
            return Sum(self.flexible(train, held_out, rounds), linear, share)
        # Trees that are given a start don't begin at the classes' shares, so it must hold those.
        mass = np.bincount(train.label, train.weight, len(train.schema.label_levels))
        linear.path[:, -1] += (1 - share) * np.log(mass / mass.sum() + 1e-13)
        return Sum(self.flexible(train, held_out, rounds, linear.logits), linear, share)
