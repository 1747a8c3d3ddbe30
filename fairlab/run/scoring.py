"""Scores a trained model on the held-out rows, as the sections of `result.json`."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fairlab.data.records import Records
from fairlab.datamodule.module import FairDataModule
from fairlab.errors import InputError, Notice
from fairlab.evaluation import metrics
from fairlab.fitting.calibration import Calibration
from fairlab.models.checkpoint import TrainedModel
from fairlab.models.classifier import Committee
from fairlab.models.trees import BoostedTrees

_NEARLY_ALL = 0.98
_CALIBRATION_ROWS = 20_000


def score(model: Committee, data: FairDataModule) -> dict[str, Any]:
    def evaluate(records: Records | None) -> dict[str, Any] | None:
        if not records:
            return None
        batch = data.tensors(records)
        scores = model.score_all(batch.inputs, batch.group).cpu().numpy()
        if not np.isfinite(scores).all():
            raise InputError("Training diverged. Lower optimizer.lr or fairness.weight.")
        losses = np.logaddexp(0, np.where(records.label, -scores, scores).astype(float))
        rows = records.label, records.group, records.schema.groups, records.weight, records.person
        loss = float(np.average(losses, weights=records.weight))
        return metrics.evaluate(scores, *rows) | {"loss": loss}

    test, dropped = map(evaluate, data.scored)
    if test:
        _doubt_one_decision(test, data.test.schema.label_levels)
    return {"test": test, "test_dropped": dropped, "validation": evaluate(data.validation)}


def calibrated(model: TrainedModel, data: FairDataModule) -> TrainedModel:
    """Trees come calibrated. A linear model is judged on its own rows, and a network on others."""
    member = model.committee.members[0]
    rows = data.train if getattr(member.backbone, "is_solved", False) else data.validation
    if member.bag is not None or not rows:
        return model
    rows = rows[:: -(-len(rows) // _CALIBRATION_ROWS)]
    logits = model.committee.logits_of_all(data.tensors(rows).inputs).double().cpu().numpy()
    return replace(model, calibration=Calibration.fit(logits, rows.label, rows.weight))


def describe_model(model: Committee, data: FairDataModule) -> dict[str, Any] | None:
    """What was chosen for a model of trees while it was fitted. For an ensemble, its first's."""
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


def _doubt_one_decision(test: dict[str, Any], labels: tuple[str, ...]) -> None:
    groups = [group for group in test["groups"].values() if group["count"]]
    rates = {
        key: [group[key] for group in groups] for key in ("count", "positive_rate", "base_rate")
    }
    decided, true = (
        np.average(rates[k], weights=rates["count"]) for k in ("positive_rate", "base_rate")
    )
    is_yes = bool(decided > 0.5)
    decided, true = (share if is_yes else 1 - share for share in (decided, true))
    # Where the other label is rare, a good model decides for it rarely too.
    if decided >= _NEARLY_ALL and 1 - decided <= (1 - true) / 2:
        warnings.warn(
            f"The model decides {labels[is_yes]!r} for {decided:.1%} of the test rows, of which "
            f"{true:.1%} have that label. One decision for nearly everyone has a small gap, but "
            "that doesn't make it a fair or a useful model.",
            Notice,
            stacklevel=2,
        )
