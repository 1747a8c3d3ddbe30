"""Builds the stages of the pipeline from their `_target_`s."""

import inspect
import warnings
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.optim.lr_scheduler import OneCycleLR

from fairlab.data.records import Dataset, Records
from fairlab.data.withholding import shareable_schema
from fairlab.datamodule.frozen import FrozenFeatures
from fairlab.datamodule.module import FairDataModule
from fairlab.defenses.selection import Selection
from fairlab.errors import Notice
from fairlab.fitting.criteria import check_comparable
from fairlab.learners.ensemble import Ensemble
from fairlab.learners.fair_module import FairModule
from fairlab.models.checkpoint import TrainedModel
from fairlab.models.classifier import Committee
from fairlab.run.combinations import check_inputs, is_harmless, is_solved, takes_weighting, trait
from fairlab.targets import Settings, build, filled, targets_in

_FEW_MEMBERS, _MOST_MEMBERS, _FEWEST_MEMBER_ROWS = 20, 100, 500

# Code that is known to meet the terms of CUDA graphs, unless its class says otherwise.
_REPLAYABLE = (
    *("fairlab.", "torch.optim."),
    *(f"lightning.pytorch.callbacks.{name}" for name in ("EarlyStopping", "ModelCheckpoint")),
)


def prepare_data(settings: Settings, dataset: Dataset, device: str) -> FairDataModule:
    """Split the dataset, cut it into sources, and run the adversary and the defense on those."""
    check_inputs(settings, "pictures" if dataset.records.are_images else "tables")

    # These two are built when they are called, since they need facts that `data` works out.
    def adversary(records: Records, *arguments: Any) -> Records:
        facts = {"device": device, "max_corrupted": data.assumed_corrupted}
        return build(settings["adversary"], **facts)(records, *arguments)

    def defense(records: Records) -> Selection:
        facts = {"controlled": data.controlled, "max_corrupted": data.assumed_corrupted}
        return build(settings["defense"], device=device, **facts)(records)

    sources = settings["sources"]
    make = build({"_target_": "fairlab.FairDataModule", "_partial_": True, **settings["split"]})
    data: FairDataModule = make(
        dataset,
        adversary=None if is_harmless(settings) else adversary,
        defense=defense,
        sources=sources["count"],
        corrupted=sources["corrupted"],
        max_corrupted=sources["max_corrupted"],
        batch_size=None if is_solved(settings) else settings["batch_size"],
        augment=build(settings["augment"]),
        raw=trait(settings["model"], "is_trees", False),
        cuda_graphs=_replays(settings),
        seed=settings["seed"],
    )
    data.setup()
    return data


def prepare_model(settings: Settings, data: FairDataModule) -> tuple[TrainedModel, FairModule]:
    """The untrained model, and the learner that will train it in place."""
    torch.manual_seed(settings["seed"] % 2**64)  # as `lightning.seed_everything` does
    described = filled(settings["model"], inputs=data.width, categories=data.categories)
    if described.get("or_linear") and _needs_one_rule(settings, data):
        described, data.members = described | {"by_source": True}, [data.train]
    make_backbone = build({**described, "_partial_": True})
    options = {
        "groups": data.groups,
        "optimizer": build(settings["optimizer"]),
        "scheduler": _scheduler(settings),
        "scheduler_interval": settings["scheduler_interval"],
        "cuda_graphs": _replays(settings),
        "seed": settings["seed"],
    }
    if takes_weighting(settings):
        options["weighting"] = build(settings["weighting"])

    learner = _learner(settings, data)(backbone=make_backbone(), **options)
    if "constraint" in settings["learner"]:
        train, constraint = data.train, settings["learner"]["constraint"]
        check_comparable(constraint, train.label, train.group, train.schema.groups)
    if len(data.members) > 1:
        _doubt_small_members(learner, data)
        learner = Ensemble(learner, [make_backbone() for _ in data.members[1:]], **options)
    if getattr(learner.backbone, "frozen", False):
        data.frozen = FrozenFeatures(learner.backbone)
    if "pretrained" in described:  # the saved model holds those weights, and needs no download
        described |= {"pretrained": False}
    committee = Committee(learner.members)
    schema = shareable_schema(data.train, data.encoder)
    return TrainedModel(schema, data.encoder, described, committee), learner


def fairness_in_effect(settings: Settings, learner: FairModule) -> dict[str, Any]:
    """The `fairness.*` settings that the learner takes, with its defaults filled in."""
    rule = learner.learner if isinstance(learner, Ensemble) else learner
    given = {key: settings["learner"].get(key) for key in settings["fairness"]}
    own = {key: getattr(rule, key, None) for key in given if key in settings["learner"]}
    return given | {key: value for key, value in own.items() if isinstance(value, int | float)}


def _needs_one_rule(settings: Settings, data: FairDataModule) -> bool:
    """Whether an ensemble of sources is better fitted as one linear vote, with one rule.

    A hundred members with trees and rules of their own take too long. Small ones can't tell their
    gap from noise, and so leave it, but a few sources make too coarse a vote to replace them.
    """
    count = len(data.selection.sets)
    if count <= _FEW_MEMBERS or any(len(sources) > 1 for sources in data.selection.sets):
        return False
    return count > _MOST_MEMBERS or ("max_gap" in settings["learner"] and _has_small_members(data))


def _has_small_members(data: FairDataModule) -> bool:
    sizes = np.bincount(data.train.source)
    return bool(np.median(sizes[sizes > 0]) < _FEWEST_MEMBER_ROWS)


def _doubt_small_members(learner: FairModule, data: FairDataModule) -> None:
    goal = getattr(learner, "goal", None)
    if goal and goal.max_gap is not None and not goal.of_sample and _has_small_members(data):
        warnings.warn(
            "Each member of the ensemble bounds its own gap, and most have too few rows to measure "
            "it, so the ensemble may exceed max_gap. Use strategy=consensus, which pools the rows.",
            Notice,
            stacklevel=2,
        )


def _learner(settings: Settings, data: FairDataModule) -> partial:
    """Makes the learner. A setting that is null leaves its constructor's default in place."""
    records = data.dataset.records
    facts = {
        "max_corrupted": data.assumed_corrupted,
        "sources": len(data.pool.schema.sources),
        "is_blind": not (records.are_images or records.schema.group_is_input),
        "group_is_input": records.schema.group_is_input,
    }
    make = build({**settings["learner"], "_partial_": True}, **facts)
    parameters = inspect.signature(make.func).parameters
    for name in [name for name, value in make.keywords.items() if value is None]:
        if name not in parameters or parameters[name].default is not inspect.Parameter.empty:
            del make.keywords[name]
    return make


def _scheduler(settings: Settings) -> Any:
    """What makes the learning rate's scheduler from the optimizer, or None."""
    if settings.get("scheduler"):
        return build({**settings["scheduler"], "_partial_": True})
    return OneCycleLR if settings["one_cycle"] else None


def _replays(settings: Settings) -> bool:
    """Whether a GPU may replay the training steps as CUDA graphs, which skips their Python."""
    if settings["cuda_graphs"] != "auto":
        return settings["cuda_graphs"]
    keys = "model", "learner", "augment", "optimizer", "trainer", "callbacks"
    return all(
        name.startswith(_REPLAYABLE) and trait({"_target_": name}, "replays", True)
        for name in targets_in([settings.get(key) for key in keys])
    )
