"""Turns the settings into the typed arguments of the data module, the learner and the model."""

import inspect
from functools import partial
from typing import Any

import torch
from torch.optim.lr_scheduler import OneCycleLR

from fairlab.data.records import Dataset, Records
from fairlab.data.withholding import shareable_schema
from fairlab.datamodule.frozen import FrozenFeatures
from fairlab.datamodule.module import FairDataModule
from fairlab.defenses.selection import Selection
from fairlab.errors import InputError
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.rates import Sample
from fairlab.learners.ensemble import Ensemble
from fairlab.learners.fair_module import FairModule
from fairlab.models.classifier import Committee
from fairlab.models.network import Network
from fairlab.models.trained import TrainedModel
from fairlab.run.combinations import names_columns, refusal_of, takes_weighting
from fairlab.targets import Settings, build, filled, targets_in, trait

_CALIBRATION_ROWS = 20_000
# Code that is known to meet the terms of CUDA graphs, unless its class says otherwise.
_REPLAYABLE = (
    *("fairlab.", "torch.optim."),
    *(f"lightning.pytorch.callbacks.{name}" for name in ("EarlyStopping", "ModelCheckpoint")),
)


def prepare_data(settings: Settings, dataset: Dataset, device: str) -> FairDataModule:
    """Split the dataset, cut it into sources, and run the adversary and the defense on those."""
    if refusal := refusal_of(settings, "pictures" if dataset.records.are_images else "tables"):
        raise InputError(refusal)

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
        adversary=None if trait(settings["adversary"], "is_harmless") else adversary,
        defense=defense,
        sources=sources["count"],
        corrupted=sources["corrupted"],
        max_corrupted=sources["max_corrupted"],
        batch_size=settings["batch_size"],
        augment=build(settings["augment"]),
        raw=trait(settings["model"], "is_trees", False) or names_columns(settings["fairness"]),
        cuda_graphs=_replays(settings),
        seed=settings["seed"],
    )
    data.setup()
    return data


def prepare_learner(settings: Settings, data: FairDataModule) -> FairModule:
    torch.manual_seed(data.seed % 2**64)  # as `lightning.seed_everything` does
    make_backbone = build({**_described_model(settings, data), "_partial_": True})
    scheduler = OneCycleLR if settings["one_cycle"] else None
    if settings.get("scheduler"):
        scheduler = build({**settings["scheduler"], "_partial_": True})
    options = {
        "groups": data.groups,
        **({"classes": data.classes} if data.classes > 2 else {}),
        "optimizer": build(settings["optimizer"]),
        "scheduler": scheduler,
        "scheduler_interval": settings["scheduler_interval"],
        "cuda_graphs": data.cuda_graphs,
        "seed": data.seed,
    }
    if takes_weighting(settings["learner"], settings["weighting"]):
        options["weighting"] = build(settings["weighting"])

    backbone = make_backbone()
    # A linear model and trees have no features, so one sweep can set this for all.
    narrow = None if getattr(backbone, "is_solved", False) else settings["narrow"]
    learner = _learner(settings["learner"], data)(backbone=backbone, narrow=narrow, **options)
    if goal := getattr(learner, "goal", None):
        goal.check(data.train.schema)
    if constraint := settings["learner"].get("constraint"):
        Sample.of(data.train, constraint).check(constraint)
    if others := data.member_rows[1:]:
        learner = Ensemble(learner, [make_backbone() for _ in others], **options)
    if getattr(backbone, "frozen", False):
        data.frozen = FrozenFeatures(backbone, data.dataset)
    learner.post_training.reviews = False  # a run reviews the decisions on its test rows
    return learner


def trained_model(settings: Settings, data: FairDataModule, learner: FairModule) -> TrainedModel:
    """The learner's model as it is saved."""
    predictor: FairModel | Network
    if learner.is_solved:
        predictor = learner.model.without_torch()
    else:
        described = _described_model(settings, data)
        if "pretrained" in described:  # the saved model holds those weights, and needs no download
            described |= {"pretrained": False}
        is_ensemble = isinstance(learner.model, Committee)
        predictor = Network.of(
            described, learner.model if is_ensemble else Committee(learner.members)
        )
    calibration = _calibration(predictor, data, learner.is_solved and not data.raw)
    schema = shareable_schema(data.train, data.encoder)
    return TrainedModel(schema, data.encoder, predictor, calibration)


def _calibration(
    predictor: FairModel | Network, data: FairDataModule, is_linear: bool
) -> Calibration:
    """The rule's own, or else one from the validation rows or a linear model's training rows."""
    if predictor.decider and predictor.decider.calibration.intercepts is not None:
        return predictor.decider.calibration
    if not (rows := data.train if is_linear else data.validation):
        return Calibration()
    rows = data.encoded(rows[:: -(-len(rows) // _CALIBRATION_ROWS)])
    return Calibration.fit(predictor.logits_and_scores(rows.inputs, rows.group)[0], rows)


def _described_model(settings: Settings, data: FairDataModule) -> Settings:
    return filled(settings["model"], inputs=data.width, categories=data.categories)


def fairness_in_effect(settings: Settings, learner: FairModule) -> dict[str, Any]:
    """The `fairness.*` settings that the learner takes, with its defaults filled in."""
    rule = learner.learner if isinstance(learner, Ensemble) else learner
    given = {key: settings["learner"].get(key) for key in settings["fairness"]}
    own = {key: getattr(rule, key, None) for key in given if key in settings["learner"]}
    return given | {key: value for key, value in own.items() if isinstance(value, int | float)}


def _learner(spec: Settings, data: FairDataModule) -> partial:
    """Makes the learner. A setting that is null leaves its constructor's default in place."""
    records = data.dataset.records
    facts = {
        "max_corrupted": data.assumed_corrupted,
        "sources": len(data.pool.schema.sources),
        "is_blind": not (records.are_images or records.schema.group_is_input),
        "group_is_input": records.schema.group_is_input,
    }
    make = build({**spec, "_partial_": True}, **facts)
    parameters = inspect.signature(make.func).parameters
    for name in [name for name, value in make.keywords.items() if value is None]:
        if name not in parameters or parameters[name].default is not inspect.Parameter.empty:
            del make.keywords[name]
    return make


def _replays(settings: Settings) -> bool:
    """Whether a GPU may replay the training steps as CUDA graphs, which skips their Python."""
    if settings["cuda_graphs"] != "auto":
        return settings["cuda_graphs"]
    keys = "model", "learner", "augment", "optimizer", "trainer", "callbacks"
    return all(
        name.startswith(_REPLAYABLE) and trait({"_target_": name}, "replays", True)
        for name in targets_in([settings.get(key) for key in keys])
    )
