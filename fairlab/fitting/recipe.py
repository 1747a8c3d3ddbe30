"""Which model a table gets: a linear one, a flexible one, or the best blend of the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import CrossFit, Family, Folds, Scorer
from fairlab.fitting.logistic import fit_logistic
from fairlab.fitting.namespaces import namespace, softmax
from fairlab.store.stored_objects import storable

# The shares of a linear model that a blend may have. Trees give many rows nearly the same score,
# and no threshold can split those, so under a bound every model gets at least the first.
_SHARES = 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0
_ROWS_A_WEIGHT, _FEWEST_ROWS = 30, 10_000  # a blend's linear model learns from no more rows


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
class Blend:
    """A flexible model's probabilities, mixed with a `share` of a linear model's."""

    first: Scorer
    linear: Scorer
    share: float

    @property
    def rounds(self) -> int:
        return self.first.rounds

    def logits(self, inputs: Any, rounds: int | None = None) -> np.ndarray:
        linear = self.linear.logits(own_inputs(inputs))
        return _mixed(self.first.logits(inputs, rounds), linear, self.share)


@dataclass(frozen=True)
class Recipe:
    """A `linear` model, a `flexible` one, or with `or_linear` their best blend.

    Inputs are a table's columns if the rows' schema names any, and are features otherwise.
    """

    flexible: Family | None = None
    or_linear: bool = False
    linear: Family = fit_logistic

    def cross_fit(self, rows: Records, folds: Folds, *, is_bounded: bool) -> CrossFit:
        if self.flexible is None:
            return CrossFit.of(self.linear_family(rows), rows, folds)
        fitted = CrossFit.of(self.flexible, rows, folds)
        if not (self.or_linear or is_bounded):
            return fitted
        rows = rows.replace(inputs=own_inputs(rows.inputs))
        encoder = _encoder(rows)
        most = max(
            _ROWS_A_WEIGHT * (encoder.width if encoder else rows.inputs.shape[1]), _FEWEST_ROWS
        )
        taken = np.random.default_rng(0).random(len(rows)) < most / len(rows)
        family = partial(fit_logistic, encoder=encoder, keeps_steps=False)
        linear = CrossFit.of(family, rows, folds, taken)
        shares = _SHARES if self.or_linear else _SHARES[:1]
        return _blended(fitted, linear, shares, rows[folds.held_out])

    def linear_family(self, rows: Records) -> Family:
        """What fits the linear model to any part of these rows."""
        return partial(fit_logistic, encoder=_encoder(rows)) if rows.schema.columns else self.linear

    def for_groups(self) -> "Recipe":
        if self.flexible is None:
            return Recipe()
        trees = self.flexible if isinstance(self.flexible, Boosting) else Boosting()
        return Recipe(trees.for_groups(), or_linear=True)


def _encoder(rows: Records) -> Encoder | None:
    return Encoder.fit(rows, with_group=False) if rows.schema.columns else None


def _blended(
    flexible: CrossFit, linear: CrossFit, shares: Sequence[float], held_out: Records
) -> CrossFit:
    """With that one of the linear model's `shares` which has the lowest log loss."""
    truth = np.arange(len(held_out)), held_out.label
    own, other = (softmax(fitted.logits)[truth] for fitted in (flexible, linear))
    share = max(shares, key=lambda s: held_out.weight @ np.log(own + s * (other - own) + 1e-30))
    if share == 1:
        return linear
    by_fold = [Blend(*pair, share) for pair in zip(flexible.by_fold, linear.by_fold, strict=True)]
    logits = _mixed(flexible.logits, linear.logits, share)
    return CrossFit(Blend(flexible.model, linear.model, share), by_fold, logits)


def _mixed(logits: np.ndarray, linear: np.ndarray, share: float) -> np.ndarray:
    return namespace(logits).log((1 - share) * softmax(logits) + share * softmax(linear) + 1e-30)
