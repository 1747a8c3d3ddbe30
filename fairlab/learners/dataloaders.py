"""Reads the training rows again, through whichever loaders the Trainer was given.

fairlab's own `Loader` holds all rows of all ranks, which allows short cuts. Any other loader can
only be iterated over. This is the one place where the learners tell the two apart.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from lightning import Trainer
from lightning.pytorch.core.hooks import DataHooks
from lightning.pytorch.utilities import CombinedLoader
from torch.utils.data import DataLoader

from fairlab.datamodule.batch import Batch
from fairlab.datamodule.loader import Loader
from fairlab.errors import InputError
from fairlab.models.classifier import Classifier, evaluating
from fairlab.surgery import ranks

if TYPE_CHECKING:
    from fairlab.learners.fair_module import FairModule


def training_loaders(trainer: Trainer, members: int) -> list[Any]:
    """The training loader of each of the learner's `members`."""
    loaders = trainer.train_dataloader
    return list(loaders) if members > 1 else [loaders]  # type: ignore[arg-type]


def validation_loader(trainer: Trainer) -> Any:
    """The first validation loader, or None."""
    loader = trainer.val_dataloaders
    if loader is None and (data := getattr(trainer, "datamodule", None)) is not None:
        # A resumed run may have had nothing left to validate.
        loader = data.val_dataloader() if getattr(data, "validation", None) else None
    return next(iter(listed(loader)), None)


def listed(loaders: Any) -> list[Any]:
    """One loader, or a list or dictionary of them, in the order of their `dataloader_idx`."""
    return [] if loaders is None else CombinedLoader(loaders).flattened


def stored_rows(loader: Any) -> Batch | None:
    """All of a loader's rows, or None if they can only be found by iterating over it."""
    return loader.rows if isinstance(loader, Loader) else None


def batch_weight(batch: Batch, loader: Any) -> float:
    """How much a batch counts, so that each row has the same say however an update is cut up."""
    return len(batch.label) / loader.mean_size if isinstance(loader, Loader) else 1.0


def has_batch_hooks(module: "FairModule") -> bool:
    """Whether the module or its DataModule changes the batches on their way to the device."""
    owners = module, getattr(module.trainer, "datamodule", None) or module
    hooks = "on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer"
    return any(getattr(type(o), h) is not getattr(DataHooks, h) for o in owners for h in hooks)


def batches_of(module: "FairModule", loader: Any, most: int | None = None) -> Iterator[Batch]:
    """Yield all rows, or about `most` of them, without disturbing the epoch in progress."""
    if isinstance(loader, Iterator):
        raise InputError("This learner reads the training rows again. Give it a DataLoader.")
    if isinstance(loader, Loader):
        loader = loader.unaugmented(most)
    elif isinstance(loader, DataLoader):
        loader = copy.copy(loader)
        loader._iterator = None  # persistent workers may be in the middle of an epoch
    seen = 0
    with torch.random.fork_rng(devices=[]):
        for given in loader:
            yield (batch := module._as_training_batch(given))
            if most is not None and (seen := seen + len(batch.label)) >= most:
                break


@torch.no_grad()
def features_of(
    module: "FairModule", member: Classifier, loader: Any, most: int | None = None
) -> Batch:
    """The rows of all ranks as one batch, with the member's frozen features as its inputs.

    With `most`, fairlab's loader draws a sample. Any other gives all rows, as they may be sorted.
    """
    is_own = isinstance(loader, Loader)
    if is_own and most is None and not has_batch_hooks(module):
        # `embed` works through the stored rows in larger pieces than batches, which is quicker.
        return replace(loader.rows, inputs=member.embed(loader.rows.inputs)).to(module.device)
    batches = batches_of(module, loader, most if is_own else None)
    with evaluating(member):
        rows = Batch.concatenate([replace(b, inputs=member.backbone(b.inputs)) for b in batches])
    return rows.single() if is_own else rows.single().map(ranks.gathered)
