"""Makes a learner's optimizer and learning rate scheduler."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler, OneCycleLR

from fairlab.errors import InputError

MakeOptimizer = Callable[..., Optimizer]  # takes the parameters
MakeScheduler = Callable[..., LRScheduler]  # takes the optimizer

ADAM = partial(torch.optim.Adam, lr=3e-3, weight_decay=1e-4)


def configure(
    module: LightningModule,
    lr: float | None,
    make_optimizer: MakeOptimizer,
    make_scheduler: MakeScheduler | None,
    interval: str,
) -> Any:
    """What `configure_optimizers` returns."""
    options: dict[str, Any] = {} if lr is None else {"lr": lr}
    kind, given = _taken_apart(make_optimizer)
    fused = inspect.signature(kind).parameters.get("fused")
    if fused and fused.default is None and "fused" not in given:
        options["fused"] = True  # the optimizer has a faster form, and nobody has ruled it out
    optimizer = make_optimizer([p for p in module.parameters() if p.requires_grad], **options)
    if make_scheduler is None:
        return optimizer

    # These two schedules must know the length of the training, which only the Trainer does.
    kind, given = _taken_apart(make_scheduler)
    if kind is OneCycleLR:
        planned = {"max_lr": optimizer.defaults["lr"]}
        if not given.keys() & {"total_steps", "epochs"}:
            planned["total_steps"] = _updates(module)
        make_scheduler, interval = partial(make_scheduler, **planned | given), "step"
    elif kind is CosineAnnealingLR and "T_max" not in given:
        make_scheduler, interval = partial(make_scheduler, T_max=_updates(module)), "step"
    schedule = {"scheduler": make_scheduler(optimizer), "interval": interval}
    return {"optimizer": optimizer, "lr_scheduler": schedule}


def _taken_apart(make: Callable) -> tuple[Callable, dict[str, Any]]:
    """The class behind what may be a `partial`, and the keywords that it is given."""
    return getattr(make, "func", make), getattr(make, "keywords", {})


def _updates(module: LightningModule) -> int:
    trainer = module.trainer
    is_endless = trainer.max_epochs == trainer.max_steps == -1
    if is_endless or (updates := trainer.estimated_stepping_batches) < 0:
        raise InputError(
            "This schedule of the learning rate needs an end. Set max_epochs, or max_steps if the "
            "loader has no length, or train without the schedule."
        )
    return max(int(updates), 1)
