"""A table's model and its rule, fitted together. The command line and FairClassifier share this."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairlab.data.records import Column, Records
from fairlab.fitting.bagging import Bag, Family, cross_fit, linear_does_better
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.folds import Folds
from fairlab.fitting.gap_rule import Goal, Rule, fit_rule
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.membership import Membership
from fairlab.fitting.vote import Vote, without_outvoted


@dataclass(frozen=True)
class Decider:
    """A rule, and the estimate of the group that it needs if it is not told the group."""

    rule: Rule
    membership: Membership | None = None

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        rows: Records,
        folds: Folds,
        goal: Goal,
        *,
        group_family: Family | None,
        in_sample: bool = False,
    ) -> Self:
        """Set the rule on out-of-fold `logits` (n,).

        If the rule will not be told the group, `group_family` fits the models that estimate it. For
        a bound on these very rows, give the finished model's logits and set `in_sample`.
        """
        held = folds.held_out

        def rule(membership: np.ndarray | None) -> Rule:
            return fit_rule(
                logits[held],
                rows.label[held],
                rows.group[held],
                goal,
                groups=len(rows.schema.groups),
                membership=membership,
                weight=rows.weight[held],
                person=rows.person[held],
            )

        # If the model's own decisions can stand, the group need not be estimated.
        told = rule(None)
        if group_family is None or told.is_plain:
            return cls(told)
        membership, estimate = Membership.fit(group_family, rows, folds, goal.constraint)
        return cls(rule(membership(rows.inputs[held]) if in_sample else estimate), membership)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        membership = fields["membership"] and Membership.from_dict(fields["membership"])
        return cls(Rule.from_dict(fields["rule"]), membership)

    def to_dict(self) -> dict[str, Any]:
        membership = self.membership and self.membership.to_dict()
        return {"rule": self.rule.to_dict(), "membership": membership}

    @property
    def needs_group(self) -> bool:
        rule = self.rule
        return self.membership is None and bool(np.ptp(rule.thresholds) or rule.prices.any())

    def scores(self, logits: np.ndarray, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The scores (n,), of which those above 0 are positive decisions."""
        return self.rule.scores(logits, self.membership(inputs) if self.membership else group)


@dataclass(frozen=True)
class FairModel:
    """Maps a table's rows, as `Records` holds them, to calibrated logits and to decisions."""

    bag: Bag
    decider: Decider
    with_group: bool  # whether the bag takes the group as a last column

    @classmethod
    def fit(
        cls,
        rows: Records,
        goal: Goal,
        rng: np.random.Generator,
        *,
        trees: Boosting | None,
        linear: bool,
        group_is_known: bool,
        by_source: bool = False,
    ) -> Self:
        """With both `trees` and `linear`, the one that validates better is taken.

        With `by_source`, the model is a `Vote` of the sources instead.
        """
        rows = without_outvoted(rows) if by_source else rows
        with_group = rows.schema.group_is_input
        seen, folds = _with_group(rows) if with_group else rows, Folds.deal(rows, rng)
        fitted = cross_fit(trees, seen, folds) if trees and not by_source else None
        family: Family | None = trees.for_groups() if trees else None
        if by_source:
            fitted, family = cross_fit(Vote.of_table, seen, folds), Vote.of_table
        elif fitted is None or (linear and linear_does_better(fitted, seen, folds)):
            fitted, family = cross_fit(Logistic.of_table, seen, folds), Logistic.of_table
        group_family = None if group_is_known or with_group else family
        decider = Decider.fit(fitted.logits, rows, folds, goal, group_family=group_family)
        return cls(fitted.bag, decider, with_group)

    def logits(self, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The calibrated log-odds (n,) of the label, which the rule has not shifted."""
        return self.bag.logits(_beside(inputs, group) if self.with_group else inputs)

    def scores(self, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The scores (n,), of which those above 0 are positive decisions."""
        return self.decider.scores(self.logits(inputs, group), inputs, group)


def _with_group(rows: Records) -> Records:
    columns = (*rows.schema.columns, Column(rows.schema.group_name, rows.schema.groups))
    inputs = _beside(rows.inputs, rows.group)
    return rows.replace(inputs=inputs, schema=replace(rows.schema, columns=columns))


def _beside(inputs: Any, group: np.ndarray) -> Any:
    if sparse.issparse(inputs):
        return sparse.hstack([inputs, group[:, None]], "csr")
    return np.column_stack([inputs, group])
