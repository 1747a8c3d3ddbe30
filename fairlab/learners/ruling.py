"""Sets the rule for a gap on a linear model or a network, from scores that it has not memorised."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fairlab.data.records import Column, Records, Schema
from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.fair_model import Decider
from fairlab.fitting.folds import Folds
from fairlab.fitting.gap_rule import Goal
from fairlab.fitting.linear import fit_linear
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.sparse_rows import SparseRows, on_host
from fairlab.learners.objective import cross_entropy
from fairlab.learners.passes import features_of
from fairlab.models.classifier import Classifier
from fairlab.seeds import stream

if TYPE_CHECKING:
    from fairlab.learners.base import Learner

_CANNOT_MEMORISE = 200  # a linear model with so many people for each weight memorises nothing
_MEMORISED = 1.1  # a network has memorised if its validation loss is so many times its training's


def set_rule(
    learner: "Learner", member: Classifier, rows: Batch, goal: Goal, knows_group: bool
) -> None:
    """Give `member` its rule. `rows` are its training rows, with its features as their inputs."""
    if not (goal.of_sample or learner.is_solved):
        rows = unmemorised(learner, member, rows, goal)
    records = as_records(rows, learner.groups)
    logits = member.logits(rows.inputs).double().cpu().numpy()
    folds = Folds.deal(records, stream(learner.seed, "folds"), hold_out_all=goal.of_sample)

    calibration = Calibration()
    if not goal.of_sample:
        people_per_weight = len(np.unique(records.person)) / (rows.inputs.shape[1] + 1)
        if learner.is_solved and people_per_weight < _CANNOT_MEMORISE:
            logits = _out_of_fold(learner, rows, folds)
        held = folds.held_out
        calibration = Calibration.fit(logits[held], records.label[held], records.weight[held])
    family = None if knows_group else Logistic.of_features
    decider = Decider.fit(
        calibration(logits), records, folds, goal, group_family=family, in_sample=goal.of_sample
    )
    member.adopt(decider)
    if not decider.rule.is_plain or goal.cost != 1:
        weight, bias = member.head.weight[0], member.head.bias[0]
        member.set_head(
            calibration.slope * weight, calibration.slope * bias + calibration.intercept
        )


def as_records(rows: Batch, groups: int, categories: Collection[int] = ()) -> Records:
    """The batch on the host, as `fitting` takes it. Its columns and groups have no names."""
    kinds = (() if index in categories else None for index in range(rows.inputs.shape[1]))
    columns = tuple(Column("", levels) for levels in kinds)
    schema = Schema("", ("", ""), "", ("",) * groups, columns=columns)
    fields = {k: v.cpu().numpy() for k, v in rows.fields().items() if k != "inputs"}
    return Records.of(schema, on_host(rows.inputs), **fields)


def _out_of_fold(learner: "Learner", rows: Batch, folds: Folds) -> np.ndarray:
    """Each held-out row's logit under the linear model that the other folds give."""
    logits = np.full(len(rows.label), np.nan)
    if not folds.of_row.any():  # an ensemble's member may have a single person
        return np.zeros_like(logits)
    for fold in range(folds.used):
        train, held_out = (_part(rows, (folds.of_row == fold) == side) for side in (False, True))
        fit = fit_linear(train.inputs, lambda z, train=train: learner.objective(z, train))  # type: ignore[misc]
        logits[folds.of_row == fold] = fit(held_out.inputs).cpu().numpy()
    return logits.clip(-15, 15)


def _part(rows: Batch, mask: np.ndarray) -> Batch:
    """Unlike `Batch.pick`, this leaves sparse rows sparse."""
    index = torch.from_numpy(np.flatnonzero(mask)).to(rows.label.device)
    return rows.map(
        lambda x: replace(x, matrix=x.matrix[mask]) if isinstance(x, SparseRows) else x[index]
    )


def unmemorised(learner: "Learner", member: Classifier, train: Batch, goal: Goal) -> Batch:
    """A network's validation rows if it fits its training rows better, or else the training rows.

    The training rows are many more, so their rates are far less noisy. With a confidence, the
    validation rows are taken in any case.
    """
    trainer = learner.trainer
    loader = trainer.val_dataloaders
    if loader is None and (data := getattr(trainer, "datamodule", None)) is not None:
        # A resumed run may have had nothing left to validate.
        loader = data.val_dataloader() if getattr(data, "validation", None) else None
    if (
        loader is None
        or isinstance(loader, list | tuple | dict)
        or getattr(loader, "is_test", False)
    ):
        if goal.confidence is not None:
            raise InputError("A confidence on a network needs validation rows. Hold some out.")
        return train

    def loss(rows: Batch) -> Tensor:
        return cross_entropy(member.logits(rows.inputs), rows.label).mean()

    validation = features_of(learner, member, loader)
    errors = cross_entropy(member.logits(validation.inputs), validation.label)
    least_loss = errors.mean() - 2 * errors.std() / len(errors) ** 0.5
    is_memorised = least_loss > _MEMORISED * loss(train)
    return validation if is_memorised or goal.confidence is not None else train
