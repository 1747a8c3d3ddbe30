"""The model that every learner trains, and all that is needed to predict."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairlab.errors import InputError
from fairlab.fitting.bagging import Bag
from fairlab.fitting.fair_model import Decider
from fairlab.fitting.sparse_rows import on_host

_CHUNK = 2**20  # input values in one forward pass


class Classifier(nn.Module):
    """A backbone, a linear head, and a decision threshold for each group (0 unless fitted).

    Trees take the place of the head, and a rule that is more than thresholds takes theirs.
    """

    thresholds: Tensor
    counts: Tensor  # (groups, 2): the training rows by group and label, while it is trained

    def __init__(self, backbone: nn.Module, groups: int, width: int | None = None) -> None:
        super().__init__()
        width = getattr(backbone, "width", None) if width is None else width
        if not isinstance(width, int):
            raise InputError("Pass width=, the number of features that the backbone returns.")
        self.backbone = backbone
        self.head = nn.Linear(width, 1)
        self.register_buffer("thresholds", torch.zeros(groups))
        self.register_buffer("counts", torch.zeros(groups, 2, dtype=torch.long), persistent=False)
        self.bag: Bag | None = None
        self.decider: Decider | None = None

    def forward(self, inputs: Tensor, group: Tensor | None = None) -> Tensor:
        """The scores (n,) of a batch. A score above 0 is a positive decision."""
        return self.scores(self.backbone(inputs), group)

    def logits(self, features: Tensor) -> Tensor:
        """(n, width) -> (n,), before the thresholds."""
        if features.shape[1:] != (self.head.in_features,):
            raise InputError(
                f"The backbone returns features of shape {tuple(features.shape)}, and the head "
                f"takes (rows, {self.head.in_features}). Flatten them, or correct width=."
            )
        if self.bag is not None:
            return self._tensor(self.bag.logits(on_host(features)))
        if self.head.weight.dtype != torch.float32:  # in a Trainer of another true precision
            features = features.to(self.head.weight.dtype)
        return self.head(features)[:, 0].float()

    def scores(self, features: Tensor, group: Tensor | None) -> Tensor:
        """(n, width) and (n,) -> (n,): the logits as the rule for a gap has shifted them."""
        return self.ruled(self.logits(features), features, group)

    def ruled(self, logits: Tensor, features: Tensor, group: Tensor | None) -> Tensor:
        """The `scores` of features whose logits are known already."""
        if group is None and self.needs_group:
            raise InputError("This model has a threshold for each group. Pass the group too.")
        if self.decider is None:
            return logits - self.thresholds[0 if group is None else group]
        told = np.zeros(len(logits), dtype=int) if group is None else on_host(group)
        return self._tensor(self.decider.scores(on_host(logits), on_host(features), told))

    def adopt(self, decider: Decider, bag: Bag | None = None) -> None:
        """Decide by a fitted rule from now on, and score by `bag` if one is given."""
        rule, self.bag = decider.rule, bag
        self.decider = decider if rule.prices.any() else None
        self.thresholds.copy_(self._tensor(rule.thresholds - np.log(rule.cost)))

    def get_extra_state(self) -> Tensor:
        """The trees and the rule as the bytes of JSON, which load without running code."""
        parts = {"bag": self.bag, "decider": self.decider}
        fields = {name: part.to_dict() for name, part in parts.items() if part is not None}
        return torch.frombuffer(bytearray(json.dumps(fields), "ascii"), dtype=torch.uint8)

    def set_extra_state(self, state: Any) -> None:
        fields = json.loads(state.cpu().numpy().tobytes())
        self.bag = Bag.from_dict(fields["bag"]) if "bag" in fields else None
        self.decider = Decider.from_dict(fields["decider"]) if "decider" in fields else None

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.thresholds.device)

    @torch.no_grad()
    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.head.weight[0], self.head.bias[0] = weight, bias

    @property
    def needs_group(self) -> bool:
        return self.decider.needs_group if self.decider else len(self.thresholds.unique()) > 1

    @torch.no_grad()
    def embed(self, inputs: Tensor) -> Tensor:
        """The frozen features (n, width) of any number of stored rows, on the model's device."""
        device = self.thresholds.device
        if isinstance(self.backbone, nn.Identity):  # which leaves `SparseRows` sparse
            return inputs.to(device)
        chunks = inputs.split(max(_CHUNK // max(inputs.shape[1:].numel(), 1), 1))
        with evaluating(self):
            return torch.cat([self.backbone(as_input(c.to(device))).float() for c in chunks])


class Committee(nn.Module):
    """Classifiers that decide by the median of their scores. Usually there is just one."""

    def __init__(self, members: Iterable[Classifier]) -> None:
        super().__init__()
        self.members = list(members)
        self.classifiers = nn.ModuleList(self.members)

    def forward(self, inputs: Tensor, group: Tensor | None = None) -> Tensor:
        """The scores (n,) of a batch."""
        return median([member(inputs, group) for member in self.members])

    @torch.no_grad()
    def score_all(self, inputs: Tensor, group: Tensor) -> Tensor:
        """The scores (n,) of any number of stored rows, in evaluation mode."""
        return self.logits_and_scores(inputs, group)[1]

    @torch.no_grad()
    def logits_and_scores(self, inputs: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        """Both of any number of stored rows, for the price of one."""
        group, logits, scores = group.to(self.members[0].thresholds.device), [], []
        for member in self.members:
            logits.append(member.logits(features := member.embed(inputs)))
            scores.append(member.ruled(logits[-1], features, group))
        return median(logits), median(scores)

    @torch.no_grad()
    def logits_of_all(self, inputs: Tensor) -> Tensor:
        """The logits (n,) of any number of stored rows, which no rule has shifted."""
        return median([member.logits(member.embed(inputs)) for member in self.members])


def median(scores: Sequence[Tensor]) -> Tensor:
    """Element by element. Of an even number, it is the mean of the middle two."""
    if len(scores) == 1:
        return scores[0]
    middles = []
    for block in torch.stack(list(scores)).flatten(1).split(_CHUNK // len(scores) + 1, dim=1):
        lower_half = block.T.contiguous().topk(len(scores) // 2 + 1, largest=False, sorted=False)
        middles.append(lower_half.values.topk(2 - len(scores) % 2).values.mean(1))
    return torch.cat(middles).view_as(scores[0])


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which each part has its own mode again: a frozen one stays frozen."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def as_input(stored: Tensor) -> Tensor:
    """uint8 images (n, h, w, 3) become channels-last floats (n, 3, h, w) in [0, 1]."""
    return stored.permute(0, 3, 1, 2) / 255 if stored.dtype == torch.uint8 else stored
