"""Labelled rows as a fairness criterion sees them: the groups' rates, and how noisy those are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Sample:
    """n rows in G groups, under a criterion that compares R rates."""

    label: np.ndarray  # (n,) 0 or 1
    group: np.ndarray  # (n,) below `groups`
    weight: np.ndarray  # (n,)
    person: np.ndarray  # (n,) rows that share a number are not independent
    groups: int
    criterion: np.ndarray  # (R, 2): whether a rate counts the rows with label 0, and with label 1

    @cached_property
    def cell(self) -> np.ndarray:
        """Each row's index into a flattened (label, group) table."""
        return self.label * self.groups + self.group

    @cached_property
    def mass(self) -> np.ndarray:
        """The weight (R, G) behind each rate."""
        return self._sums(self.weight)

    @cached_property
    def rows(self) -> np.ndarray:
        """How many rows (R, G) of equal weight would be as informative (Kish 1965)."""
        return ratio(self.mass**2, self._sums(self.weight**2))

    def rates(self, decisions: np.ndarray) -> np.ndarray:
        """The rates (R, G) of hard or soft decisions (n,). A rate over no rows is 0."""
        return ratio(self._sums(self.weight * decisions), self.mass)

    def independent_rows(self, decisions: np.ndarray) -> np.ndarray:
        """`rows`, lowered as far as the decisions on one person's rows go together."""
        _, person = np.unique(self.person * self.groups + self.group, return_inverse=True)
        if person.max(initial=-1) + 1 == len(person):
            return self.rows
        group_of = np.zeros(person.max() + 1, dtype=np.int64)
        group_of[person] = self.group
        effects = []
        for counted, rates in zip(self.criterion, self.rates(decisions), strict=True):
            residual = self.weight * counted[self.label] * (decisions - rates[self.group])
            together = np.bincount(group_of, np.bincount(person, residual) ** 2, self.groups)
            effects.append(ratio(together, np.bincount(self.group, residual**2, self.groups)))
        return self.rows / np.maximum(effects, 1)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return self.criterion @ np.bincount(self.cell, values, 2 * self.groups).reshape(2, -1)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is 0."""
    return part / np.where(whole > 0, whole, np.inf)
