"""The one step from any model's held-out logits to decisions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.fitting.arrays import softmax
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.criteria import PARITY
from fairlab.fitting.cross_fitting import Scorer
from fairlab.fitting.goal import Goal
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.rates import Sample
from fairlab.fitting.rule import Rule, fit_rule
from fairlab.fitting.summary import Summary
from fairlab.store.plain import storable


@storable
@dataclass(frozen=True)
class Decider:
    """A rule, with the calibration before it and any estimate of the group that it needs."""

    rule: Rule
    calibration: Calibration
    group_model: Scorer | None = None  # of the classes that `with_group_as_label` gives
    summary: Summary | None = None

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        rows: Records,
        goal: Goal,
        estimate_group: Callable[[], tuple[Scorer | None, np.ndarray]],
        calibration: Calibration | None = None,
    ) -> Self:
        """From the logits (n, K) of `rows` that the model has not memorised.

        `estimate_group` is called if the rule needs it, for a model and its logits of those rows.
        """
        if calibration is None:
            calibration = Calibration() if goal.of_sample else Calibration.fit(logits, rows)
        logits, sample = calibration(logits), Sample.of(rows, goal.constraint, goal.positive)
        group_model = membership = None
        if goal.max_gap is not None and not goal.knows_group:
            group_model, guesses = estimate_group()
            membership = _membership(guesses, len(rows.schema.groups))
        rules = fit_rule(logits, sample, goal, membership)
        decisions = (rule.scores(logits, rows.group, membership).argmax(1) for rule in rules)
        group_model = None if rules[0].prices is None else group_model
        return cls(rules[0], calibration, group_model, Summary.of(sample, goal, *decisions))

    @property
    def needs_group(self) -> bool:
        is_priced = self.rule.prices is not None and self.group_model is None
        return is_priced or self.rule.offsets is not None

    @property
    def takes_tensors(self) -> bool:
        model = self.group_model
        return model is None or (isinstance(model, Logistic) and model.encoder is None)

    def scores(self, logits: Any, inputs: Any, group: Any) -> Any:
        """The model's logits (n, K) as the rule shifts them. The highest is the decision."""
        membership = None
        if self.group_model is not None and self.rule.prices is not None:
            membership = _membership(self.group_model.logits(inputs), len(self.rule.prices))
        return self.rule.scores(self.calibration(logits), group, membership)


def with_group_as_label(rows: Records, constraint: str) -> Records:
    """What the group's model learns. Unless the constraint is parity, it learns the label too."""
    groups, labels = len(rows.schema.groups), len(rows.schema.label_levels)
    label = rows.group if constraint == PARITY else rows.label * groups + rows.group
    levels = ("",) * (groups if constraint == PARITY else labels * groups)
    return rows.replace(label=label, schema=replace(rows.schema, label_levels=levels))


def _membership(logits: Any, groups: int) -> Any:
    """The groups' probabilities (n, C, G), given each of C labels."""
    return softmax(logits.reshape(-1, groups)).reshape(logits.shape[0], -1, groups)
