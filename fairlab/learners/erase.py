"""Erases the group from a trained network's features, and fits the head to what is left."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from fairlab.datamodule.batch import Batch
from fairlab.erasure.erasure import check_strength, in_blocks, sample_rows
from fairlab.errors import InputError
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.goal import Goal
from fairlab.fitting.linear import fit_linear
from fairlab.fitting.recipe import Recipe
from fairlab.fitting.sparse_rows import on_host
from fairlab.learners.base import Learner
from fairlab.learners.network_rule import decider_for, scored, unmemorised
from fairlab.models.classifier import Classifier
from fairlab.models.erased import Erased
from fairlab.models.group_head import scale_gradient
from fairlab.surgery.stepper import Losses


class Erase(Learner):
    """Trains a network on the label and the group, and then erases the group from its features.

    The network learns the group too, because a group that is plain to see is erased best.

    Args:
        weight: How much the group's loss counts in the network's gradient, beside the label's 1.
        strength: The strength of the erasure, from 0 to 1. With None, the eraser chooses.
        max_gap: The bound on the decisions' parity gap.
    """

    shapes_features = True

    def __init__(
        self,
        *arguments: Any,
        weight: float = 1.0,
        strength: float | None = None,
        max_gap: float = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        check_strength(strength)
        self.weight, self.strength, self.max_gap = weight, strength, max_gap
        self.goal = Goal(max_gap)
        self.model.backbone = Erased(self.model.backbone, self.head.in_features)

    def losses(self, member: Classifier, batch: Batch) -> Losses:
        assert self.group_head is not None
        features = member.backbone(batch.inputs)
        task = self.objective(member.logits(features), batch).total()
        group = self.group_head.loss(scale_gradient(features, self.weight), batch.group)
        return {"task_and_group": task + group}

    @torch.no_grad()
    def finish(self, member: Classifier, rows: Batch) -> None:
        backbone, features = member.backbone, rows.inputs
        assert isinstance(backbone, Erased)
        present, group = np.unique(on_host(rows.group), return_inverse=True)
        if len(present) < 2:
            raise InputError("The training rows hold a single group, so there is none to erase.")
        if not features.isfinite().all():
            raise InputError("Training diverged. Lower optimizer.lr or fairness.weight.")
        train = rows, member.logits(features)
        rows_for_rule, _ = unmemorised(self, self.goal, train, partial(scored, self, member))

        sample = sample_rows(group, backbone.width, self.seed)
        person = sample if rows.person is None else on_host(rows.person)[sample]
        backbone.erasure.fit(
            features[sample], group[sample], person, strength=self.strength, seed=self.seed
        )
        erased = in_blocks(backbone.erasure, features)
        # The head reads only the directions that were kept. The others hold rounding errors.
        kept = backbone.erasure.axes / backbone.erasure.scale[:, None]
        head = fit_linear(erased @ kept.to(erased), lambda z: self.objective(z, rows), self.classes)
        weights = erased.new_tensor(head.path[-1])
        member.set_head(torch.cat([kept.to(weights) @ weights[:-1], weights[-1:]]))
        # The rule reads the erased features alone, so a decision reveals no more than they do.
        seen = in_blocks(backbone.erasure, rows_for_rule.inputs).to(member.head.weight)
        records = replace(rows_for_rule, inputs=seen).records(self.groups, self.classes)
        trees = Recipe(Boosting()).for_groups()  # no linear model finds what is left of the group
        member.decider = decider_for(self, records, member.logits(seen), self.goal, trees)
