"""Cross-fitting: a model of all rows, and each row's score from a model that has not seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.data.splits import deal_folds
from fairlab.store.stored_objects import storable

_FOLDS = 3
_ALIGNED_ROWS = 5000
_ENOUGH_ROWS = 20_000  # with so many held-out rows, a group's rate has an error below 0.004


class Scorer(Protocol):
    @property
    def rounds(self) -> int:
        """The steps of its solver, or its rounds of boosting."""

    def logits(self, inputs: Any, rounds: int | None = None) -> Any:
        """(n, K), from the finished model or as it was after so many `rounds`."""


Family = Callable[[Records, Records | None, int | None], Scorer]
"""Fits a model to training rows. It may stop early on held-out rows, or else after some rounds."""


@storable
@dataclass(frozen=True)
class Constant:
    """Stands in where the training rows have one label only."""

    values: np.ndarray  # (K,)
    rounds = 1

    def logits(self, inputs: Any, rounds: int | None = None) -> np.ndarray:
        return np.tile(self.values, (inputs.shape[0], 1))


@dataclass(frozen=True)
class Folds:
    """Each of the first `used` folds is held out in turn. The others are always trained on."""

    of_row: np.ndarray  # (n,)
    used: int

    @classmethod
    def deal(cls, rows: Records, rng: np.random.Generator) -> Self:
        count, used = cls.counts(rows)
        return cls(deal_folds(rows.person, count, rng, alike_in=(rows.group, rows.label)), used)

    @staticmethod
    def counts(rows: Records) -> tuple[int, int]:
        """The number of folds, and of those that it takes to hold out enough of every group."""
        sizes = np.bincount(rows.group)
        share = min(_ENOUGH_ROWS / sizes[sizes > 0].min(), 1)
        count = max(_FOLDS, int(1 / share))
        return count, int(np.ceil(count * share - 1e-9))

    @property
    def held_out(self) -> np.ndarray:
        """The mask (n,) of the rows that get a score from a model that has not seen them."""
        return self.of_row < self.used

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, of_row=self.of_row[rows])

    def logits(self, models: Sequence[Any], rows: Records) -> np.ndarray:
        """(held out, K), each row's from the one of `models` that was fitted without its fold."""
        logits = np.empty((len(rows), len(rows.schema.label_levels)))
        for fold, model in enumerate(models):
            if (inside := self.of_row == fold).any():
                logits[inside] = model.logits(rows.inputs[inside])
        return logits[self.held_out]


@dataclass(frozen=True)
class CrossFit:
    model: Scorer  # the one that is kept
    by_fold: Sequence[Scorer]
    logits: np.ndarray  # (held out, K)

    @classmethod
    def of(cls, family: Family, rows: Records, folds: Folds, taken: Any = True) -> Self:
        """Learn the label from the rows in the mask `taken`, and score all that are held out.

        If a single fold is held out, its model is kept. Otherwise one is fitted to all rows.
        """
        by_fold = [
            fit(family, rows[taken & (folds.of_row != fold)], rows[taken & (folds.of_row == fold)])
            for fold in range(folds.used)
        ]
        model, rounds = by_fold[0], round(np.mean([model.rounds for model in by_fold]))
        if folds.used > 1:
            model = fit(family, rows if taken is True else rows[taken], None, rounds)
        return cls(model, by_fold, folds.logits(by_fold, rows))

    def aligned(self, rows: Records, folds: Folds) -> np.ndarray:
        """The held-out logits on the scale of the model that is kept, so that a rule suits it.

        Each fold's are moved by the difference between the two models' quantiles, which are taken
        on rows that both were trained on.
        """
        logits, fold_of = _centred(self.logits), folds.of_row[folds.held_out]
        picked = np.random.default_rng(0).permutation(len(rows))[:_ALIGNED_ROWS]
        kept = _centred(self.model.logits(inputs := rows.inputs[picked]))
        for fold, model in enumerate(self.by_fold):
            if (shared := folds.of_row[picked] != fold).any():
                own = _centred(model.logits(inputs[shared]))
                for column, a, b in zip(
                    logits.T, np.sort(own.T), np.sort(kept[shared].T), strict=True
                ):
                    column[fold_of == fold] += np.interp(column[fold_of == fold], a, b - a)
        return logits


def fit(
    family: Family, train: Records, held_out: Records | None = None, rounds: int | None = None
) -> Scorer:
    """The family's model, or a constant if the rows can teach nothing else."""
    counts = np.bincount(train.label, minlength=len(train.schema.label_levels))
    if np.count_nonzero(counts) < 2:
        return Constant(np.log(counts + 0.5))
    return family(train, held_out or None, rounds)


def _centred(logits: np.ndarray) -> np.ndarray:
    return logits - logits @ np.full((logits.shape[1], 1), 1 / logits.shape[1])
