"""What a rule did on the rows that it was set on, and the doubts that follow from it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairlab.data.records import Records
from fairlab.errors import Notice
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Sample
from fairlab.fitting.strata import Strata
from fairlab.store.stored_objects import storable

_DOUBTFUL, _DOUBTFUL_RATIO = 0.05, 0.15  # how far an interval may reach past its bound
_NEARLY_ALL = 0.98
_EXAMINED = 20  # the most inputs whose effect is examined
_MATTERS = 0.05  # an effect matters if it turns this share of the rarer decisions

Deciding = Callable[[int, float], tuple[np.ndarray, np.ndarray]]
"""Some rows' logits and scores (n, K), once so much has been added to the input in a column."""


@storable
@dataclass(frozen=True)
class Summary:
    constraint: str
    max_gap: float | None  # None if no bound was applied
    gap: float
    gap_interval: tuple[float, float]  # 95%, for the population
    accuracy: float
    gap_without_bound: float
    accuracy_without_bound: float
    doubtful: bool
    rows: int
    ratio: float | None = None  # of the lowest rate to the highest, for two classes
    least_ratio: float | None = None  # the lower end of its 95% interval
    ratio_without_bound: float | None = None
    min_ratio: float | None = None
    is_monotone: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "gap_interval", tuple(self.gap_interval))  # JSON gives a list

    @classmethod
    def of(
        cls,
        sample: Sample,
        goal: Goal,
        strata: Strata | None,
        decisions: np.ndarray,
        unbounded: np.ndarray,
    ) -> Self:
        """For the classes (n,) that the rule decides, and those decided without its bound.

        With strata, each figure about the groups is the worst within any stratum.
        """
        rows, both = sample.rows, (decisions, unbounded)
        rates, free = (
            strata.rates(sample, each) if strata else sample.rates(each) for each in both
        )
        accuracy, free_accuracy = (np.average(d == rows.label, weights=rows.weight) for d in both)
        interval, is_binary = (
            rates.interval(is_fitted=goal.max_gap is not None),
            len(sample.counted.T) == 2,
        )
        return cls(
            goal.constraint,
            goal.max_gap,
            rates.gap,
            interval,
            float(accuracy),
            free.gap,
            float(free_accuracy),
            doubtful=goal.max_gap is not None and interval[1] > goal.max_gap + _DOUBTFUL,
            rows=len(rows),
            ratio=rates.ratio if is_binary else None,
            least_ratio=rates.least_ratio() if is_binary else None,
            ratio_without_bound=free.ratio if is_binary else None,
            min_ratio=goal.min_ratio,
            is_monotone=bool(goal.monotone),
        )

    def notice_doubt(self, train: Records | None = None) -> None:
        """Warn of each bound that may not hold on new rows."""
        (low, high), bound, said = self.gap_interval, self.max_gap, []
        if bound is None:
            return
        if self.doubtful:
            remedy = "Add rows of the smallest groups, or merge those groups."
            if train is not None:
                sizes = np.ma.masked_equal(np.bincount(train.group), 0)
                remedy += f" {train.schema.groups[sizes.argmin()]!r} has {sizes.min():,} rows."
            if low > bound:
                remedy = "Add inputs that tell more rows apart, or let the decisions use the group."
            said.append(
                f"The bound of {bound:g} may not hold: on new rows the gap can be anywhere from "
                f"{low:.3f} to {high:.3f} (95% interval). {remedy}"
            )
        if self.is_monotone and self.gap > bound:
            said.append(
                f"The held-out gap is {self.gap:.3f}, above the bound of {bound:g}. The monotone "
                "inputs come first, and without them the rule can't tell the groups well enough. "
                "Free one of them, or let the decisions use the group."
            )
        if self.min_ratio and (self.least_ratio or 0) < self.min_ratio - _DOUBTFUL_RATIO:
            said.append(
                f"The ratio of {self.min_ratio:g} may not hold: on new rows it can be as low as "
                f"{self.least_ratio:.2f} (95% interval). Add rows of the smallest groups, or let "
                "the decisions use the group."
            )
        for message in said:
            warnings.warn(message, Notice, stacklevel=3)


def notice_one_decision(decisions: np.ndarray, rows: Records, name: str, remedy: str = "") -> None:
    """Warn if nearly all `decisions` (n,) are the same. The message calls the rows `name`."""
    usual = np.bincount(decisions, rows.weight).argmax()
    decided = np.average(decisions == usual, weights=rows.weight)
    true = np.average(rows.label == usual, weights=rows.weight)
    # Where the other label is rare, a good model decides for it rarely too.
    if decided >= _NEARLY_ALL and 1 - decided <= (1 - true) / 2:
        message = (
            f"The model decides {rows.schema.label_levels[usual]!r} for {decided:.1%} of the "
            f"{name}, of which {true:.1%} have that label. One decision for nearly everyone has a "
            f"small gap, but that doesn't make it a fair or a useful model. {remedy}"
        )
        warnings.warn(message.strip(), Notice, stacklevel=4)


def notice_reversed_inputs(rows: Records, deciding: Deciding) -> None:
    """Name the numbers that move the model's decisions one way, and its rule's the other.

    A rule that estimates the group does that to an input that marks the group (Lipton et al. 2018).
    """
    if len(rows.schema.label_levels) > 2:  # classes without an order have no direction
        return
    numbers = [place for place, column in enumerate(rows.schema.columns) if column.levels is None]
    before = np.array(deciding(0, 0))
    shift = np.diff(before[1] - before[0])[:, 0]
    inputs = np.ma.masked_invalid(rows.inputs[:, numbers])
    spread = inputs.std(0).filled(0)
    link = np.abs((shift - shift.mean()) @ inputs.anom(0).filled(0)) / (spread + 1e-30)

    rates, reversed_ = before.argmax(2).mean(1), []
    for place in np.sort(np.argsort(-link)[:_EXAMINED]):
        change = np.argmax(deciding(numbers[place], spread[place]), 2).mean(1) - rates
        if change.prod() < 0 and (np.abs(change) > _MATTERS * np.minimum(rates, 1 - rates)).all():
            reversed_.append(repr(rows.schema.columns[numbers[place]].name))
    if reversed_:
        message = (
            f"The rule reverses the effect of {', '.join(reversed_)}: what the model counts "
            "against a row now counts for it, because it marks a group. If that is not acceptable, "
            "name it under `monotone`, or let the decisions use the group."
        )
        warnings.warn(message, Notice, stacklevel=3)
