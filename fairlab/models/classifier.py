"""The model that every learner trains, and all that is needed to predict."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from fairlab.errors import InputError
from fairlab.fitting.cross_fitting import Scorer
from fairlab.fitting.decider import Decider
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.sparse_rows import on_host
from fairlab.models.narrowed import Narrowed, check_width
from fairlab.store import stored_objects

_CHUNK = 2**20  # input values in one forward pass


class Ruled(nn.Module):
    """A module whose logits go through a fitted rule, if it has one."""

    scorer: Scorer | None = None  # trees, which take the place of a classifier's head
    decider: Decider | None = None

    @property
    def needs_group(self) -> bool:
        return self.decider is not None and self.decider.needs_group

    def ruled(self, logits: Tensor, features: Tensor, group: Tensor | None) -> Tensor:
        """The scores to which the rule shifts the logits of some features."""
        if self.decider is None:
            return logits
        if group is None and self.needs_group:
            raise InputError("This model has a threshold for each group. Pass the group too.")
        given: tuple = by_class(logits), features, group
        with torch.autocast(logits.device.type, enabled=False):
            if not (self.decider.takes_tensors or torch.compiler.is_exporting()):
                given = tuple(None if part is None else on_host(part) for part in given)
            elif isinstance(features, Tensor):
                given = given[0], features.float(), group
            scores = torch.as_tensor(self.decider.scores(*given)).to(logits)
        return as_outputs(scores)

    def get_extra_state(self) -> Tensor:
        return packed(self.scorer, self.decider)

    def set_extra_state(self, state: Any) -> None:
        self.scorer, self.decider = stored_objects.loads(state.cpu().numpy().tobytes())


class Classifier(Ruled):
    """A backbone and a linear head. With `narrow`, the backbone is `Narrowed` to that width.

    Its logits and scores are (n, classes). Two classes have only the second's, as (n,).
    """

    counts: Tensor  # (groups, classes): the training rows by group and label, while it is trained

    def __init__(
        self,
        backbone: nn.Module,
        groups: int,
        width: int | None = None,
        narrow: int | None = None,
        classes: int = 2,
    ) -> None:
        super().__init__()
        width = getattr(backbone, "width", None) if width is None else width
        if not isinstance(width, int):
            raise InputError("Pass width=, the number of features that the backbone returns.")
        self.width, self.narrow = width, narrow
        if narrow is not None:
            backbone = Narrowed(backbone, width, narrow)
            width = backbone.width
        self.backbone = backbone
        self.head = nn.Linear(width, 1 if classes == 2 else classes)
        self.register_buffer(
            "counts", torch.zeros(groups, classes, dtype=torch.long), persistent=False
        )

    def forward(self, inputs: Tensor, group: Tensor | None = None) -> Tensor:
        """The scores of a batch. The highest is decided, or the second class if above 0."""
        return self.scores(self.backbone(inputs), group)

    def logits(self, features: Tensor) -> Tensor:
        """The logits of features (n, width), before the rule."""
        check_width(features, self.head)
        if self.scorer is not None:
            logits = as_outputs(self.scorer.logits(on_host(features)))
            return torch.from_numpy(logits).to(self.counts.device, torch.float32)
        if self.head.weight.dtype != torch.float32:  # in a Trainer of another true precision
            features = features.to(self.head.weight.dtype)
        return self.head(features).squeeze(1).float()

    def scores(self, features: Tensor, group: Tensor | None) -> Tensor:
        """The logits of features (n, width), as the rule for a gap has shifted them."""
        return self.ruled(self.logits(features), features, group)

    def adopt(self, model: FairModel) -> None:
        """Become a model that was fitted to all rows at once."""
        (self.scorer,), self.decider = model.scorers, model.decider
        if isinstance(self.scorer, Logistic) and self.scorer.encoder is None:
            self.set_head(torch.from_numpy(self.scorer.path[-1]))
            self.scorer = None

    def without_torch(self) -> FairModel:
        """The inverse of `adopt`."""
        weights = by_class(torch.column_stack([self.head.weight, self.head.bias]).T.squeeze(1))
        return FairModel([self.scorer or Logistic(on_host(weights)[None])], self.decider)

    @torch.no_grad()
    def set_head(self, weights: Tensor) -> None:
        """From each class's weights and then its bias, (width + 1, classes)."""
        weights = as_outputs(weights).reshape(len(weights), -1)
        self.head.weight.copy_(weights[:-1].T)
        self.head.bias.copy_(weights[-1])

    @torch.no_grad()
    def embed(self, inputs: Tensor) -> Tensor:
        """The frozen features (n, width) of any number of stored rows, on the model's device."""
        device = self.counts.device
        if isinstance(self.backbone, nn.Identity):  # which leaves `SparseRows` sparse
            return inputs.to(device)
        chunks = inputs.split(max(_CHUNK // max(inputs.shape[1:].numel(), 1), 1))
        with evaluating(self):
            return torch.cat([self.backbone(as_input(c.to(device))).float() for c in chunks])


class Committee(Ruled):
    """Classifiers that decide by their median score. Its rule reads the first one's features."""

    def __init__(self, members: Iterable[Classifier]) -> None:
        super().__init__()
        self.members = list(members)
        self.classifiers = nn.ModuleList(self.members)

    def forward(self, inputs: Tensor, group: Tensor | None = None) -> Tensor:
        """The scores of a batch."""
        return self._both(lambda member: member.backbone(inputs), group)[1]

    @torch.no_grad()
    def logits_and_scores(self, inputs: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        """Both, of any number of stored rows, in evaluation mode."""
        return self._both(
            lambda member: member.embed(inputs), group.to(self.members[0].counts.device)
        )

    def _both(self, features_by: Callable, group: Tensor | None) -> tuple[Tensor, Tensor]:
        logits, scores = [], []
        for member in reversed(self.members):
            logits.append(member.logits(features := features_by(member)))
            scores.append(member.ruled(logits[-1], features, group))
        return median(logits), self.ruled(median(scores), features, group)

    def adopt(self, model: FairModel) -> None:
        self.decider, deciders = model.decider, model.own_deciders or [None] * len(self.members)
        for member, scorer, decider in zip(self.members, model.scorers, deciders, strict=True):
            member.adopt(FairModel([scorer], decider))

    def without_torch(self) -> FairModel:
        scorers = [member.without_torch().scorers[0] for member in self.members]
        return FairModel(scorers, self.decider, [member.decider for member in self.members])


def packed(scorer: Any, decider: Any) -> Tensor:
    """The bytes of their JSON, since callers expect tensors in a module's state."""
    return torch.frombuffer(bytearray(stored_objects.dumps([scorer, decider])), dtype=torch.uint8)


def by_class(outputs: Tensor) -> Tensor:
    """A classifier's logits or scores, with a column for each class."""
    return torch.stack([torch.zeros_like(outputs), outputs], 1) if outputs.ndim == 1 else outputs


def as_outputs(columns: Any) -> Any:
    """The inverse of `by_class`, for an array or a tensor."""
    return columns[:, 1] - columns[:, 0] if columns.shape[1] == 2 else columns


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
