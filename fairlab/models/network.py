"""A trained network as a saved model's predictor, with the description that builds it again."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from fairlab.errors import InputError
from fairlab.fitting.decider import Decider
from fairlab.fitting.sparse_rows import as_tensor, on_host
from fairlab.models.classifier import Classifier, Committee, by_class
from fairlab.models.erased import Erased
from fairlab.store.stored_objects import storable
from fairlab.targets import build, imported, targets_in


@storable
@dataclass
class Network:
    backbone: dict[str, Any]  # its `_target_` and arguments
    groups: int
    members: int
    has_erasure: bool
    narrow: int | None = None
    classes: int = 2

    @classmethod
    def of(cls, backbone: dict[str, Any], committee: Committee) -> Self:
        first, count = committee.members[0], len(committee.members)
        has_erasure = isinstance(first.backbone, Erased)
        network = cls(
            backbone, len(first.counts), count, has_erasure, first.narrow, len(first.counts.T)
        )
        network.committee = committee
        return network

    @property
    def decider(self) -> Decider | None:
        return self.committee.members[0].decider if self.members == 1 else self.committee.decider

    @property
    def needs_group(self) -> bool:
        return any(part.needs_group for part in (self.committee, *self.committee.members))

    @property
    def has_features(self) -> bool:
        return self.members == 1 and not isinstance(self.committee.members[0].backbone, nn.Identity)

    def embedded(self, inputs: Any) -> np.ndarray:
        return on_host(self.committee.members[0].embed(as_tensor(inputs)))

    def logits_and_scores(self, inputs: Any, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both (n, K). The highest score is the decision."""
        both = self.committee.logits_and_scores(as_tensor(inputs), torch.as_tensor(group))
        logits, scores = (on_host(by_class(values).double()) for values in both)
        return logits, scores

    def weights(self) -> bytes:
        state = {name: value.cpu() for name, value in self.committee.state_dict().items()}
        torch.save(state, file := io.BytesIO())
        return file.getvalue()

    def restore(self, weights: bytes, trust: Collection[str]) -> None:
        self.build(trust)
        self.committee.load_state_dict(torch.load(io.BytesIO(weights), weights_only=True))

    def build(self, trust: Collection[str]) -> None:
        """Make the untrained modules. A backbone from outside fairlab must be named in `trust`."""
        targets = dict.fromkeys(targets_in(self.backbone))
        if foreign := [name for name in targets if name not in trust and not _is_own_module(name)]:
            raise InputError(
                f"This model's backbone uses {foreign[0]}, which is not one of fairlab's, and "
                f"building it would run its code. If it is yours, add: --trust "
                + " --trust ".join(foreign)
            )
        backbones = (build(self.backbone) for _ in range(self.members))
        members = [
            Classifier(backbone, self.groups, None, self.narrow, self.classes)
            for backbone in backbones
        ]
        if self.has_erasure:
            members[0].backbone = Erased(members[0].backbone, members[0].head.in_features)
        self.committee: Committee = Committee(members).eval()


def _is_own_module(target: str) -> bool:
    if not re.fullmatch(r"fairlab\.models\.\w+\.[A-Z]\w*", target):
        return False
    kind = imported(target)
    is_module = isinstance(kind, type) and issubclass(kind, nn.Module)
    return is_module and kind.__module__.startswith("fairlab.models.")
