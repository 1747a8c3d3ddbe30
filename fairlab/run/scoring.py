"""Scores a trained model on the held-out rows, as the sections of `result.json`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from fairlab.data.records import Records
from fairlab.datamodule.module import FairDataModule
from fairlab.errors import InputError
from fairlab.evaluation import metrics
from fairlab.fitting.boosting import Trees
from fairlab.fitting.cross_fitting import Folds
from fairlab.fitting.rates import Sample
from fairlab.fitting.recipe import Blend
from fairlab.fitting.summary import notice_one_decision
from fairlab.learners.fair_module import FairModule
from fairlab.models.trained import TrainedModel
from fairlab.models.trees import BoostedTrees


def score(model: TrainedModel, data: FairDataModule) -> dict[str, Any]:
    """The figures for the test rows, those of the dropped sources, and the validation rows."""

    def evaluate(records: Records | None, *, is_test: bool = False) -> dict[str, Any] | None:
        if not records:
            return None
        read = data.encoded(records)
        _, scores = model.predictor.logits_and_scores(read.inputs, read.group)
        if not np.isfinite(scores).all():
            raise InputError("Training diverged. Lower optimizer.lr or fairness.weight.")
        if is_test:
            notice_one_decision(scores.argmax(1), records, "test rows")
        return metrics.evaluate(scores, records) | _within_strata(model, read, scores.argmax(1))

    test, dropped = data.scored
    return {
        "test": evaluate(test, is_test=True),
        "test_dropped": evaluate(dropped),
        "validation": evaluate(data.validation),
        "summary": model.summary_ and asdict(model.summary_),
    }


def _within_strata(model: TrainedModel, rows: Records, decisions: np.ndarray) -> dict[str, Any]:
    """The largest gap within any stratum, if the model's bound is about that."""
    strata, summary = getattr(model.predictor.decider, "strata", None), model.summary_
    if strata is None or summary is None:
        return {}
    rates = strata.rates(Sample.of(rows, summary.constraint), decisions)
    return {"within_strata": {"gap": rates.gap, "interval": list(rates.interval())}}


def describe_model(learner: FairModule, data: FairDataModule) -> dict[str, Any] | None:
    """The settings that fitting chose for a model of trees, or for an ensemble's first member."""
    if not isinstance(learner.backbone, BoostedTrees):
        return None
    scorer: Any = learner.members[0].scorer
    trees, share = (scorer.first, scorer.share) if isinstance(scorer, Blend) else (scorer, 0.0)
    folds = Folds.counts(data.train)[1]
    if not isinstance(trees, Trees):
        return {"kind": "linear", "linear_share": 1.0, "folds": folds}
    kind = "trees" if share < 0.5 else "linear"
    found = {"kind": kind, "linear_share": share, "folds": folds, "rounds": [trees.rounds]}
    return found | asdict(learner.backbone.boosting.for_rows(len(data.member_rows[0])))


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
