"""The groups' rates that a fairness criterion compares, their gap, and how certain that is."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from fairlab.data.records import Records
from fairlab.errors import InputError, Notice
from fairlab.fitting.criteria import CRITERIA

_TAIL = 0.025  # the chance that the truth lies beyond one end of an interval


@dataclass(frozen=True)
class Rates:
    """R kinds of rate in G groups. A rate over no rows is 0, and is compared with no other."""

    values: np.ndarray  # (R, G)
    rows: np.ndarray  # (R, G) the number of independent rows behind each

    @property
    def pairs(self) -> np.ndarray:
        """(R, G, G) the ordered pairs of groups that are compared."""
        has_rows = self.rows[:, :, None] * self.rows[:, None] > 0
        return has_rows & ~np.eye(len(self.rows.T), dtype=bool)

    @property
    def gap(self) -> float:
        return float(self._differences[self.pairs].max(initial=0))

    @property
    def ratio(self) -> float | None:
        """The lowest of any group's rate as a share of another's, or None if all are 0."""
        is_defined = self.pairs & (self.values[:, None] > 0)
        shares = ratio(self.values[:, :, None], self.values[:, None])[is_defined]
        return float(shares.min()) if len(shares) else None

    @classmethod
    def joined(cls, parts: Iterable["Rates"]) -> "Rates":
        """The rates of several strata, as further kinds."""
        return cls(*map(np.vstack, zip(*((part.values, part.rows) for part in parts), strict=True)))

    def interval(self, *, is_fitted: bool = False) -> tuple[float, float]:
        """The 95% interval for the population's gap, from Newcombe's (1998) for each pair.

        The largest observed difference is biased upward, so the lower end allows for all the pairs
        that were looked at. The upper end needs to hold only for the pair that truly differs most,
        unless the decisions were fitted to these rows, whose luck then picks that pair.
        """
        compared = max(self.pairs.sum() / 2, 1)
        below, above = self._wilson(_TAIL / compared)
        lowest = self._differences - np.hypot(below[:, :, None], above[:, None])
        below, above = self._wilson(_TAIL / compared if is_fitted else _TAIL)
        highest = self._differences + np.hypot(above[:, :, None], below[:, None])
        low, high = (float(end[self.pairs].max(initial=0)) for end in (lowest, highest))
        return low, min(high, 1.0)

    def least_ratio(self) -> float:
        """The lower end of the 95% interval for the population's ratio (Donner and Zou 2012)."""
        below, above = self._wilson(_TAIL / max(self.pairs.sum() / 2, 1))
        rates = self.values.clip(min=1e-12)
        down, up = np.log((1 - below / rates).clip(min=1e-12)), np.log1p(above / rates)
        shares = (
            rates[:, :, None] / rates[:, None] / np.exp(np.hypot(down[:, :, None], up[:, None]))
        )
        return float(shares[self.pairs].min(initial=1))

    @property
    def _differences(self) -> np.ndarray:
        return self.values[:, :, None] - self.values[:, None]

    def _wilson(self, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """How far Wilson's (1927) interval reaches below each rate, and above it."""
        rates, rows, z = self.values, self.rows, -ndtri(tail)
        centre = (rates * rows + z**2 / 2) / (rows + z**2)
        radius = z * np.sqrt(rates * (1 - rates) * rows + z**2 / 4) / (rows + z**2)
        return rates - centre + radius, centre + radius - rates


@dataclass(frozen=True)
class Sample:
    """Labelled rows, as a criterion sees them.

    Rate r is the share that is given the class `decided[r]`, among a group's rows whose label is
    marked in `counted[r]`.
    """

    rows: Records
    counted: np.ndarray  # (R, K) of 0 and 1
    decided: np.ndarray  # (R,)

    @classmethod
    def of(cls, rows: Records, constraint: str, positive: int = 1) -> Self:
        """Of two classes, only the `positive` one's rates are compared."""
        classes = np.arange(len(rows.schema.label_levels))
        compared = [positive] if len(classes) == 2 else classes
        kinds = [(k, pair) for k in compared for pair in CRITERIA[constraint]]
        counted = [np.where(classes == k, own, others) for k, (others, own) in kinds]
        return cls(rows, np.array(counted), np.array([k for k, _ in kinds]))

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return Sample(self.rows[rows], self.counted, self.decided)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row's weight (R, n) in each kind of rate."""
        return self.counted[:, self.rows.label] * self.rows.weight

    @cached_property
    def mass(self) -> np.ndarray:
        """The weight (R, G) behind each rate."""
        return self._sums(self.weights)

    def shares(self, decisions: np.ndarray) -> np.ndarray:
        """The rates (R, G) of the decided classes (n,)."""
        return ratio(self._sums(self.weights * (decisions == self.decided[:, None])), self.mass)

    def rates(self, decisions: np.ndarray) -> Rates:
        """Unequal weights count as fewer rows (Kish 1965), and so do a person's like decisions."""
        shares, group = self.shares(decisions), self.rows.group
        misses = self.weights * ((decisions == self.decided[:, None]) - shares[:, group])
        together = np.array([np.bincount(self._person, m)[self._person] * m for m in misses])
        repetition = ratio(self._sums(together), self._sums(misses**2)).clip(min=1)
        return Rates(shares, ratio(self.mass**2, self._sums(self.weights**2)) / repetition)

    def check(self, constraint: str) -> None:
        """Refuse a constraint that has no two groups to compare, and name any that it omits."""
        schema, is_present = self.rows.schema, np.bincount(self.rows.group, None, len(self.mass.T))
        for counted, mass in zip(self.counted, self.mass, strict=True):
            if not len(lacking := np.flatnonzero((mass == 0) & (is_present > 0))):
                continue
            labels = " or ".join(repr(schema.label_levels[k]) for k in np.flatnonzero(counted))
            cause = f"{constraint} compares the groups on their rows labelled {labels}, and there "
            cause += f"are none in {', '.join(repr(schema.groups[group]) for group in lacking)}"
            if np.count_nonzero(mass) < 2:
                raise InputError(
                    f"{cause}, so there is nothing to compare. Check the labels, or choose "
                    "demographic_parity."
                )
            warnings.warn(f"{cause}. The bound covers the other groups only.", Notice, stacklevel=2)

    @cached_property
    def _person(self) -> np.ndarray:
        return np.unique(
            self.rows.person * len(self.mass.T) + self.rows.group, return_inverse=True
        )[1]

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """(R, n) -> (R, G)."""
        groups = len(self.rows.schema.groups)
        return np.array([np.bincount(self.rows.group, each, groups) for each in values])


def ratio(part: np.ndarray | float, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is 0."""
    return part / np.where(whole > 0, whole, np.inf)
