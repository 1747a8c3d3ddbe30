"""A trained model with its encoding, and `model.pt`, which loads without running code."""

import json
import pickle
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fairlab.data.encoding import Encoder
from fairlab.data.records import Schema
from fairlab.data.withholding import without_pseudonyms
from fairlab.errors import InputError
from fairlab.fitting.calibration import Calibration
from fairlab.fitting.sparse_rows import encoded
from fairlab.models.classifier import Classifier, Committee
from fairlab.models.erased import Erased
from fairlab.models.one_bit import cut_to_one_bit
from fairlab.store.cells import MODEL
from fairlab.store.files import atomic
from fairlab.targets import build, imported, targets_in

FORMAT = 2
_UNREADABLE = pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError, TypeError


@dataclass(frozen=True)
class TrainedModel:
    schema: Schema  # a `shareable_schema`
    encoder: Encoder | None  # None for images
    backbone: dict[str, Any]  # its `_target_` and arguments
    committee: Committee
    calibration: Calibration = field(default_factory=Calibration)  # of the committee's logits

    @property
    def needs_group(self) -> bool:
        """Whether predictions depend on the protected group, as an input or by thresholds."""
        uneven = any(member.needs_group for member in self.committee.members)
        return self.schema.group_is_input or uneven

    def probabilities(self, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """(n,) for inputs as `Records` holds them. Above 0.5 is a positive decision."""
        return self.both_probabilities(inputs, group)[0]

    def both_probabilities(self, inputs: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those, and how likely the label is, which no rule for a gap and no cost has shifted."""
        features = encoded(self.encoder, inputs, group)
        both = self.committee.logits_and_scores(features, torch.as_tensor(group))
        logits, scores = (values.cpu().double() for values in both)
        return scores.sigmoid().numpy(), self.calibration(logits).sigmoid().numpy()

    def features(self, inputs: np.ndarray, group: np.ndarray) -> np.ndarray:
        """(n, width) what the head reads."""
        member, *others = self.committee.members
        if others or isinstance(member.backbone, nn.Identity):
            raise InputError(
                "Only a single network has features of its own. Train one, such as model=mlp."
            )
        return member.embed(encoded(self.encoder, inputs, group)).cpu().numpy()


def save(model: TrainedModel, folder: Path) -> None:
    contents = {
        "format": FORMAT,
        "schema": asdict(model.schema if model.needs_group else without_pseudonyms(model.schema)),
        "encoder": model.encoder and model.encoder.to_dict(),
        "backbone": model.backbone,
        "calibration": asdict(model.calibration),
        "members": len(model.committee.members),
        "has_erasure": isinstance(model.committee.members[0].backbone, Erased),
        "state": {name: value.cpu() for name, value in model.committee.state_dict().items()},
    }
    with atomic(folder / MODEL) as scratch:
        torch.save(contents, scratch)


def load(folder: Path, *, trust: Collection[str] = ()) -> TrainedModel:
    """The model in a run's folder. A backbone from outside fairlab must be named in `trust`."""
    path = Path(folder) / MODEL
    if not path.is_file():
        raise InputError(f"{folder} has no {MODEL}. Give the folder of a finished run.")
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
        version = contents["format"]
        # Through JSON, since a loaded dict can carry attributes that make it lie about its items.
        backbone = json.loads(json.dumps(contents.get("backbone")))
    except _UNREADABLE as error:
        raise InputError(f"{path} is damaged or not fairlab's. Copy or train it again.") from error
    if version > FORMAT:
        raise InputError(f"{path} was written by a later fairlab. Upgrade fairlab to read it.")

    targets = dict.fromkeys(targets_in(backbone))
    if foreign := [name for name in targets if name not in trust and not _is_own_module(name)]:
        raise InputError(
            f"This model's backbone uses {foreign[0]}, which is not one of fairlab's, and building "
            f"it would run its code. If it is yours, add: --trust {' --trust '.join(foreign)}"
        )

    schema = Schema.from_dict(contents["schema"])
    backbones = (build(backbone) for _ in range(contents["members"]))
    committee = Committee(Classifier(part, len(schema.groups)) for part in backbones)
    first = committee.members[0]
    if contents.get("has_erasure"):
        first.backbone = Erased(first.backbone, first.head.in_features)
    if contents.get("erased"):
        cut_to_one_bit(first)
    # The first format had neither trees nor rules.
    blank = {key: value for key, value in committee.state_dict().items() if "_extra_state" in key}
    committee.load_state_dict(blank | contents["state"])
    encoder = contents["encoder"] and Encoder.from_dict(contents["encoder"])
    calibration = Calibration(**contents.get("calibration", {}))
    return TrainedModel(schema, encoder, backbone, committee.eval(), calibration)


def _is_own_module(target: str) -> bool:
    if not re.fullmatch(r"fairlab\.models\.\w+\.[A-Z]\w*", target):
        return False
    kind = imported(target)
    is_module = isinstance(kind, type) and issubclass(kind, nn.Module)
    return is_module and kind.__module__.startswith("fairlab.models.")
