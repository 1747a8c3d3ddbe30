"""An optimizer step with surgery, which also accumulates and clips as the Trainer's options say."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from fairlab.errors import InputError
from fairlab.speed.replay import Replay
from fairlab.surgery import ranks
from fairlab.surgery.gradients import Gradients
from fairlab.surgery.jacobian import Jacobian
from fairlab.surgery.weightings import Weighting, pcgrad, total, unwrapped

Losses = Sequence[Tensor] | Mapping[str, Tensor]


class Step(NamedTuple):
    """What a batch showed. Its tensors stay on the device, so the host has not waited for them."""

    losses: dict[str, Tensor]  # by name, or else as "loss_1", "loss_2", ...
    gramian: Tensor | None  # (tasks, tasks), if the gradients were taken apart
    norm: Tensor | None  # of the whole gradient before clipping, if there was an update


class _Backward(NamedTuple):
    """The outcome of a batch's backward passes, before any update."""

    losses: dict[str, Tensor]
    gradients: Gradients
    gramian: Tensor | None


class GradientSurgery(Callback):
    """Combines the losses' gradients over the `shared` parameters with a `weighting`.

    Every other parameter gets the gradient of the losses' sum. `seed` decides the weighting's
    random choices. The plain sum, `total`, needs the Gramian only to report it: with
    `measure_every=n` it does so on each n-th step, and runs backward just once on the rest.
    """

    def __init__(
        self,
        shared: Iterable[Tensor],
        weighting: Weighting = pcgrad,
        *,
        seed: int = 0,
        measure_every: int = 1,
    ) -> None:
        if measure_every < 1 or (measure_every > 1 and unwrapped(weighting) is not total):
            raise InputError("measure_every must be 1, or more with the weighting `total` only.")
        self.shared, self.weighting = list(shared), weighting
        self.seed, self.measure_every = seed, measure_every
        self.last: Step | None = None
        self.batch_weight = 1.0  # how much the next batch counts, where batches differ in size
        self._batches_done = 0  # in this epoch, with the one at hand
        self._pending: Gradients | None = None  # the sums so far, while batches accumulate
        self._held: list[_Backward] | None = None  # in `replay_call`, where `step` leaves its work
        self._options: tuple[int, float | None] | None = None  # what `callbacks` has hidden
        self._replay = Replay()

    def step(
        self, module: LightningModule, losses: Losses, *, report: Losses | None = None
    ) -> Tensor | None:
        """Run backward on scalar losses, and update the parameters once enough has accumulated.

        Returns the float32 (tasks, tasks) Gramian, if one was computed. `last` then describes the
        step, with the terms in `report` in place of the losses if any are given.
        """
        shown = {name: loss.detach() for name, loss in named(report or losses).items()}
        weighted = [loss * self.batch_weight for loss in named(losses).values()]
        found = _Backward(shown, *self.backward(module, weighted))
        if self._held is None:
            return self._advance(module, found)
        self._held.append(found)
        return None

    def replay(
        self, module: LightningModule, losses: Callable[[Any], Losses], batch: Any
    ) -> Tensor | None:
        """`step(module, losses(batch))`, with forward and backward as one CUDA graph on a GPU.

        `losses` must meet the terms of `Replay`. Accumulated and distributed steps run plainly.
        """
        return self.replay_call(module, lambda batch: self.step(module, losses(batch)), batch)

    def replay_call(
        self, module: LightningModule, call: Callable[[Any], object], batch: Any
    ) -> Tensor | None:
        """`call(batch)`, which ends in `step`. All but the update itself may be replayed."""

        def until_the_update(batch: Any) -> _Backward:
            self._held = []
            try:
                call(batch)
                return self._held.pop()
            finally:
                self._held = None

        if not self.can_replay(module):
            return self._advance(module, until_the_update(batch))
        return self._advance(module, self._replay(until_the_update, batch, self.splits(module)))

    def backward(
        self, module: LightningModule, losses: Sequence[Tensor]
    ) -> tuple[Gradients, Tensor | None]:
        """`gather` a batch's gradients. Also returns the Gramian, if they are combined already."""
        apart = len(losses) > 1 and self.splits(module)
        return self.gather(module, losses, self.shared if apart else []), None

    def can_replay(self, module: LightningModule) -> bool:
        is_alone = isinstance(module.trainer.strategy, SingleDeviceStrategy)
        return is_alone and module.trainer.accumulate_grad_batches == 1

    def splits(self, module: LightningModule) -> bool:
        """Whether the next update takes the losses' gradients apart."""
        return module.global_step % self.measure_every == 0

    def gather(
        self, module: LightningModule, losses: Sequence[Tensor], shared: Sequence[Tensor]
    ) -> Gradients:
        """Add a batch to the update's gradients, which are kept by task over `shared`."""
        scale = loss_scale(module)
        if not losses or any(loss.numel() != 1 for loss in losses):
            raise InputError("Surgery needs a list of scalar losses. Reduce each over its batch.")
        gradients = self._pending or Gradients(_trainable(module), shared, len(losses))
        with torch.autocast(module.device.type, enabled=False):
            gradients.add([loss * scale for loss in losses])
        return gradients

    def _advance(self, module: LightningModule, found: _Backward) -> Tensor | None:
        """Update the parameters if that is due, or else keep the gradients for the next batch."""
        losses, gradients, gramian = found
        trainer, norm = module.trainer, None
        is_due = trainer.is_last_batch or self._batches_done % trainer.accumulate_grad_batches == 0
        self._pending = None if is_due else gradients
        if is_due:
            with torch.autocast(module.device.type, enabled=False):
                gradients.average()
                update, scale = gradients.summed, loss_scale(module)
                if gradients.shared:
                    jacobian = Jacobian.of(gradients.by_task)
                    gramian = jacobian.gramian(scale)
                    update = torch.cat([jacobian.combine(self.weigh(module, gramian)), update])
                # The update keeps the loss scale. The scaler removes it, or skips an overflow.
                norm = update.norm() / scale
                gradients.assign(_clip(update, norm, trainer, scale))
                _step(module, self._batches_done)
        self.last = Step(losses, None if gramian is None else gramian.float(), norm)
        return self.last.gramian

    def weigh(self, module: LightningModule, gramian: Tensor) -> Tensor:
        """The tasks' weights. Their randomness is the same on every rank, and after resuming."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(hash((self.seed, module.global_step)))
            return self.weighting(gramian)

    def callbacks(self, module: LightningModule) -> list[Callback]:
        """What the module's `configure_callbacks` returns.

        The Trainer refuses accumulation and clipping under manual optimization, in a check that
        follows that hook. Both options are hidden here, and put back after it by `setup`.
        """
        trainer = module.trainer
        self._options = trainer.accumulate_grad_batches, trainer.gradient_clip_val
        trainer.accumulate_grad_batches, trainer.gradient_clip_val = 1, None
        return [] if self in trainer.callbacks else [self]  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_replay": Replay()}  # a copy of the module has other parameters

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self._options:
            trainer.accumulate_grad_batches, trainer.gradient_clip_val = self._options
        self._options, self._pending, self._replay = None, None, Replay()

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        self._batches_done = index + 1

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._replay = Replay()

    def state_dict(self) -> dict[str, Any]:
        return self.weighting.state_dict() if hasattr(self.weighting, "state_dict") else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if hasattr(self.weighting, "load_state_dict"):
            self.weighting.load_state_dict(state_dict)


def named(losses: Losses) -> dict[str, Tensor]:
    """The losses by name. Those of a list are called "loss_1", "loss_2" and so on."""
    if isinstance(losses, Mapping):
        return dict(losses)
    if isinstance(losses, Tensor) and not losses.ndim:
        raise InputError("Surgery needs a list of scalar losses, even if there is only one.")
    return {f"loss_{number}": loss for number, loss in enumerate(losses, start=1)}


def loss_scale(module: LightningModule) -> Tensor | float:
    """The gradient scaler's factor under float16, left on the device; otherwise 1."""
    scaler = getattr(module.trainer.precision_plugin, "scaler", None)
    return 1.0 if scaler is None else scaler.scale(torch.ones((), device=module.device))


