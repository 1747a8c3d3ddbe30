"""Makes every checkpoint the finished model, from which training can still go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.fitting.summary import notice_one_decision
from fairlab.learners.dataloaders import batches_of, training_loaders
from fairlab.models.classifier import by_class, evaluating
from fairlab.models.statistics import measure_statistics
from fairlab.surgery import ranks

if TYPE_CHECKING:
    from fairlab.learners.fair_module import FairModule

State = dict[str, Tensor]

_NORM_ROWS = 1024
_REVIEWED_ROWS = 256


class PostTraining(Callback):
    """Measures batch norm's statistics and calls `finish`, for each checkpoint and at the end.

    It remembers the values that `finish` replaced, and puts them back if training goes on.
    """

    def __init__(self) -> None:
        self.replaced: State | None = None  # None while the model is unfinished
        self.reviews = True  # whether it warns of a model that ends with one decision for everyone
        self._norms_are_fresh = True
        self._is_postponed = False
        # The state that `finish` last started from and what it changed, so that it isn't repeated.
        self._latest: tuple[State, State] | None = None

    def measure_norms(self, module: "FairModule") -> None:
        """Measure batch norm's statistics anew, if the weights have moved since the last time.

        The module must be in training mode, which tells the norms that learn from frozen ones.
        """
        if self._norms_are_fresh or module.trainer.train_dataloader is None:
            return
        self._norms_are_fresh = True
        loaders = training_loaders(module.trainer, len(module.members))
        for member, loader in zip(module.members, loaders, strict=True):
            if not isinstance(loader, Iterator):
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
        given = checkpoint["state_dict"]
        # A callback may have put other weights there, such as an average of earlier ones.
        is_own = all(given[n].data_ptr() == p.data_ptr() for n, p in module.named_parameters())
        undo = self.replaced if is_own else None
        is_due = undo is None and _can_finish(module)
        checkpoint["only_resumes"] = is_due and self._is_postponed
        if is_own and not checkpoint["only_resumes"]:
            self.measure_norms(module)
        if is_due and not self._is_postponed:
            own = deepcopy(module.state_dict())
            module.load_state_dict(given)
            undo = self._finish(module)
            checkpoint["state_dict"] = deepcopy(module.state_dict())
            module.load_state_dict(own)
        checkpoint["before_finish"] = undo if is_own else None

    def _finish(self, module: "FairModule") -> State:
        """Call `finish` on the model as it is now, and return the values that it replaced."""
        before = deepcopy(module.state_dict())
        if self._latest and not differing(before, self._latest[0]):
            module.load_state_dict(self._latest[1], strict=False)
        else:
            with torch.autocast(module.device.type, enabled=False):
                module.finish_all(training_loaders(module.trainer, len(module.members)))
            self._latest = before, deepcopy(differing(module.state_dict(), before))
        return {name: before[name] for name in self._latest[1]}

    def on_train_batch_start(self, _: Trainer, module: Any, *__: Any) -> None:
        if self.replaced:
            module.load_state_dict(self.replaced, strict=False)
        self.replaced, self._latest, self._norms_are_fresh = None, None, False

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        """Unlike `on_train_end`, this also runs when a resumed run has no epoch left."""
        home = module.device  # Lightning has moved the model to the host already
        self.measure_norms(module.to(trainer.strategy.root_device))
        if self.replaced is None and _can_finish(module):
            self.replaced, self._latest = self._finish(module), None
        if self.reviews and trainer.train_dataloader is not None:
            _review(module, training_loaders(trainer, len(module.members))[0])
        module.to(home)
        if (decider := module.model.decider) and decider.summary:
            decider.summary.notice_doubt()


def _can_finish(module: "FairModule") -> bool:
    """Whether `finish` has work and rows to do it on. A solver finishes its own model."""
    return module.finishes and not module.is_solved and module.trainer.train_dataloader is not None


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
    """The tensors of `state` that `other` has with another value."""
    tensors = ((name, value) for name, value in state.items() if isinstance(value, Tensor))
    return {name: v for name, v in tensors if not torch.equal(v, other[name].to(v.device))}
