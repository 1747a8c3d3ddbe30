"""Reads the models and checkpoints of fairlab 0.1 and 0.2. No other code knows their formats."""

import io
import json
import pickle
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit, log_expit, logit, softmax
from torch import Tensor, nn

from fairlab.data.encoding import Encoder
from fairlab.data.records import Schema
from fairlab.errors import InputError
from fairlab.fitting.boosting import Trees
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.decider import Decider
from fairlab.fitting.rule import Rule
from fairlab.models.classifier import Classifier, packed
from fairlab.models.group_head import GroupHead
from fairlab.models.network import Network
from fairlab.models.trained import TrainedModel
from fairlab.store.stored_objects import storable

_UNREADABLE = pickle.UnpicklingError, RuntimeError, LookupError, TypeError, AttributeError


def read_model(file: io.BytesIO, path: Path, trust: Collection[str]) -> TrainedModel:
    """A `model.pt` of format 1 or 2, which torch wrote."""
    try:
        file.seek(0)
        contents = torch.load(file, map_location="cpu", weights_only=True)
        # Through JSON, since a loaded dict can carry attributes that make it lie about its items.
        backbone = json.loads(json.dumps(contents["backbone"]))
        backbone.pop("by_source", None)
    except _UNREADABLE as error:
        raise InputError(f"{path} is damaged or not fairlab's. Copy or train it again.") from error
    schema = Schema.from_dict(contents["schema"])
    groups, erasure = len(schema.groups), contents.get("has_erasure", False)
    (network := Network(backbone, groups, contents["members"], erasure)).build(trust)
    if contents.get("erased"):
        member = network.committee.members[0]
        member.backbone, member.head = (
            _OneBit(member.backbone, member.head, groups),
            nn.Linear(1, 1),
        )
    network.committee.eval().load_state_dict(_upgraded(contents["state"]))
    encoder = contents["encoder"] and Encoder.from_dict(contents["encoder"])
    line = contents.get("calibration", {"slope": 1.0, "intercept": 0.0})
    calibration = Calibration(line["slope"], np.array([0, line["intercept"]]))
    return TrainedModel(schema, encoder, network, calibration)


def upgrade_checkpoint(checkpoint: dict[str, Any]) -> None:
    state = checkpoint["state_dict"]
    if any(name.endswith("model.thresholds") for name in state):
        checkpoint["state_dict"] = _upgraded(state)
        if checkpoint["before_finish"]:
            checkpoint["before_finish"] = _upgraded(state | checkpoint["before_finish"])


def restore_degendering(module: Any, checkpoint: dict[str, Any]) -> None:
    """Make a `Degendering` what it was then: without a narrow layer, and against its group head."""
    if "degender_loss" not in checkpoint:
        width, groups = module.model.width, module.groups
        module.model = Classifier(module.backbone, groups, width).to(module.device)
        module.group_head = GroupHead(width, groups).to(module.device)
        module.surgery.shared = list(module.backbone.parameters())
        module.loss = "group_head"
        module.hparams.update(loss=module.loss, narrow=None)


