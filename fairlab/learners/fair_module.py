"""What all learners share: the classifier, its evaluation, its optimizer and its checkpoints."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ClassVar, Literal

from lightning import Callback, LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.learners import optimizers
from fairlab.learners.counts import CellCounts
from fairlab.learners.dataloaders import features_of, has_batch_hooks
from fairlab.learners.monitor import Monitor
from fairlab.learners.objective import Objective, mean_cross_entropy
from fairlab.learners.post_training import PostTraining
from fairlab.models.classifier import Classifier, Committee
from fairlab.models.group_head import GroupHead
from fairlab.models.narrowed import Narrowed
from fairlab.models.released import upgrade_checkpoint
from fairlab.surgery import GradientSurgery
from fairlab.surgery.weightings import Weighting, total, unwrapped

# These arguments are not saved as hyperparameters, so that a checkpoint loads without running code.
_OBJECTS = ["backbone", "backbones", "learner", "optimizer", "scheduler", "weighting"]
_MEASURE_EVERY = 8  # steps. A plain sum takes its gradients apart only for the curves.


class FairModule(LightningModule):
    """A backbone with a head for the label and one for the group. A subclass adds the step.

    Args:
        backbone: Any module from a batch of inputs to features (n, width).
        width: The number of features, unless the backbone has the attribute `width`.
        narrow: If given, a linear layer maps those features to so many, which the heads read.
        groups: The number of protected groups.
        classes: The number of classes. More than two get a logit each.
        weighting: Joins the backbone's gradients of several losses. `total` is their plain sum.
        lr: The learning rate, in place of the optimizer's own.
        optimizer: Makes the optimizer from the parameters.
        scheduler: Makes a learning rate scheduler from the optimizer.
        scheduler_interval: How often that steps. `OneCycleLR` steps with every update.
        cuda_graphs: Whether a GPU may replay the steps.
        seed: Decides the method's own random choices.
    """

    # What a learner can do. A run checks these before it starts.
    own_losses: ClassVar[bool] = True  # it takes gradient steps, even on a linear model
    shapes_features: ClassVar[bool] = False  # it needs one network, whose features it changes
    compares_sources: ClassVar[bool] = False  # it needs all sources in one model
    grows_trees: ClassVar[bool] = False  # it can fit boosted trees
    takes_classes: ClassVar[bool] = True  # false if it is defined for two classes only
    replays: ClassVar[bool] = True  # false if a step must run its Python every time

    is_solved: bool  # true if its model is fitted to all rows at once

    def __init__(
        self,
        backbone: nn.Module,
        width: int | None = None,
        *,
        narrow: int | None = None,
        groups: int = 2,
        classes: int = 2,
        weighting: Weighting = total,
        lr: float | None = None,
        optimizer: optimizers.MakeOptimizer = optimizers.ADAM,
        scheduler: optimizers.MakeScheduler | None = None,
        scheduler_interval: Literal["epoch", "step"] = "epoch",
        cuda_graphs: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=_OBJECTS)
        if classes > 2 and not self.takes_classes:
            raise InputError(
                f"{type(self).__name__} is defined for two classes, and there are {classes}. Merge "
                "them, as with dataset.positive, or use learner=regularized."
            )
        self.groups, self.classes, self.seed, self.cuda_graphs = groups, classes, seed, cuda_graphs
        self._recipe = optimizer, scheduler, scheduler_interval

        is_ensemble = isinstance(backbone, Committee)
        self.model: Any = (
            backbone if is_ensemble else Classifier(backbone, groups, width, narrow, classes)
        )
        self.has_features = not is_ensemble and not getattr(backbone, "is_solved", False)
        self.group_head = GroupHead(self.head.in_features, groups) if self.has_features else None
        self.is_solved = getattr(self.backbone, "is_solved", False) and not self.own_losses

        self.automatic_optimization = False
        # A linear model's backbone has no parameters, so its losses share those of its head.
        shared = [p for m in self.members for p in [*m.backbone.parameters()] or m.parameters()]
        every = _MEASURE_EVERY if unwrapped(weighting) is total else 1
        self.surgery = GradientSurgery(shared, weighting, seed=seed, measure_every=every)
        self.monitor, self.counts, self.post_training = Monitor(), CellCounts(), PostTraining()

    @property
    def members(self) -> list[Classifier]:
        """The classifiers in training: one, unless this is an `Ensemble`."""
        return self.model.members if isinstance(self.model, Committee) else [self.model]

    @property
    def backbone(self) -> nn.Module:
        """The module that was passed in, before any narrowing."""
        backbone = self.members[0].backbone
        return backbone.network if isinstance(backbone, Narrowed) else backbone

    @property
    def head(self) -> nn.Linear:
        return self.members[0].head

    def features(self, inputs: Tensor) -> Tensor:
        """What the heads read: (n, narrow), or without `narrow` the backbone's (n, width)."""
        return self.members[0].backbone(inputs)

    def forward(self, inputs: Tensor, group: Tensor | None = None) -> Tensor:
        """Logits (n,), positive above 0, or (n, classes). Only a rule by group needs `group`."""
        return self.model(inputs, group)

    def objective(self, logits: Tensor, batch: Batch) -> Objective:
        """What a classifier minimises, given its logits on a batch."""
        return Objective(mean_cross_entropy(logits, batch))

    def finish(self, member: Classifier, rows: Batch) -> None:
        """Adjust a trained classifier in place, given its features of all its training rows."""

    def finish_all(self, loaders: list[Any]) -> None:
        """`finish` each member on its training loader's rows."""
        for member, loader in zip(self.members, loaders, strict=True):
            self.finish(member, features_of(self, member, loader))

    @property
    def finishes(self) -> bool:
        """Whether `finish` has anything to do."""
        return type(self).finish is not FairModule.finish

    def validation_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        if self.group_head is None or not self.group_head.is_trained:
            scores, guess = self(batch.inputs, batch.group), None
        else:
            features = self.features(batch.inputs)
            scores = self.model.scores(features, batch.group)
            guess = self.group_head(features).argmax(1)
        self.monitor.held_out[dataloader_idx].update(batch, scores, guess)

    def test_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        FairModule.validation_step(self, batch, batch_idx, dataloader_idx)

    def predict_step(self, batch: Batch | Tensor, _: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Logits, for batches of inputs alone or of `(inputs, label, group)`."""
        return self(batch.inputs, batch.group) if isinstance(batch, Batch) else self(batch)

    def _apply_batch_transfer_handler(self, batch: Any, *arguments: Any, **options: Any) -> Any:
        """Anyone's batch becomes a `Batch`. The public hooks around this one are left to users."""
        if self._trainer is None or self.trainer.state.stage is None:  # an example for an export
            return super()._apply_batch_transfer_handler(batch, *arguments, **options)
        if not has_batch_hooks(self):
            # Checking its values is quicker before the transfer, when it needs no wait for a GPU.
            batch = self._as_batch(batch)
        return self._as_batch(super()._apply_batch_transfer_handler(batch, *arguments, **options))

    def _as_training_batch(self, given: Any) -> Batch:
        """What a loader gave, after the hooks that it would pass on its way to `training_step`."""
        given = self._on_before_batch_transfer(self.trainer.precision_plugin.convert_input(given))
        return self._as_batch(self._apply_batch_transfer_handler(given))

    def _as_batch(self, batch: Any) -> Any:
        """A `Batch`, or only the inputs if those are all that a loader gives for predicting."""
        if self.trainer.predicting and not isinstance(batch, list | tuple):
            return batch
        if self.trainer.predicting and len(batch) < 3:
            return batch[0]
        if isinstance(batch, list) and isinstance(batch[0], Batch):
            raise InputError("These batches are an ensemble's. Wrap the learner in `Ensemble`.")
        return Batch.of(batch, self.groups, self.classes)

    def configure_optimizers(self) -> Any:
        return optimizers.configure(self, self.hparams.get("lr"), *self._recipe)

    def configure_callbacks(self) -> list[Callback]:
        trainer: Any = self.trainer
        own = [self.post_training, self.counts, self.monitor]
        # An earlier call may have left its own in this Trainer. Lightning would replace them too,
        # but would tell the user that it overrides callbacks that they had passed.
        kinds = {type(callback) for callback in (*own, self.surgery)}
        trainer.callbacks = [c for c in trainer.callbacks if type(c) not in kinds]
        return own + self.surgery.callbacks(self)

    def on_validation_model_eval(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.post_training.measure_norms(self)
        super().on_validation_model_eval()

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            for config in self.trainer.lr_scheduler_configs:
                if isinstance(config.scheduler, ReduceLROnPlateau):
                    config.scheduler.step(self.trainer.callback_metrics["val/loss"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.post_training.save(self, checkpoint)
        checkpoint["trained_group_head"] = bool(self.group_head and self.group_head.is_trained)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrade_checkpoint(checkpoint)
        if checkpoint["only_resumes"] and not (self._trainer and self.trainer.state.fn == "fit"):
            raise InputError(
                "This checkpoint is of an interrupted run, and its model is not yet fair. "
                "Resume the run first."
            )
        self.post_training.replaced = checkpoint["before_finish"]
        if self.is_solved:  # its optimizer has no state, and older checkpoints hold none
            checkpoint["optimizer_states"] = []
        if self.group_head is not None:
            self.group_head.is_trained = checkpoint["trained_group_head"]


def replayed(step: Callable[[Any, Any], None]) -> Callable[[Any, Any], Tensor | None]:
    """Lets a GPU replay a method that ends in `self.surgery.step`, if `cuda_graphs` is on.

    The method then returns its first loss, which callbacks such as the learning rate finder read.
    """

    @wraps(step)
    def maybe_replayed(self: FairModule, batch: Any) -> Tensor | None:
        if self.cuda_graphs and self.replays:
            self.surgery.replay_call(self, partial(step, self), batch)
        else:
            step(self, batch)
        return self.surgery.last and next(iter(self.surgery.last.losses.values()))

    return maybe_replayed
