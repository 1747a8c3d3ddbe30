"""One classifier for each loader, which together decide by the median of their scores."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.learners.base import Learner
from fairlab.learners.fair_module import replayed
from fairlab.learners.passes import batch_weight, training_loaders
from fairlab.learners.solving import Fit
from fairlab.models.classifier import Classifier, Committee
from fairlab.surgery.stepper import named


class Ensemble(Learner):
    """Trains the `learner`'s classifier, and one on each further backbone, by that learner's rule.

    The other options, such as the optimizer, are those of `Learner`.
    """

    def __init__(self, learner: Learner, backbones: Iterable[nn.Module], **options: Any) -> None:
        if learner.shapes_features or learner.compares_sources:
            raise InputError(f"{type(learner).__name__} needs all sources in one model.")
        width, groups = learner.head.in_features, learner.groups
        others = [Classifier(backbone, groups, width) for backbone in backbones]
        options["groups"] = groups
        super().__init__(Committee([learner.model, *others]), **options)
        learner.group_head = None
        self.learner, self.is_solved = learner, learner.is_solved
        self.cuda_graphs &= learner.replays

    @replayed
    def descend(self, batches: list[Batch]) -> None:
        losses, terms = [], []
        loaders = training_loaders(self.trainer, len(self.members))
        for member, batch, loader in zip(self.members, batches, loaders, strict=True):
            own = named(self.learner.losses(member, batch))
            losses.append({name: loss * batch_weight(batch, loader) for name, loss in own.items()})
            terms.append(own if self.learner.own_losses else self.learner.terms)
        means = {name: value / len(terms) for name, value in _sums(terms).items()}
        self.surgery.step(self, _sums(losses), report=means)

    def solve(self, member: Classifier, rows: Batch) -> Fit:
        return self.learner.solve(member, rows)

    def finish(self, member: Classifier, rows: Batch) -> None:
        self.learner.finish(member, rows)

    @property
    def finishes(self) -> bool:
        return self.learner.finishes

    def _as_batch(self, batch: Any) -> Any:
        if isinstance(batch, list) and isinstance(batch[0], Batch | list | tuple):
            return [Batch.of(part, self.groups) for part in batch]
        return super()._as_batch(batch)


def _sums(parts: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.stack([part[name] for part in parts]).sum() for name in parts[0]}
