"""The one rule for a gap: the most accurate decisions from any model's scores within a bound.

The rule says yes where the worth of a yes exceeds a price that is linear in the probabilities of
the groups. Where the group is known, that comes to a threshold for each group.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from fairlab.errors import InputError
from fairlab.fitting.calibration import group_intercepts
from fairlab.fitting.criteria import criterion
from fairlab.fitting.criterion_names import PARITY
from fairlab.fitting.prices import find_prices
from fairlab.fitting.sample import Sample
from fairlab.fitting.thresholds import Cuts
from fairlab.fitting.windows import Windows, exceeds_beyond_noise

_BLUR = 0.02  # the size of the ripple under equalized odds; see `_dither`
_WIDENINGS = 0, 0.25, 0.5, 1  # in standard errors, for thresholds that can't fit the windows


@dataclass(frozen=True)
class Goal:
    """What the decisions are to achieve."""

    max_gap: float | None  # None sets no bound
    constraint: str = PARITY
    confidence: float | None = None  # the probability that the population's gap is within the bound
    of_sample: bool = False  # whether to bound the gap of the given rows, noise and all
    cost: float = 1.0  # what a false negative costs if a false positive costs 1
    calibrates_groups: bool = False  # whether known groups get intercepts when there is no bound

    def __post_init__(self) -> None:
        criterion(self.constraint)
        if self.max_gap is not None and not 0 <= self.max_gap <= 1:
            raise InputError(f"max_gap must be between 0 and 1, and it is {self.max_gap}.")
        if self.confidence is not None and not 0.5 <= self.confidence <= 0.999:
            raise InputError(f"confidence must be from 0.5 to 0.999, and it is {self.confidence}.")
        if self.confidence is not None and self.max_gap is None:
            raise InputError("A confidence is about a bound on the gap. Set max_gap too.")
        if not 0 < self.cost < np.inf:
            raise InputError("Each class needs a weight above 0. Change class_weight.")


def cost_of(class_weight: float | str | None, label: np.ndarray, weight: np.ndarray) -> float:
    """`Goal.cost` for a user's setting: a number, "balanced" for the rows given, or None."""
    if class_weight == "balanced":
        negatives, positives = np.bincount(label, weight, 2)
        return float(negatives / positives) if negatives and positives else 1.0
    if isinstance(class_weight, str):
        raise InputError(f"class_weight can't be {class_weight!r}. Give 'balanced', or the costs.")
    return 1.0 if class_weight is None else float(class_weight)


