"""The one rule: the most accurate decisions from any model's scores, within a bound on the gap.

It maximises the expected worth of the decisions, less a charge for each group's rate that lies
outside its window. That problem is convex in the decisions, and `prices.py` solves its dual. With
two classes and a known group the rule is a threshold for each group, which `thresholds.py` finds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairlab.fitting.goal import Goal
from fairlab.fitting.namespaces import like, namespace, softmax
from fairlab.fitting.prices import Dual
from fairlab.fitting.rates import Sample
from fairlab.fitting.thresholds import best_thresholds
from fairlab.fitting.windows import Windows
from fairlab.store.stored_objects import storable

_GROUP_PRIOR = 10.0  # the precision that holds a small group's offset near 0


@storable
@dataclass(frozen=True)
class Rule:
    """Decides the class whose expected worth, less its price, is highest (Xian and Zhao 2024).

    A row's price is the mean of the groups' prices, under its probabilities of being in each. They
    may also depend on its true label, so there are C = 1 or C = K sets of them.
    """

    worth: np.ndarray  # (K,) of deciding each class rightly
    offsets: np.ndarray | None = None  # (G, K) added to the logits of a known group
    prices: np.ndarray | None = None  # (G, C, K)

    def scores(self, logits: Any, group: Any, membership: Any = None) -> Any:
        """Logits (n, K) as the rule shifts them, for arrays or tensors. The highest is decided.

        `membership` (n, C, G) stands in for `group` (n,) where that is not known.
        """
        xp, worth = namespace(logits), like(self.worth, logits)
        if self.offsets is not None:
            logits = logits + like(self.offsets, logits)[group]
        if self.prices is None:
            return logits + xp.log(worth)
        chance, prices = softmax(logits), like(self.prices, logits)
        prices = (
            prices[group] if membership is None else xp.einsum("ncg,gck->nck", membership, prices)
        )
        price = prices[:, 0] if prices.shape[1] == 1 else (chance[:, :, None] * prices).sum(1)
        return xp.log(worth * chance + (xp.amax(price, 1)[:, None] - price) + 1e-30)


def unbounded_rule(logits: np.ndarray, sample: Sample, goal: Goal) -> Rule:
    """The best rule without a bound, which calibrates each known group."""
    offsets = _group_offsets(logits, sample) if goal.knows_group and not goal.of_sample else None
    return Rule(goal.worth(sample.rows), offsets)


def fit_rule(
    logits: np.ndarray,
    sample: Sample,
    goal: Goal,
    unbounded: Rule,
    membership: np.ndarray | None = None,
    strata: int = 1,
) -> Rule:
    """The best rule for `goal`, in what may be one of several `strata`.

    `logits` (n, K) are calibrated, and are those of rows that the model has not memorised. So is
    `membership` (n, C, G), which a bound needs if the rule will not be told the group.
    """
    if goal.max_gap is None or not len(logits):
        return unbounded
    rows, plain, offsets = sample.rows, Rule(unbounded.worth), unbounded.offsets
    scores = plain.scores(logits, rows.group)
    own = sample.rates(decisions := scores.argmax(1))

    def windows(decisions: np.ndarray) -> Windows:
        return Windows.of(goal, sample.rates(decisions), own, strata)

    if windows(decisions).charge(own.values) < 1e-15:  # nothing but rounding
        return plain
    if membership is not None or len(plain.worth) > 2:
        dual = Dual(sample, softmax(logits), plain.worth, membership)
        return replace(plain, prices=dual.solve(windows))
    # The model's probability is less noisy than the label.
    chance = np.eye(2)[rows.label] if offsets is None else softmax(logits + offsets[rows.group])
    thresholds = best_thresholds(np.diff(scores)[:, 0], chance * plain.worth, sample, windows)
    return replace(plain, offsets=np.outer(-thresholds, [0, 1]))


def _group_offsets(logits: np.ndarray, sample: Sample) -> np.ndarray:
    """What calibrates the logits in each group (G, K): one Newton step of a ridge regression."""
    rows, chance, classes = sample.rows, softmax(logits), logits.shape[1]
    misses, bends = np.eye(classes)[rows.label] - chance, chance * (1 - chance)
    weight = rows.weight / rows.weight.sum() * len(np.unique(rows.person))
    groups = len(rows.schema.groups)
    miss, bend = (
        [np.bincount(rows.group, weight * v, groups) for v in a.T] for a in (misses, bends)
    )
    return (miss / np.add(bend, _GROUP_PRIOR)).T * (1 - 1 / classes)
