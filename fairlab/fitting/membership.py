"""Estimates each row's group from its inputs, for a rule that will not be told the group."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, softmax

from fairlab.data.records import Records
from fairlab.fitting.bagging import Bag, Family, cross_fit
from fairlab.fitting.criteria import criterion
from fairlab.fitting.folds import Folds


@dataclass(frozen=True)
class Membership:
    """Models that tell each group from the rest, among the rows that each of R rates counts."""

    bags: tuple[tuple[Bag, ...], ...]  # by rate and group; two groups need only the second's bag

    @classmethod
    def fit(
        cls, family: Family, rows: Records, folds: Folds, constraint: str
    ) -> tuple[Self, np.ndarray]:
        """The estimator, and its out-of-fold probabilities for the rows that `folds` holds out."""
        groups = len(rows.schema.groups)
        targets = [
            rows.replace(label=(rows.group == group).astype(np.int64))
            for group in (range(groups) if groups > 2 else [1])
        ]
        fits = [
            [cross_fit(family, target, folds, among=counted[rows.label]) for target in targets]
            for counted in criterion(constraint).astype(bool)
        ]
        logits = [[fit.logits[folds.held_out] for fit in by_group] for by_group in fits]
        bags = tuple(tuple(fit.bag for fit in by_group) for by_group in fits)
        return cls(bags), _probabilities(np.array(logits))

    @classmethod
    def from_dict(cls, fields: list[Any]) -> Self:
        return cls(tuple(tuple(map(Bag.from_dict, bags)) for bags in fields))

    def to_dict(self) -> list[Any]:
        return [[bag.to_dict() for bag in bags] for bags in self.bags]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The groups' probabilities (n, G), or those given each label (n, 2, G)."""
        return _probabilities(np.array([[bag.logits(inputs) for bag in b] for b in self.bags]))


def _probabilities(logits: np.ndarray) -> np.ndarray:
    """The groups' probabilities (n, G) or (n, 2, G), from the models' logits (R, models, n)."""
    if logits.shape[1] == 1:
        logits = np.concatenate([-logits, logits], axis=1)
    by_rate = softmax(log_expit(logits.transpose(2, 0, 1)), axis=2)
    return by_rate[:, 0] if len(logits) == 1 else by_rate
