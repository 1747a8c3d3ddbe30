"""Minimises the cross-entropy alone. The learners with a rule for a gap extend it."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fairlab.datamodule.batch import Batch
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.gap_rule import Goal, cost_of
from fairlab.learners.base import Learner
from fairlab.learners.rounds import Rounds
from fairlab.learners.ruling import as_records, set_rule
from fairlab.learners.solving import Fit
from fairlab.models.classifier import Classifier
from fairlab.models.trees import BoostedTrees
from fairlab.seeds import stream


class Plain(Learner):
    """Fits a network, a linear model or boosted trees, and then makes the decisions meet `goal`.

    Args:
        class_weight: What a false negative costs if a false positive costs 1, or "balanced".
    """

    grows_trees = True
    goal = Goal(max_gap=None)
    knows_group = False  # whether the rule is told the group at prediction time

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if {"objective", "losses"} & vars(cls).keys():  # trees would ignore a subclass's own loss
            cls.grows_trees = vars(cls).get("grows_trees", False)

    def __init__(
        self, *arguments: Any, class_weight: float | str | None = None, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.class_weight = class_weight

    @property
    def max_gap(self) -> float | None:
        return self.goal.max_gap

    def goal_for(self, rows: Batch) -> Goal:
        """The goal, with the cost of a false negative that `class_weight` means on these rows."""
        label = rows.label.long().cpu().numpy()
        weight = np.ones(len(label)) if rows.weight is None else rows.weight.cpu().numpy()
        return replace(self.goal, cost=cost_of(self.class_weight, label, weight))

    def solve(self, member: Classifier, rows: Batch) -> Fit:
        trees = member.backbone
        if not (isinstance(trees, BoostedTrees) and self.grows_trees):
            return super().solve(member, rows)
        records = as_records(rows, self.groups, trees.categories)
        model = FairModel.fit(
            records,
            self.goal_for(rows),
            stream(self.seed, "folds"),
            trees=trees.boosting,
            linear=trees.or_linear,
            group_is_known=self.knows_group,
            by_source=trees.by_source,
        )
        member.adopt(model.decider, model.bag)
        return Rounds(model.bag, records)

    @property
    def finishes(self) -> bool:
        if type(self).finish is not Plain.finish:
            return True
        has_goal = self.max_gap is not None or self.class_weight is not None
        return has_goal and not isinstance(self.backbone, BoostedTrees)

    @torch.no_grad()
    def finish(self, member: Classifier, rows: Batch) -> None:
        if not isinstance(member.backbone, BoostedTrees):  # trees get their rule in `solve`
            set_rule(self, member, rows, self.goal_for(rows), self.knows_group)
