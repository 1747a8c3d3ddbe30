"""Builds the stages of the pipeline from their `_target_`s."""

import torch

from fairlab.data.records import Dataset
from fairlab.datamodule.module import FairDataModule
from fairlab.learners.base import Learner, Training
from fairlab.models.checkpoint import TrainedModel
from fairlab.models.classifier import Committee
from fairlab.models.tables import Linear
from fairlab.run.checks import Settings
from fairlab.seeds import stream
from fairlab.targets import build, filled, imported, targets_in

_SPLIT = "fairlab.datamodule.module.Split"


def prepare_data(settings: Settings, dataset: Dataset, device: str) -> FairDataModule:
    """Split, cut into sources, attack and defend."""
    # A person column that users name outranks a protocol's split by row.
    by_person = settings["split"]["by_person"] or not dataset.known_clean
    data = FairDataModule(
        dataset,
        split=build({"_target_": _SPLIT, **settings["split"], "by_person": by_person}),
        sources=settings["sources"]["count"],
        batch_size=None if is_full_batch(settings) else settings["batch_size"],
        augment=build(settings["augment"]),
        cuda_graphs=_replays(settings),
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
    backbone = imported(settings["model"]["_target_"])
    return isinstance(backbone, type) and issubclass(backbone, Linear)


def _replays(settings: Settings) -> bool:
    """Whether a GPU may skip a step's Python. Only fairlab's own is known to allow that."""
    if settings["cuda_graphs"] != "auto":
        return settings["cuda_graphs"]
    parts = [settings[key] for key in ("model", "learner", "augment", "optimizer", "trainer")]
    return all(
        name.startswith(("fairlab.", "torch.optim.")) and name != "fairlab.models.timm.Timm"
        for name in targets_in(parts)
    )


def _max_corrupted(settings: Settings, dataset: Dataset) -> int | None:
    """The user's bound, or else the true count where the data is known to have been clean."""
    sources = settings["sources"]
    if sources["max_corrupted"] is None and dataset.known_clean:
        return sources["corrupted"]
    return sources["max_corrupted"]


def _seed_torch(seed: int, purpose: str) -> None:
    torch.manual_seed(stream(seed, purpose).integers(2**62))