def upgrade_settings(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """A stored run's flat settings. Only a learner with a degender loss had a say in that one."""
    if "learner.loss" in now:
        return {"degender_loss": "group_head", "learner.loss": "group_head"} | then
    return {"degender_loss": now["degender_loss"]} | then


def _upgraded(old: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each classifier had `thresholds`, and from 0.2 on its trees and prices as JSON."""
    state = dict(old)
    for name in [name for name in old if name.endswith(".thresholds") and ".backbone." not in name]:
        owner, thresholds = name.removesuffix("thresholds"), state.pop(name).cpu().numpy()
        extra = state.get(owner + "_extra_state")
        parts = {} if extra is None else json.loads(extra.cpu().numpy().tobytes())
        offsets = np.outer(-thresholds, [0, 1])
        decider: Any = Decider(Rule(np.ones(2)), Calibration(1.0, offsets[0]))
        if np.ptp(thresholds):
            decider = Decider(Rule(np.ones(2), offsets), Calibration())
        if "decider" in parts:
            decider = ReleasedDecider(**parts["decider"])
        bag = ReleasedBag(**parts["bag"]) if "bag" in parts else None
        state[owner + "_extra_state"] = packed(bag, decider)
        if owner.endswith("classifiers.0."):
            state[owner.removesuffix("classifiers.0.") + "_extra_state"] = packed(None, None)
    return state


@storable
@dataclass(frozen=True)
class ReleasedBag:
    """The calibrated mean of the folds' models. A `Vote` is the median of its linear members."""

    models: list[Any]
    calibration: dict[str, float]

    def logits(self, inputs: Any) -> np.ndarray:
        inputs = getattr(inputs, "matrix", inputs)  # wide features were not centred
        mean = np.mean([self._logits(*model, inputs) for model in self._models], 0)
        return np.outer(self.calibration["slope"] * mean + self.calibration["intercept"], [0, 1])

    @cached_property
    def _models(self) -> list[tuple[dict[str, Any], Trees]]:
        return [(fields, Trees(fields.get("trees", ""))) for _, fields in self.models]

    @staticmethod
    def _logits(fields: dict[str, Any], trees: Trees, inputs: Any) -> np.ndarray:
        if "weights" not in fields:
            return (
                trees.logits(inputs)[:, 1]
                if trees.text
                else np.full(inputs.shape[0], fields["logit"])
            )
        if fields["encoder"]:
            inputs = Encoder.from_dict(fields["encoder"]).features(inputs)
        weights = np.atleast_2d(fields["weights"]).T
        return np.median(getattr(inputs, "matrix", inputs) @ weights[:-1] + weights[-1], axis=1)


@storable
@dataclass(frozen=True)
class ReleasedDecider:
    """Prices by label and group, with a ripple under equalized odds."""

    rule: dict[str, Any]
    membership: list[list[dict[str, Any]]] | None  # bags, by kind of rate and by group
    summary = group_model = None
    takes_tensors = False

    @property
    def needs_group(self) -> bool:
        return self.membership is None

    def scores(self, logits: np.ndarray, inputs: Any, group: np.ndarray) -> np.ndarray:
        rule, logits = self.rule, (logits[:, 1] - logits[:, 0]).clip(-50, 50)
        prices, yes, no = np.array(rule["prices"]), expit(logits), expit(-logits)
        if self.membership is None:
            by_label, threshold = prices[:, group], np.take(rule["thresholds"], group)
        else:
            bags = self._bags
            guesses = np.array([[bag.logits(inputs)[:, 1] for bag in some] for some in bags])
            guesses = np.hstack([-guesses, guesses]) if guesses.shape[1] == 1 else guesses
            by_label = (softmax(log_expit(guesses), 1) * prices[:, :, None]).sum(1)
            threshold = rule["thresholds"][0]
        ripple = logit(np.abs(2 * (16 * logits % 1) - 1).clip(1e-6, 1 - 1e-6))
        price = no * by_label[0] + yes * by_label[1] + rule["blur"] * ripple
        odds = (rule["cost"] * yes - price.clip(max=0)) / (no + price.clip(min=0))
        return np.outer(np.log(odds) - threshold, [0, 1])

    @cached_property
    def _bags(self) -> list[list[ReleasedBag]]:
        return [[ReleasedBag(**bag) for bag in bags] for bags in self.membership or ()]


class _OneBit(nn.Module):
    """What `erase` left in 0.1: whether the label's probability clears a moving threshold."""

    width = 1
    shares: Tensor  # (groups,) of the training rows
    multipliers: Tensor  # (groups,)

    def __init__(self, network: nn.Module, label_head: nn.Linear, groups: int) -> None:
        super().__init__()
        self.network, self.label_head = network, label_head
        self.group_head = GroupHead(label_head.in_features, groups)
        self.register_buffer("shares", torch.ones(groups) / groups)
        self.register_buffer("multipliers", torch.zeros(groups))

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.network(inputs)
        margin = 2 * self.label_head(features)[:, 0].sigmoid() - 1
        # The group head was trained as if all groups were equally large.
        likelihood = self.group_head(features).softmax(1) + 1e-12
        price = likelihood / (likelihood @ self.shares)[:, None] @ self.multipliers
        return (margin > price)[:, None].to(features.dtype)
