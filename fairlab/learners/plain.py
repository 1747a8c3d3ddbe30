"""Minimises the cross-entropy alone. The learners with a rule for a gap extend it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.cross_fitting import fit
from fairlab.fitting.fair_model import FairModel, fit_model
from fairlab.fitting.goal import Goal
from fairlab.fitting.recipe import Recipe
from fairlab.learners.base import Learner
from fairlab.learners.network_rule import decider_for, scored, unmemorised
from fairlab.models.classifier import Classifier
from fairlab.models.trees import BoostedTrees
from fairlab.seeds import stream


class Plain(Learner):
    """Fits a network, a linear model or boosted trees, and then makes the decisions meet `goal`.

    Args:
        class_weight: What a false negative costs if a false positive costs 1, the cost of each
            class, or "balanced".
        monotone: 1 or -1 for each column that may only help or hurt. It needs raw columns.
    """

    grows_trees = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if {"objective", "losses"} & vars(cls).keys():  # trees would ignore a subclass's own loss
            cls.grows_trees = vars(cls).get("grows_trees", False)

    def __init__(
        self,
        *arguments: Any,
        class_weight: Sequence[float] | float | str | None = None,
        monotone: Mapping[str, int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self.goal = Goal()
        self.aim(class_weight=class_weight, monotone=monotone or None)

    def aim(self, **changes: Any) -> None:
        """Change fields of the `goal`."""
        self.goal = replace(self.goal, **changes)
        if self.goal.names_columns and not (self.is_solved and self.grows_trees):
            raise InputError(
                "strata and monotone need the built-in trees or linear model, without a loss of "
                "your own. Use model=auto."
            )

    @property
    def max_gap(self) -> float | None:
        return self.goal.max_gap

    def recipe(self, rows: Records) -> Recipe:
        """A linear model is a ridge regression, unless a paper or an objective says otherwise."""
        if isinstance(trees := self.backbone, BoostedTrees):
            return Recipe(trees.boosting, trees.or_linear)
        is_ridge = self.grows_trees and (self.goal.names_columns or not rows.schema.is_published)
        return Recipe() if is_ridge else Recipe(linear=self.minimum)

    def fit_rows(self, rows: Records, members: Sequence[np.ndarray]) -> FairModel:
        recipe = self.recipe(rows)
        if recipe.flexible and not self.grows_trees:
            return super().fit_rows(rows, members)
        if recipe.flexible or self.goal != Goal(constraint=self.goal.constraint):
            return fit_model(rows, recipe, self.goal, stream(self.seed, "folds"))
        return FairModel([fit(recipe.linear, rows)])

    @property
    def finishes(self) -> bool:
        has_rule = self.max_gap is not None or self.goal.class_weight is not None
        return type(self).finish is not Plain.finish or (has_rule and not self.is_solved)

    @torch.no_grad()
    def finish(self, member: Classifier, rows: Batch) -> None:
        if not self.is_solved:  # which comes with its rule
            train = rows, member.logits(rows.inputs)
            rows, logits = unmemorised(self, self.goal, train, partial(scored, self, member))
            member.decider = decider_for(
                self, rows.records(self.groups, self.classes), logits, self.goal
            )
