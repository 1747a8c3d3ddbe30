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
from fairlab.fitting.confusion import Cells, Confusion, compared_classes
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
    def of(cls, table: Confusion, cells: Cells) -> Self:
        return cls(np.nan_to_num(cells.shares(table.counts)), table.independent_rows(cells))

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
        below, above = self._reach(of_all_pairs=is_fitted)
        highest = self._differences + np.hypot(above[:, :, None], below[:, None])
        low, high = (float(end[self.pairs].max(initial=0)) for end in (self.leads, highest))
        return low, min(high, 1.0)

    @property
    def leads(self) -> np.ndarray:
        """(R, G, G) by how much one group's rate certainly exceeds another's, if that's above 0."""
        below, above = self._reach(of_all_pairs=True)
        return self.pairs * (self._differences - np.hypot(below[:, :, None], above[:, None]))

    def ratio_interval(self, *, is_fitted: bool = False) -> tuple[float, float]:
        """The 95% interval for the population's ratio, whose ends swap the roles of the gap's."""
        low = self._least_ratios(of_all_pairs=is_fitted).min(initial=1)
        return float(low), float(1 / self._least_ratios(of_all_pairs=True).max(initial=1))

    def least_ratio(self) -> float:
        """The lower end of that interval, for decisions that were fitted to these rows."""
        return self.ratio_interval(is_fitted=True)[0]

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends (R, G) of each rate's own 95% interval."""
        below, above = self._reach(of_all_pairs=False)
        return self.values - below, self.values + above

    @property
    def _differences(self) -> np.ndarray:
        return self.values[:, :, None] - self.values[:, None]

    def _least_ratios(self, *, of_all_pairs: bool) -> np.ndarray:
        """For each of the `pairs`, the least r at which a - r b may be 0 (Donner and Zou 2012)."""
        (below, above), rates = self._reach(of_all_pairs=of_all_pairs), self.values
        a, b = (rates**2 - below**2)[:, :, None], (rates**2 - above**2)[:, None]
        both = rates[:, :, None] * rates[:, None]
        return ratio(a, both + np.sqrt((both**2 - a * b).clip(min=0)))[self.pairs]

    def _reach(self, *, of_all_pairs: bool) -> tuple[np.ndarray, np.ndarray]:
        """How far Agresti and Coull's (1998) interval reaches below each rate, and above it.

        Wilson's is a little shorter, and takes one hit in ten rows for proof of a rate above 1%.
        """
        z = -ndtri(_TAIL / max(self.pairs.sum() / 2 * of_all_pairs, 1))
        centre = (self.values * self.rows + z**2 / 2) / (self.rows + z**2)
        radius = z * np.sqrt(centre * (1 - centre) / (self.rows + z**2))
        low, high = np.clip([centre - radius, centre + radius], 0, 1)
        return self.values - low, high - self.values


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
        compared = compared_classes(len(classes), positive)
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
        """Those rates, with the rows behind them."""
        classes = len(self.counted.T)
        label, decision = np.divmod(np.arange(classes**2), classes)
        cells = Cells(self.counted[:, label] > 0, decision == self.decided[:, None])
        return Rates.of(Confusion.of(decisions, self.rows), cells)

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

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """(R, n) -> (R, G)."""
        groups = len(self.rows.schema.groups)
        return np.array([np.bincount(self.rows.group, each, groups) for each in values])


def ratio(part: np.ndarray | float, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is 0."""
    return part / np.where(whole > 0, whole, np.inf)
