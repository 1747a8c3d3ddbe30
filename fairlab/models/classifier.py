"""The model that every learner trains, and all that is needed to predict."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from fairlab.models.tables import Linear

_CHUNK = 2**20  # input values in one forward pass


class Classifier(nn.Module):
    """A backbone, a linear head, and a decision threshold for each group (0 unless fitted)."""

    thresholds: Tensor

    def __init__(self, backbone: nn.Module, groups: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.width, 1)  # type: ignore[arg-type]
        self.register_buffer("thresholds", torch.zeros(groups))

    def logits(self, features: Tensor) -> Tensor:
        """(n, width) -> (n,), before the thresholds."""
        return self.head(features)[:, 0].float()

    def scores(self, features: Tensor, group: Tensor) -> Tensor:
        """(n, width) and (n,) -> (n,). A score above 0 is a positive decision."""
        return self.logits(features) - self.thresholds[group]

    @torch.no_grad()
    def embed(self, inputs: Tensor) -> Tensor:
        """The frozen features (n, width) of any number of stored rows, on the model's device."""
        device = self.thresholds.device
        chunks = inputs.split(max(_CHUNK // max(inputs.shape[1:].numel(), 1), 1))
        with evaluating(self):
            return torch.cat([self.backbone(as_input(c.to(device))).float() for c in chunks])


class Committee(nn.Module):
    """One classifier for each set of sources that the defense returned: usually just one."""

    def __init__(self, backbones: Iterable[nn.Module], groups: int) -> None:
        super().__init__()
        self.members = [Classifier(backbone, groups) for backbone in backbones]
        self.classifiers = nn.ModuleList(self.members)
        self.is_linear = isinstance(self.members[0].backbone, Linear)

    @property
    def has_representation(self) -> bool:
        """Whether there is one learnt representation, which can be probed or de-biased."""
        return len(self.members) == 1 and not self.is_linear

    @torch.no_grad()
    def forward(self, inputs: Tensor, group: Tensor) -> Tensor:
        """The median of the members' scores (n,) for stored rows."""
        scores = [m.scores(m.embed(inputs), group.to(m.thresholds.device)) for m in self.members]
        ordered = torch.stack(scores).sort(dim=0).values
        return (ordered[(len(scores) - 1) // 2] + ordered[len(scores) // 2]) / 2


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