def _trainable(module: LightningModule) -> list[Tensor]:
    """The optimizer's parameters, once the setting is known to be one that surgery can serve."""
    optimizers, strategy = module.trainer.optimizers, module.trainer.strategy
    if module.automatic_optimization:
        raise InputError("Surgery steps by itself. Set self.automatic_optimization = False.")
    if len(optimizers) != 1:
        raise InputError("Surgery needs exactly one optimizer. Use parameter groups within it.")
    if strategy.handles_gradient_accumulation or not isinstance(
        strategy, SingleDeviceStrategy | DDPStrategy
    ):
        raise InputError(f"Surgery needs whole gradients. Use DDP, not {type(strategy).__name__}.")
    return [p for group in optimizers[0].param_groups for p in group["params"] if p.requires_grad]


def _clip(update: Tensor, norm: Tensor, trainer: Trainer, scale: Tensor | float) -> Tensor:
    """Clip as if `update` were unscaled. What is not finite stays so."""
    if not trainer.gradient_clip_val or trainer.gradient_clip_val < 0:
        return update
    if trainer.gradient_clip_algorithm == "value":
        limit = trainer.gradient_clip_val * scale
        return torch.where(update.isfinite(), update.clamp(min=-limit).clamp(max=limit), update)
    return update.mul_((trainer.gradient_clip_val / norm).clamp(max=1))


def _step(module: LightningModule, batches_done: int) -> None:
    """Step the optimizer, and the schedulers when automatic optimization would."""
    trainer = module.trainer
    optimizer: Any = module.optimizers()  # Lightning's wrapper runs the scaler and counts steps
    optimizer.step()
    optimizer.zero_grad()
    ranks.share_buffers(module)
    for config in trainer.lr_scheduler_configs:
        if isinstance(config.scheduler, ReduceLROnPlateau):
            continue  # only the module knows the metric
        by_step = config.interval == "step"
        done = batches_done if by_step else trainer.current_epoch + 1
        if (by_step or trainer.is_last_batch) and done % config.frequency == 0:
            module.lr_scheduler_step(config.scheduler, None)
