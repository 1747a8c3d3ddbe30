"""The one step from any model's held-out logits to decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.criteria import PARITY
from fairlab.fitting.cross_fitting import Scorer
from fairlab.fitting.goal import Goal
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.namespaces import softmax
from fairlab.fitting.rates import Sample
from fairlab.fitting.rule import Rule, fit_rule, unbounded_rule
from fairlab.fitting.strata import Strata
from fairlab.fitting.summary import Summary
from fairlab.store.stored_objects import storable


@storable
@dataclass(frozen=True)
class Decider:
    """A rule, with the calibration before it and any estimate of the group that it needs."""

    rule: Rule
    calibration: Calibration
    group_model: Scorer | None = None  # of the classes that `with_group_as_label` gives
    summary: Summary | None = None
    strata: Strata | None = None
    by_stratum: Sequence[Rule] = ()  # `rule` is then for the rows of no stratum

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
        unbounded = unbounded_rule(logits, sample, goal)
        strata = None if goal.strata is None else Strata.of(rows, goal.strata)
        parts: list[Any] = [*(strata.masks(rows.inputs)[:-1] if strata else ()), slice(None)]
        *by_stratum, rule = rules = [
            fit_rule(
                logits[part],
                sample[part],
                goal,
                unbounded,
                _of(membership, part),
                len(parts[1:]) or 1,
            )
            for part in parts
        ]
        group_model = group_model if any(rule.prices is not None for rule in rules) else None
        decider = cls(rule, calibration, group_model, None, strata, by_stratum)
        both = (
            decider._ruled(logits, rows.inputs, rows.group, membership),
            unbounded.scores(logits, rows.group),
        )
        summary = Summary.of(sample, goal, strata, *(scores.argmax(1) for scores in both))
        return replace(decider, summary=summary)

    @property
    def needs_group(self) -> bool:
        rules = self.rule, *self.by_stratum
        is_priced = self.group_model is None and any(rule.prices is not None for rule in rules)
        return is_priced or any(rule.offsets is not None for rule in rules)

    @property
    def takes_tensors(self) -> bool:
        model = self.group_model
        is_linear = model is None or (isinstance(model, Logistic) and model.encoder is None)
        return is_linear and self.strata is None

    def scores(self, logits: Any, inputs: Any, group: Any) -> Any:
        """The model's logits (n, K) as the rule shifts them. The highest is the decision."""
        membership = None
        if self.group_model is not None:
            groups = next(
                len(r.prices) for r in (self.rule, *self.by_stratum) if r.prices is not None
            )
            membership = _membership(self.group_model.logits(inputs), groups)
        return self._ruled(self.calibration(logits), inputs, group, membership)

    def _ruled(self, logits: Any, inputs: Any, group: Any, membership: Any) -> Any:
        scores = self.rule.scores(logits, group, membership)
        for rule, rows in zip(
            self.by_stratum, self.strata.masks(inputs) if self.strata else (), strict=False
        ):
            scores[rows] = rule.scores(logits[rows], _of(group, rows), _of(membership, rows))
        return scores


def with_group_as_label(rows: Records, constraint: str) -> Records:
    """What the group's model learns. Unless the constraint is parity, it learns the label too.

    Monotone inputs are hidden from it, so that the rule can't reverse their effect.
    """
    groups, labels = len(rows.schema.groups), len(rows.schema.label_levels)
    label = rows.group if constraint == PARITY else rows.label * groups + rows.group
    levels = ("",) * (groups if constraint == PARITY else labels * groups)
    if any(is_hidden := [column.monotone != 0 for column in rows.schema.columns]):
        rows = rows.replace(inputs=np.where(is_hidden, 0, rows.inputs))
    columns = tuple(replace(column, monotone=0) for column in rows.schema.columns)
    return rows.replace(
        label=label, schema=replace(rows.schema, label_levels=levels, columns=columns)
    )


def _of(values: Any, rows: Any) -> Any:
    return None if values is None else values[rows]


def _membership(logits: Any, groups: int) -> Any:
    """The groups' probabilities (n, C, G), given each of C labels."""
    return softmax(logits.reshape(-1, groups)).reshape(logits.shape[0], -1, groups)
