"""Makes every checkpoint the finished model, from which training can still go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.summary import notice_one_decision
from fairlab.learners.passes import batches_of, training_loaders
from fairlab.models.classifier import by_class, evaluating
from fairlab.models.statistics import learning_norms, measure_statistics
from fairlab.surgery import ranks

if TYPE_CHECKING:
    from fairlab.learners.fair_module import FairModule

State = dict[str, Tensor]

_NORM_ROWS = 1024
_REVIEWED_ROWS = 256


class Finisher(Callback):
    """Measures batch norm's statistics and calls `finish`, for each checkpoint and at the end.

    It remembers the values that `finish` replaced, and puts them back if training goes on.
    """

    def __init__(self) -> None:
        self.replaced: State | None = None  # None while the model is unfinished
        self.reviews = True  # whether it warns of a model that ends with one decision for everyone
        self._norms_are_fresh = True
        self._is_postponed = False
        # What `finish` last changed, and a checksum of the weights that it started from.
        self._outcome: State = {}
        self._checksum: list[float] = []

    def conclude(self, module: "FairModule") -> None:
        """Finish the model as it is now, unless that has been done."""
        if self.replaced is not None or module.trainer.train_dataloader is None:
            return
        self.measure_norms(module)
        if not module.finishes or module.is_solved:  # a solver finishes its own model
            self.replaced = {}
            return
        before = _copy(module.state_dict())
        checksum = [value.float().sum().item() for value in before.values()]
        if checksum == self._checksum:  # the last checkpoint was of these weights
            module.load_state_dict(self._outcome, strict=False)
        else:
            loaders = training_loaders(module.trainer, len(module.members))
            with torch.autocast(module.device.type, enabled=False):
                module.finish_all(loaders)
        after = module.state_dict()
        self.replaced = differing(before, after)
        self._outcome = _copy({name: after[name] for name in self.replaced})
        self._checksum = checksum

    def reopen(self, module: "FairModule") -> None:
        """Undo `finish`, so that training can go on."""
        if self.replaced:
            module.load_state_dict(self.replaced, strict=False)
        self.replaced = None

    def measure_norms(self, module: "FairModule") -> None:
        """Measure batch norm's statistics anew, if the weights have moved since the last time.

        The module must be in training mode, which tells the norms that learn from frozen ones.
        """
        if self._norms_are_fresh:
            return
        self._norms_are_fresh = True
        loaders = training_loaders(module.trainer, len(module.members))
        for member, loader in zip(module.members, loaders, strict=True):
            if learning_norms(member.backbone) and not isinstance(loader, Iterator):
                sample = batches_of(module, loader, _NORM_ROWS)
                measure_statistics(member.backbone, (batch.inputs for batch in sample))
                ranks.share_buffers(member.backbone)

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """Checkpoints saved in here skip the cost of `finish`, and serve only for resuming."""
        self._is_postponed = True
        try:
            yield
        finally:
            self._is_postponed = False

    def save(self, module: "FairModule", checkpoint: dict[str, Any]) -> None:
        """Put the finished model into a checkpoint, with the values that undo its finishing."""
        given, was_open = checkpoint["state_dict"], self.replaced is None
        checkpoint["only_resumes"] = self._is_postponed and module.finishes and was_open
        checkpoint["before_finish"] = None
        if checkpoint["only_resumes"]:
            return
        if any(given[n].data_ptr() != p.data_ptr() for n, p in module.named_parameters()):
            # A callback has put other weights there, such as an average of earlier ones.
            if module.finishes:
                with self._holding(module, given):
                    self.conclude(module)
                    checkpoint["state_dict"] = _copy(module.state_dict())
            return
        self.conclude(module)
        changed = self._outcome if was_open and self.replaced else {}
        checkpoint |= {"state_dict": module.state_dict() | changed, "before_finish": self.replaced}
        if was_open:
            self.reopen(module)

    @contextmanager
    def _holding(self, module: "FairModule", state: State) -> Iterator[None]:
        """Give the module another state for the length of the block."""
        own, progress = _copy(module.state_dict()), (self.replaced, self._norms_are_fresh)
        module.load_state_dict(state)
        self.replaced, self._norms_are_fresh = None, True
        try:
            yield
        finally:
            module.load_state_dict(own)
            self.replaced, self._norms_are_fresh = progress

    def load(self, module: "FairModule", checkpoint: dict[str, Any]) -> None:
        is_fitting = module._trainer and module.trainer.state.fn == "fit"
        if checkpoint["only_resumes"] and not is_fitting:
            raise InputError(
                "This checkpoint is of an interrupted run, and its model is not yet fair. "
                "Resume the run first."
            )
        self.replaced = checkpoint["before_finish"]

    def on_train_batch_start(self, _: Trainer, module: Any, *__: Any) -> None:
        self.reopen(module)
        self._norms_are_fresh = False
        self._outcome, self._checksum = {}, []

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        """Unlike `on_train_end`, this also runs when a resumed run has no epoch left."""
        home = module.device  # Lightning has moved the model to the host already
        self.conclude(module.to(trainer.strategy.root_device))
        if self.reviews and trainer.train_dataloader is not None:
            _review(module, training_loaders(trainer, len(module.members))[0])
        module.to(home)
        if (decider := module.model.decider) and decider.summary:
            decider.summary.notice_doubt()


@torch.no_grad()
def _review(module: "FairModule", loader: Any) -> None:
    """Warn if the finished model decides alike for a sample of training rows with both labels."""
    if isinstance(loader, Iterator):
        return
    with evaluating(module), module.trainer.precision_plugin.forward_context():
        sample = batches_of(module, loader, _REVIEWED_ROWS)
        scored = [replace(b, inputs=by_class(module(b.inputs, b.group))) for b in sample]
    rows = Batch.concatenate(scored).single().records(module.groups, module.classes)
    if rows.label.min() < rows.label.max():
        remedy = (
            "If the backbone is pretrained, it needs a far lower learning rate, such as lr=2e-5."
        )
        notice_one_decision(rows.inputs.argmax(1), rows, "sampled training rows", remedy)


def differing(state: State, other: State) -> State:
    """The entries of `state` that `other` has with another value."""
    return {name: v for name, v in state.items() if not torch.equal(v, other[name].to(v.device))}


def _copy(state: State) -> State:
    return {name: value.clone() for name, value in state.items() if isinstance(value, Tensor)}
