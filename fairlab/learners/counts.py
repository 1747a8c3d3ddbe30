"""Tells the model how many training rows each group and label has."""

from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.learners.dataloaders import batch_weight, listed, stored_rows, training_loaders
from fairlab.surgery import ranks


class CellCounts(Callback):
    """Sets each member's `counts`, and with them the group head's weights.

    fairlab's own loader holds all of its rows, so they are counted at once. Any other loader is
    counted as the first epoch goes by, which spares reading the data one more time.
    """

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        _check_loaders(trainer.val_dataloaders, module)

    def on_test_start(self, trainer: Trainer, module: Any) -> None:
        _check_loaders(trainer.test_dataloaders, module)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        loaders = training_loaders(trainer, len(module.members))
        for member, loader in zip(module.members, loaders, strict=True):
            if (rows := stored_rows(loader)) is not None:
                _check_loaders(loader, module)
                member.counts.copy_(_count(rows, *member.counts.shape))
            elif trainer.global_step == 0:
                member.counts.zero_()
        _balance(module)

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, _: int) -> None:
        loaders = training_loaders(trainer, len(module.members))
        batches = batch if isinstance(batch, list) else [batch]
        for member, loader, rows in zip(module.members, loaders, batches, strict=True):
            if stored_rows(loader) is None and trainer.current_epoch == 0:
                member.counts += ranks.total(_count(rows, *member.counts.shape))
                _balance(module)
        if len(loaders) == 1:
            module.surgery.batch_weight = batch_weight(batch, loaders[0])

    def on_save_checkpoint(self, _: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["counts"] = [member.counts for member in module.members]

    def on_load_checkpoint(self, _: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        for member, counts in zip(module.members, checkpoint.get("counts", ()), strict=False):
            member.counts.copy_(counts)


def _count(rows: Batch, groups: int, classes: int) -> Tensor:
    """The rows by group and label. Unlike `bincount`, this doesn't wait for a GPU."""
    cell = classes * rows.group + rows.label.long()
    counts = cell.new_zeros(groups * classes).index_add_(0, cell, torch.ones_like(cell))
    return counts.view(groups, classes)


def _balance(module: Any) -> None:
    if module.group_head is not None:
        module.group_head.balance(module.members[0].counts.sum(1))


def _check_loaders(loaders: Any, module: Any) -> None:
    """Refuse stored rows of more groups or classes than the model has. `Batch.of` checks others."""
    for rows in map(stored_rows, listed(loaders)):
        if rows is not None and not rows.group.is_meta:
            for name, values in {"groups": rows.group, "classes": rows.label}.items():
                if (found := int(values.max()) + 1) > getattr(module, name):
                    raise InputError(
                        f"The data has {found} {name}. Pass {name}={found} to the model."
                    )
