"""The smile-against-gender study: learn the label from features that don't reveal the group."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError, suggest
from fairlab.learners.fair_module import FairModule, replayed
from fairlab.learners.mmd import degender_loss
from fairlab.models.group_head import GroupHead, scale_gradient
from fairlab.models.released import restore_degendering
from fairlab.surgery.weightings import Weighting, pcgrad

_NARROW = {"mmd": 16, "group_head": None}  # the degender losses, each with its default `narrow`
_START, _FULL = 0.2, 0.45  # the shares of the cycle between which the "mmd" loss sets in


class Degendering(FairModule):
    """The backbone descends the task's loss and a degender loss.

    Args:
        backbone: Any module from a batch of inputs to features (n, width).
        width: The number of features, unless the backbone has the attribute `width`.
        loss: "mmd" makes the groups' features alike. "group_head" climbs the group head's loss.
        narrow: How many features the heads read. By default 16, or all under "group_head".
        weight: How much the degender loss counts for the backbone, beside the task's 1.
        weighting: Joins the backbone's two gradients. `total` is their plain sum.
        options: Those of `FairModule`, such as `groups`, `lr`, `optimizer` and `scheduler`.
    """

    shapes_features = True
    group_head: GroupHead
    _warmth: Tensor  # () a tensor, so that a replayed step sees it change

    def __init__(
        self,
        backbone: nn.Module,
        width: int | None = None,
        *,
        loss: str = "mmd",
        narrow: int | None = None,
        weight: float = 1.0,
        weighting: Weighting = pcgrad,
        **options: Any,
    ) -> None:
        if loss not in _NARROW:
            raise InputError(f"There is no degender loss {loss!r}. {suggest(str(loss), _NARROW)}")
        narrow = _NARROW[loss] if narrow is None else narrow
        super().__init__(backbone, width, narrow=narrow, weighting=weighting, **options)
        self.loss, self.weight = loss, weight
        self.register_buffer("_warmth", torch.ones(()), persistent=False)

    @replayed
    def training_step(self, batch: Batch) -> None:
        features = self.features(batch.inputs)

        task = self.objective(self.model.logits(features), batch).total()
        degender, curves = self._against_group(features, task, batch)

        # A backward pass for each loss, PCGrad on the backbone's two gradients, and one update.
        self.surgery.step(self, [task, degender], report={"task": task, **curves})

    def _against_group(
        self, features: Tensor, task: Tensor, batch: Batch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The second loss, which also trains the group head, and its terms for the curves."""
        if self.loss == "group_head":
            # The group head descends this loss. The backbone gets its gradient times -weight.
            guessing = self.group_head.loss(scale_gradient(features, -self.weight), batch.group)
            return guessing, {"group": guessing}
        scaled, mmd = degender_loss(features, task, batch, self.groups)
        guessing = self.group_head.loss(features.detach(), batch.group)  # it only watches
        return self.weight * self._warmth * scaled + guessing, {"mmd": mmd, "group": guessing}

    def on_train_batch_start(self, *_: Any) -> None:
        self._warmth.fill_(_warm_up(self.trainer))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["degender_loss"] = self.loss

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        restore_degendering(self, checkpoint)
        super().on_load_checkpoint(checkpoint)


def _warm_up(trainer: Any) -> float:
    """The share of its weight that the "mmd" loss has next. The task is learnt alone at first.

    Only a cycle of the learning rate tells how long the training is. And a callback that monitors
    a figure, to stop early or to keep the best epoch, might choose a model from before the loss.
    """
    schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
    cycle = next((s for s in schedulers if isinstance(s, OneCycleLR)), None)
    if cycle is None or any(getattr(callback, "monitor", None) for callback in trainer.callbacks):
        return 1.0
    done = (trainer.global_step + 1) / cycle.total_steps
    return min(max((done - _START) / (_FULL - _START), 0.0), 1.0)
