"""The base class of the learners, which change its objective, its losses or its last adjustment."""

from typing import Any

import torch
from torch import Tensor, nn

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.linear import fit_linear
from fairlab.learners.fair_module import FairModule, replayed
from fairlab.learners.passes import rows_of_epoch, training_loaders
from fairlab.learners.solving import Fit, Solving
from fairlab.models.classifier import Classifier
from fairlab.surgery import GradientSurgery
from fairlab.surgery.stepper import Losses
from fairlab.surgery.weightings import Weighting, measuring_interval, total


class Learner(FairModule):
    """Minimises `objective`, which is the cross-entropy of the label unless a subclass changes it.

    A network takes one gradient step for each batch. Meanwhile a group head learns to read the
    group from its features, without changing them. A linear model is solved for all rows at once.

    A subclass that overrides `losses` takes gradient steps on any model. The gradients of those
    losses are added, unless another `weighting` is given.
    """

    own_losses = False

    def __init_subclass__(cls) -> None:
        """A class that defines `losses` or `training_step` has `own_losses`, unless it says not."""
        deciding = {"own_losses", "losses", "training_step"}
        nearest = next(vars(base) for base in cls.__mro__ if deciding & vars(base).keys())
        cls.own_losses = nearest.get("own_losses", True)

    def __init__(
        self,
        backbone: nn.Module,
        width: int | None = None,
        *,
        weighting: Weighting = total,
        **options: Any,
    ) -> None:
        super().__init__(backbone, width, **options)
        self.automatic_optimization = False
        self.is_solved = getattr(self.backbone, "is_solved", False) and not self.own_losses
        # A linear model's backbone has no parameters, so its losses share those of its head.
        shared = [p for m in self.members for p in [*m.backbone.parameters()] or m.parameters()]
        every = measuring_interval(weighting)
        self.surgery = GradientSurgery(shared, weighting, seed=self.seed, measure_every=every)
        self.terms: dict[str, Tensor] = {}  # the parts of the last call of `losses`, for the curves
        self._gathered: list[list[Batch]] = []

    def training_step(self, batch: Any) -> Tensor | None:
        if not self.is_solved:
            return self.descend(batch)
        self.gather(batch if isinstance(batch, list) else [batch])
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

    def gather(self, batches: list[Batch]) -> None:
        """Collect a batch for each member. After the last, solve and end the training."""
        self._gathered.append(batches)
        if not self.trainer.is_last_batch:
            return
        by_member, self._gathered = zip(*self._gathered, strict=True), []
        loaders = training_loaders(self.trainer, len(self.members))
        fits = []
        for member, served, loader in zip(self.members, by_member, loaders, strict=True):
            rows = rows_of_epoch(self, member, loader, served)
            with torch.autocast(self.device.type, enabled=False):
                fits.append(self.solve(member, rows))
        self.finisher.conclude(self)
        self.monitor.solving = Solving(fits, self.groups)
        # Checkpoint callbacks wait for the step count to move, and no optimizer has moved it.
        self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()
        self.trainer.should_stop = True

    def solve(self, member: Classifier, rows: Batch) -> Fit:
        """Fit a linear classifier to all of its rows."""
        if getattr(member.backbone, "is_trees", False):
            raise InputError(f"{type(self).__name__} has a loss that trees can't follow.")
        fit = fit_linear(rows.inputs, lambda logits: self.objective(logits, rows))
        member.set_head(fit.weight, fit.bias)
        return fit

    def configure_optimizers(self) -> Any:
        return None if self.is_solved else super().configure_optimizers()
