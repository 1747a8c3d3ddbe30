"""The base class of the learners, which change its objective, its losses or its last adjustment."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import Logger
from torch import Tensor

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.datamodule.module import FairDataModule
from fairlab.errors import InputError
from fairlab.fitting.cross_fitting import fit
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.linear import fit_linear
from fairlab.fitting.logistic import Logistic
from fairlab.learners import solver_curves
from fairlab.learners.dataloaders import (
    features_of,
    has_batch_hooks,
    training_loaders,
    validation_loader,
)
from fairlab.learners.fair_module import FairModule, replayed
from fairlab.models.classifier import Classifier
from fairlab.speed.threads import one_blas_thread
from fairlab.surgery.stepper import Losses


class Learner(FairModule):
    """Minimises `objective`, which is the cross-entropy of the label unless a subclass changes it.

    A network takes one gradient step for each batch. Meanwhile a group head learns to read the
    group from its features, without changing them. A linear model is solved for all rows at once.

    A subclass that overrides `losses` takes gradient steps on any model. The gradients of those
    losses are added, unless another `weighting` is given.
    """

    own_losses = False
    terms: dict[str, Tensor]  # the parts of the last call of `losses`, for the curves

    def __init_subclass__(cls) -> None:
        """A class that defines `losses` or `training_step` has `own_losses`, unless it says not."""
        deciding = {"own_losses", "losses", "training_step"}
        nearest = next(vars(base) for base in cls.__mro__ if deciding & vars(base).keys())
        cls.own_losses = nearest.get("own_losses", True)

    def training_step(self, batch: Any) -> Tensor | None:
        if not self.is_solved:
            return self.descend(batch)
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, FairDataModule) and not has_batch_hooks(self):
            self.solve(data, self.trainer.loggers)
        else:
            self._solve(*self._rows_of_loaders(), self.trainer.loggers)
        # Checkpoint callbacks wait for the optimizer to step. Its learning rate is 0.
        self.manual_backward(torch.stack([p.sum() for p in self.parameters()]).sum())
        optimizer: Any = self.optimizers()
        optimizer.step()
        optimizer.zero_grad()
        self.trainer.should_stop = True
        return None

    @replayed
    def descend(self, batch: Batch) -> None:
        """Take one gradient step."""
        losses = self.losses(self.model, batch)
        self.surgery.step(self, losses, report=None if self.own_losses else self.terms)

    def losses(self, member: Classifier, batch: Batch) -> Losses:
        """A classifier's losses on a batch: a list, or a dictionary that names their curves."""
        features = member.backbone(batch.inputs)
        objective = self.objective(member.logits(features), batch)
        loss, self.terms = objective.total(), objective.terms()
        if self.group_head is not None:
            self.terms["group"] = self.group_head.loss(features.detach(), batch.group)
            loss = loss + self.terms["group"]
        return [loss]

    def solve(self, data: FairDataModule, loggers: Iterable[Logger] = ()) -> None:
        """Fit a linear model or trees, which needs no Trainer."""
        watched = data.encoded(data.validation or data.test)
        self._solve(data.encoded(data.train), data.member_rows, watched, loggers)

    def fit_rows(self, rows: Records, members: Sequence[np.ndarray]) -> FairModel:
        """The model of all training rows. An ensemble has a member for each set in `members`."""
        if getattr(self.backbone, "is_trees", False):
            raise InputError(f"{type(self).__name__} has a loss that trees can't follow.")
        return FairModel([fit(self.minimum, rows)])

    def minimum(self, rows: Records, *_: Any) -> Logistic:
        """The linear model that minimises `objective`."""
        batch = Batch.of_records(rows).to(self.device)
        return fit_linear(batch.inputs, lambda logits: self.objective(logits, batch), self.classes)

    def _solve(
        self,
        train: Records,
        members: Sequence[np.ndarray],
        validation: Records | None,
        loggers: Iterable[Logger],
    ) -> None:
        with torch.autocast(self.device.type, enabled=False):
            self.model.adopt(model := self.fit_rows(train, members))
            for member, rows in zip(self.members, members, strict=True) if self.finishes else ():
                self.finish(member, Batch.of_records(train[rows]).to(self.device))
            clock = "round" if getattr(self.backbone, "is_trees", False) else "iteration"
            with one_blas_thread():
                for step, point in solver_curves.points(self, model, train, validation):
                    self.monitor.record(clock, step, point, loggers)

    def _rows_of_loaders(self) -> tuple[Records, list[np.ndarray], Records | None]:
        """Anyone's training rows, those of each member, and the validation rows."""
        categories = getattr(self.backbone, "categories", None)
        read = partial(features_of, self, self.members[0])
        parts = [read(loader) for loader in training_loaders(self.trainer, len(self.members))]
        train = Batch.concatenate(parts).records(self.groups, self.classes, categories)
        members = np.split(np.arange(len(train)), np.cumsum([len(p.label) for p in parts[:-1]]))
        if (loader := validation_loader(self.trainer)) is None:
            return train, members, None
        return train, members, read(loader).records(self.groups, self.classes, categories)

    def configure_optimizers(self) -> Any:
        if self.is_solved:
            return torch.optim.SGD(self.parameters(), lr=0)
        return super().configure_optimizers()
