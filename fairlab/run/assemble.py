"""Builds the stages of the pipeline from their `_target_`s."""

import pkgutil
from functools import partial
from typing import Any

import torch

from fairlab.cells import flatten
from fairlab.data.records import Dataset
from fairlab.datamodule.module import FairDataModule, Split
from fairlab.errors import InputError
from fairlab.learners.base import Learner, Training
from fairlab.models.checkpoint import TrainedModel
from fairlab.models.classifier import Committee
from fairlab.models.tables import Linear
from fairlab.replay import Replay
from fairlab.run.checks import Settings
from fairlab.seeds import stream

_NEED_THE_HOST = {"fairlab.learners.dro.DRO", "fairlab.surgery.borrowed.TorchJD"}


def build(spec: Any, **facts: Any) -> Any:
    """What `spec` describes, with each `???` in it replaced by the fact of the key's name.

    This is Hydra's `instantiate` on plain dicts. That one would take half of a small run's time
    to wrap them in OmegaConf nodes again.
    """
    if isinstance(spec, list):
        return [build(item, **facts) for item in spec]
    if not isinstance(spec, dict):
        return spec
    arguments = {key: build(value) for key, value in filled(spec, **facts).items()}
    if "_target_" not in arguments:
        return arguments
    name, deferred = arguments.pop("_target_"), arguments.pop("_partial_", False)
    target = partial(_imported(name), *arguments.pop("_args_", ()), **arguments)
    return target if deferred else target()


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Can't import {name}: {error}. Check the name, or install it.") from error


def filled(spec: Any, **facts: Any) -> Any:
    if not isinstance(spec, dict):
        return spec
    if unknown := [key for key, value in spec.items() if value == "???" and key not in facts]:
        raise InputError(f"The setting {unknown[0]!r} of {spec.get('_target_')} needs a value.")
    return {k: facts[k] if v == "???" else filled(v, **facts) for k, v in spec.items()}


def prepare_data(settings: Settings, dataset: Dataset, device: str) -> FairDataModule:
    """Split, cut into sources, attack and defend."""
    # A person column that users name outranks a protocol's split by row.
    by_person = settings["split"]["by_person"] or not dataset.known_clean
    augment = build(settings["augment"])
    data = FairDataModule(
        dataset,
        split=Split(**settings["split"] | {"by_person": by_person}),
        sources=settings["sources"]["count"],
        batch_size=None if is_full_batch(settings) else settings["batch_size"],
        augment=Replay(augment) if augment and _replays(settings) else augment,
        seed=settings["seed"],
    )
    facts = {"device": device, "max_corrupted": _max_corrupted(settings, dataset)}
    # Nobody controls a source of a user's own data, unless an attack is injected.
    simulated = dataset.known_clean or settings["run"]["adversary"] != "identity"
    data.attack(build(settings["adversary"], **facts), settings["sources"]["corrupted"] * simulated)
    data.defend(build(settings["defense"], controlled=data.controlled, **facts))
    return data


def prepare_model(settings: Settings, data: FairDataModule) -> tuple[TrainedModel, Learner]:
    """The untrained model, and the learner that will train it in place."""
    _seed_torch(settings["seed"], "initialisation")
    schema, encoder = data.train.schema, data.encoder
    backbone = filled(settings["model"], inputs=encoder and encoder.width)
    make_backbone = build({**backbone, "_partial_": True})
    committee = Committee((make_backbone() for _ in data.members), len(schema.groups))

    training = Training(build(settings["optimizer"]), settings["one_cycle"], _replays(settings))
    make_learner = build(settings["learner"], max_corrupted=_max_corrupted(settings, data.dataset))
    learner = make_learner(model=committee, data=data, training=training)
    _seed_torch(settings["seed"], "training")
    if "pretrained" in backbone:  # the saved model holds those weights, and needs no download
        backbone |= {"pretrained": False}
    return TrainedModel(schema, encoder, backbone, committee), learner


def is_full_batch(settings: Settings) -> bool:
    backbone = _imported(settings["model"]["_target_"])
    return isinstance(backbone, type) and issubclass(backbone, Linear)


def _replays(settings: Settings) -> bool:
    """Whether a step's Python may be skipped. Only fairlab's own is known to allow that."""
    parts = flatten({key: settings[key] for key in ("model", "learner", "augment")})
    targets = {name for key, name in parts.items() if key.endswith("_target_")}
    if targets & _NEED_THE_HOST or not settings["cuda_graphs"]:
        return False
    own = all(name.startswith("fairlab.") and "timm" not in name for name in targets)
    return settings["cuda_graphs"] is True or (own and not settings["trainer"].get("callbacks"))


def _max_corrupted(settings: Settings, dataset: Dataset) -> int | None:
    """The user's bound, or else the true count where the data is known to have been clean."""
    sources = settings["sources"]
    if sources["max_corrupted"] is None and dataset.known_clean:
        return sources["corrupted"]
    return sources["max_corrupted"]


def _seed_torch(seed: int, purpose: str) -> None:
    torch.manual_seed(stream(seed, purpose).integers(2**62))
