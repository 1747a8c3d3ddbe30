"""Sets the rule on a network, or on an ensemble of them, from rows that it has not memorised."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.cross_fitting import Folds
from fairlab.fitting.decider import Decider
from fairlab.fitting.fair_model import fit_decider
from fairlab.fitting.goal import Goal
from fairlab.fitting.recipe import Recipe
from fairlab.fitting.sparse_rows import on_host
from fairlab.learners.dataloaders import features_of, validation_loader
from fairlab.learners.objective import cross_entropy
from fairlab.models.classifier import Classifier, by_class
from fairlab.seeds import stream

if TYPE_CHECKING:
    from fairlab.learners.base import Learner

_MEMORISED = 1.1  # a network has memorised if its validation loss is so many times its training's

Scored = tuple[Batch, Tensor]  # rows with features as their inputs, and their logits


def scored(learner: "Learner", member: Classifier, loader: Any) -> Scored:
    rows = features_of(learner, member, loader)
    return rows, member.logits(rows.inputs)


def unmemorised(
    learner: "Learner", goal: Goal, train: Scored, score: Callable[[Any], Scored]
) -> Scored:
    """The validation rows if the model fits its training rows better, or else the training rows.

    The training rows are many more, so their rates are far less noisy. With a confidence, the
    validation rows are taken in any case. `score` reads a loader.
    """
    loader = validation_loader(learner.trainer)
    if goal.of_sample or loader is None or getattr(loader, "is_test", False):
        if goal.confidence is not None and not goal.of_sample:
            raise InputError("A confidence on a network needs validation rows. Hold some out.")
        return train
    rows, logits = validation = score(loader)
    errors = cross_entropy(logits, rows.label)
    least_loss = errors.mean() - 2 * errors.std() / len(errors) ** 0.5
    is_memorised = least_loss > _MEMORISED * cross_entropy(train[1], train[0].label).mean()
    return validation if is_memorised or goal.confidence is not None else train


def decider_for(
    learner: "Learner",
    rows: Records,
    logits: Tensor,
    goal: Goal,
    group_recipe: Recipe | None = None,
) -> Decider:
    """A rule that is not told the group estimates it from the features, which are the inputs."""
    folds = Folds.deal(rows, stream(learner.seed, "folds"))
    judged = folds.held_out | goal.of_sample
    found = np.asarray(on_host(by_class(logits).double()))
    return fit_decider(found[judged], rows, goal, folds, group_recipe or Recipe())
