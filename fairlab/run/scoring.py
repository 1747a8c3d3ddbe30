"""Scores a trained model on the held-out rows, as the sections of `result.json`."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fairlab.data.records import Records
from fairlab.datamodule.module import FairDataModule
from fairlab.errors import InputError
from fairlab.evaluation import metrics
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.one_decision import notice_one_decision
from fairlab.models.checkpoint import TrainedModel
from fairlab.models.classifier import Committee
from fairlab.models.trees import BoostedTrees

_CALIBRATION_ROWS = 20_000


def score(model: Committee, data: FairDataModule) -> dict[str, Any]:
    """The figures for the test rows, those of the dropped sources, and the validation rows."""

    def evaluate(records: Records | None, *, is_test: bool = False) -> dict[str, Any] | None:
        if not records:
            return None
        batch = data.tensors(records)
        scores = model.score_all(batch.inputs, batch.group).cpu().numpy()
        if not np.isfinite(scores).all():
            raise InputError("Training diverged. Lower optimizer.lr or fairness.weight.")
        if is_test:
            notice_one_decision(scores > 0, records, "test rows")
        losses = np.logaddexp(0, np.where(records.label, -scores, scores).astype(float))
        rows = records.label, records.group, records.schema.groups, records.weight, records.person
        loss = float(np.average(losses, weights=records.weight))
        return metrics.evaluate(scores, *rows) | {"loss": loss}

    test, dropped = data.scored
    return {
        "test": evaluate(test, is_test=True),
        "test_dropped": evaluate(dropped),
        "validation": evaluate(data.validation),
    }


def calibrated(model: TrainedModel, data: FairDataModule) -> TrainedModel:
    """The model with calibrated probabilities, which trees have already.

    A linear model is calibrated on its training rows, and a network on the validation rows.
    """
    member = model.committee.members[0]
    rows = data.train if getattr(member.backbone, "is_solved", False) else data.validation
    if member.bag is not None or not rows:
        return model
    rows = rows[:: -(-len(rows) // _CALIBRATION_ROWS)]
    logits = model.committee.logits_of_all(data.tensors(rows).inputs).double().cpu().numpy()
    return replace(model, calibration=Calibration.fit(logits, rows.label, rows.weight))


def describe_model(model: Committee, data: FairDataModule) -> dict[str, Any] | None:
    """The settings that fitting chose for a model of trees, or for an ensemble's first member."""
    trees, bag = model.members[0].backbone, model.members[0].bag
    if not isinstance(trees, BoostedTrees) or bag is None:
        return None
    if not bag.has_trees:
        return {"kind": "vote" if trees.by_source else "linear", "folds": len(bag.models)}
    boosting = trees.boosting.for_rows(len(data.members[0]))
    rounds = [part.rounds for part in bag.models]
    return {"kind": "trees", "folds": len(rounds), "rounds": rounds, **asdict(boosting)}


def describe_sources(data: FairDataModule) -> dict[str, Any]:
    names, selection = data.pool.schema.sources, data.selection
    return {
        "names": list(names),
        "kept": [names[source] for source in selection.kept],
        "flagged": [names[source] for source in selection.flagged],
        "corrupted": [names[source] for source in data.controlled],
        "scores": None if selection.scores is None else selection.scores.tolist(),
        "reasons": selection.reasons and list(selection.reasons),
    }
