"""Cross-fitting: one model for each fold, which scores the rows that it was not trained on.

The models are kept and averaged, not refitted to all rows. So new rows are scored by the very
models whose held-out scores a rule was set on.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.fitting.boosting import Trees
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.folds import Folds
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.vote import Vote

_TRIAL_ROWS = 12_000  # the linear model's trial learns from this many rows, or a tenth if more
_TRIAL_HELD_OUT_ROWS = 5_000


class Model(Protocol):
    def logits(self, inputs: Any) -> np.ndarray: ...


Family = Callable[[Records, Records], Model]
"""Fits a model of the label to training rows. It may stop early on the held-out rows."""


@dataclass(frozen=True)
class Constant:
    """Stands in where the training rows have one label only."""

    logit: float
    rounds = 1

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def logits(self, inputs: Any) -> np.ndarray:
        return np.full(np.shape(inputs)[0], self.logit)

    def staged(self, inputs: Any, rounds: Sequence[int]) -> np.ndarray:
        return np.tile(self.logits(inputs), (len(rounds), 1))


_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Constant, Logistic, Trees, Vote)}


@dataclass(frozen=True)
class Bag:
    """The calibrated mean of some models' logits."""

    models: tuple[Any, ...]
    calibration: Calibration

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        models = tuple(_KINDS[kind].from_dict(model) for kind, model in fields["models"])
        return cls(models, Calibration(**fields["calibration"]))

    def to_dict(self) -> dict[str, Any]:
        models = [[type(model).__name__, model.to_dict()] for model in self.models]
        return {"models": models, "calibration": asdict(self.calibration)}

    def logits(self, inputs: Any) -> np.ndarray:
        return self.calibration(np.mean([model.logits(inputs) for model in self.models], axis=0))

    @property
    def has_trees(self) -> bool:
        return any(isinstance(model, Trees) for model in self.models)

    @property
    def rounds(self) -> int:
        return max(model.rounds for model in self.models)

    def staged(self, inputs: Any, rounds: Sequence[int]) -> np.ndarray:
        """The logits (len(rounds), n) as they were after each of `rounds`."""
        return self.calibration(np.mean([m.staged(inputs, rounds) for m in self.models], axis=0))


@dataclass(frozen=True)
class CrossFit:
    """The folds' models, and the scores that they gave to rows that they had not seen."""

    bag: Bag
    logits: np.ndarray  # (n,) calibrated and out of fold, or NaN for rows that no fold held out


def cross_fit(
    family: Family,
    rows: Records,
    folds: Folds,
    *,
    among: np.ndarray | None = None,
    inputs_of: Callable[[Records], Any] = lambda rows: rows.inputs,
) -> CrossFit:
    """Learn the label from the rows in the mask `among`, and score all that `folds` holds out."""
    among = np.ones(len(rows), dtype=bool) if among is None else among
    models: list[Model] = []
    logits = np.full(len(rows), np.nan)
    for fold in range(folds.used):
        is_held = folds.of_row == fold
        train, held_out = rows[among & ~is_held], rows[among & is_held]
        positives, negatives = train.label.sum(), len(train) - train.label.sum()
        if positives and negatives and len(held_out):
            models.append(family(train, held_out))
        else:
            models.append(Constant(float(np.log((positives + 0.5) / (negatives + 0.5)))))
        logits[is_held] = models[-1].logits(inputs_of(rows[is_held]))
    judged = among & folds.held_out
    calibration = Calibration.fit(logits[judged], rows.label[judged], rows.weight[judged])
    return CrossFit(Bag(tuple(models), calibration), calibration(logits))


def linear_does_better(rival: CrossFit, rows: Records, folds: Folds) -> bool:
    """Whether a logistic regression has a lower held-out log loss than `rival`.

    On a large table the trial learns from a part of the rows, as a linear model needs few.
    """
    needed = np.bincount(folds.of_row).cumsum().searchsorted(_TRIAL_HELD_OUT_ROWS) + 1
    folds = replace(folds, used=min(folds.used, int(needed)))
    taken = np.random.default_rng(0).random(len(rows)) < max(_TRIAL_ROWS / len(rows), 0.1)

    def loss(logits: np.ndarray) -> float:
        losses = np.logaddexp(0, (1 - 2 * rows.label[folds.held_out]) * logits[folds.held_out])
        return float(losses @ rows.weight[folds.held_out])

    return loss(cross_fit(Logistic.of_table, rows, folds, among=taken).logits) < loss(rival.logits)