@dataclass(frozen=True)
class Rule:
    """Turns a model's logits into scores, of which those above 0 are positive decisions."""

    thresholds: np.ndarray  # (G,) all equal where the group is not known
    prices: np.ndarray  # (2, G) the price of a yes to a row with that label and group
    cost: float = 1.0  # as in `Goal`
    blur: float = 0.0  # see `_dither`

    @classmethod
    def plain(cls, groups: int, cost: float = 1.0) -> Self:
        return cls(np.zeros(groups), np.zeros((2, groups)), cost)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        thresholds, prices = np.array(fields["thresholds"]), np.array(fields["prices"])
        return cls(thresholds, prices, fields["cost"], fields["blur"])

    def to_dict(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @property
    def is_plain(self) -> bool:
        """Whether it leaves the model's own decisions as they are."""
        return not (self.thresholds.any() or self.prices.any())

    def scores(self, logits: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The scores (n,) for logits (n,).

        `group` has the form that the rule was fitted with: the groups themselves (n,), or their
        probabilities (n, G) or (n, 2, G).
        """
        logits = np.asarray(logits, dtype=np.float64)
        threshold = self.thresholds[group if group.ndim == 1 else 0]
        if not self.prices.any():
            return logits + np.log(self.cost) - threshold
        logits = logits.clip(-50, 50)
        yes, no = expit(logits), expit(-logits)
        by_label = self.prices[:, group] if group.ndim == 1 else _expected(self.prices, group)
        price = no * by_label[0] + yes * by_label[1]
        if self.blur:
            price += self.blur * _dither(logits)
        return np.log((self.cost * yes - price.clip(max=0)) / (no + price.clip(min=0))) - threshold


def fit_rule(
    logits: np.ndarray,
    label: np.ndarray,
    group: np.ndarray,
    goal: Goal,
    *,
    groups: int,
    membership: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    person: np.ndarray | None = None,
) -> Rule:
    """The best rule for `goal`, from a model's logits (n,) on rows that it has not memorised.

    If the group will not be known at prediction time, give its estimate as `membership`: the
    groups' probabilities (n, G), or those given label 0 and given label 1 (n, 2, G).
    """
    plain = Rule.plain(groups, goal.cost)
    weight = np.ones(len(label)) if weight is None else weight
    if goal.max_gap is None:
        if goal.calibrates_groups and membership is None:
            return replace(
                plain, thresholds=-group_intercepts(logits, label, group, weight, groups)
            )
        return plain
    person = np.arange(len(label)) if person is None else person
    sample = Sample(label, group, weight, person, groups, criterion(goal.constraint))
    return _Search(np.asarray(logits, np.float64), membership, sample, plain, goal).best()


@dataclass(frozen=True)
class _Search:
    """Turns the goal into windows on the groups' rates, and finds the best rule for them."""

    logits: np.ndarray
    membership: np.ndarray | None
    sample: Sample
    plain: Rule
    goal: Goal

    def best(self) -> Rule:
        max_gap, confidence = self.goal.max_gap, self.goal.confidence
        assert max_gap is not None
        decisions = self._decide(self.plain)
        rates, rows = self.sample.rates(decisions), self.sample.independent_rows(decisions)
        if confidence is not None:
            windows = Windows.with_confidence(rates, rows, max_gap, confidence)
            if not windows.excess(rates):
                return self.plain
            # The sampling errors depend on the rates, so a first solution sets them for a second.
            rates = self.sample.rates(self._decide(self._best_within(windows)))
            return self._best_within(Windows.with_confidence(rates, rows, max_gap, confidence))
        if self.goal.of_sample:
            return self._best_within(Windows.for_sample(rates, self.sample.rows, max_gap))
        if not exceeds_beyond_noise(rates, rows, max_gap):
            return self.plain
        return self._best_after_fines(Windows.for_population(rates, rows, max_gap))

    def _best_within(self, windows: Windows) -> Rule:
        """The most accurate rule that fits the windows. Saying no to everyone always fits."""
        rules, _ = self._candidates(windows, np.full_like(windows.radius, np.inf), widenings=[0])
        rules.append(self.plain)
        gain, rates = self._outcomes(rules)
        return rules[np.lexsort((-gain, windows.excess(rates) > 1e-12))[0]]

    def _best_after_fines(self, windows: Windows) -> Rule:
        """The most accurate rule, after a fine for each rate that misses its window.

        If the group is known, moving its rate by one point changes one in a hundred of its own
        decisions, and costs at most that share of its `stake`. Without the group the same move can
        cost far more, and that is paid only for a difference that luck does not explain.
        """
        sample = self.sample
        at_stake = sample.weight * np.where(sample.label, self.goal.cost, 1)
        stake = np.bincount(sample.group, at_stake, sample.groups) / sample.weight.sum()
        stake = np.broadcast_to(stake, windows.radius.shape)
        rules, multipliers = self._candidates(windows, stake, _WIDENINGS)
        rules.insert(0, self.plain)
        # A fine above a window's multiplier makes it pay to fit that window exactly.
        fine = np.maximum(stake, 2 * np.abs(multipliers))
        gain, rates = self._outcomes(rules)
        return rules[np.argmax(gain - [windows.total_fine(each, fine) for each in rates])]

    def _candidates(
        self, windows: Windows, limit: np.ndarray, widenings: Sequence[float]
    ) -> tuple[list[Rule], np.ndarray]:
        """Rules that aim at the windows, and the windows' multipliers (R, G), or 0 if unpriced."""
        is_known, two_rates = self.membership is None, len(self.sample.criterion) > 1
        rules: list[Rule] = []
        uncut, multipliers = [self.plain], np.zeros_like(limit)
        # One threshold can't steer two rates, so equalized odds needs prices in any case.
        if not is_known or two_rates:
            start = replace(self.plain, blur=_BLUR if two_rates else 0.0)
            rules, multipliers = self._priced(start, windows, limit)
            uncut += rules[-1:] if is_known else []
        for rule in uncut:
            cuts = Cuts.of(self._scores(rule), self._gain, self.sample)
            best = cuts.best_by_group if is_known else cuts.best_shared
            rules += [replace(rule, thresholds=best(windows.widened(w))) for w in widenings]
        return rules, multipliers

    def _priced(
        self, start: Rule, windows: Windows, limit: np.ndarray
    ) -> tuple[list[Rule], np.ndarray]:
        yes, groups = expit(self.logits), self.sample.groups
        given = np.eye(groups)[self.sample.group] if self.membership is None else self.membership
        path, multipliers = find_prices(
            margin=self.goal.cost * yes - (1 - yes),
            joint=np.stack([1 - yes, yes], 1)[:, :, None] * given.reshape(len(yes), -1, groups),
            decide=lambda prices: self._decide(replace(start, prices=prices)),
            sample=self.sample,
            windows=windows,
            limit=limit,
            blur=start.blur,
        )
        return [replace(start, prices=prices) for prices in path], multipliers

    @cached_property
    def _gain(self) -> np.ndarray:
        """How much a yes to each row (n,) lowers the expected cost of the errors."""
        label, group, weight = self.sample.label, self.sample.group, self.sample.weight
        logits = self.logits
        if self.membership is None:  # the model may not have seen the group
            intercepts = group_intercepts(logits, label, group, weight, self.sample.groups)
            logits = logits + intercepts[group]
        # The model's probability is less noisy than the label.
        yes = label if self.goal.of_sample else expit(logits)
        return weight * (self.goal.cost * yes - (1 - yes))

    def _outcomes(self, rules: list[Rule]) -> tuple[np.ndarray, np.ndarray]:
        """Each rule's gain in accuracy over saying no to everyone, and its rates."""
        found = ((self._gain @ d, self.sample.rates(d)) for d in map(self._decide, rules))
        gain, rates = map(np.array, zip(*found, strict=True))
        return gain / self.sample.weight.sum(), rates

    def _scores(self, rule: Rule) -> np.ndarray:
        group = self.sample.group if self.membership is None else self.membership
        return rule.scores(self.logits, group)

    def _decide(self, rule: Rule) -> np.ndarray:
        return self._scores(rule) > 0


def _expected(prices: np.ndarray, membership: np.ndarray) -> list[np.ndarray]:
    """The rows' expected prices (n,) given label 0, and given label 1."""
    return [(membership[:, y] if membership.ndim == 3 else membership) @ prices[y] for y in (0, 1)]


def _dither(logits: np.ndarray) -> np.ndarray:
    """A stand-in for logistic noise that depends on the logit alone: a fine triangle wave.

    Under equalized odds, a group that the model serves better must be served worse. Hardt,
    Price and Srebro (2016) toss a coin for that. With this, a row always gets the same decision.
    """
    uniform = np.abs(2 * (16 * logits % 1) - 1).clip(1e-6, 1 - 1e-6)
    return np.log(uniform / (1 - uniform))
