"""Gathers a learner's figures on the device, and logs them as curves."""

from collections.abc import Iterable
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from fairlab.errors import InputError
from fairlab.learners.dataloaders import listed
from fairlab.learners.held_out import HeldOutMetrics
from fairlab.surgery import ranks
from fairlab.surgery.stepper import Step

Point = dict[str, float | None]

_VALIDATED = "accuracy", "worst_group_accuracy", "dp_gap", "eo_gap"
_TESTED = *_VALIDATED, "equal_opportunity_gap", "balanced_accuracy", "majority_accuracy"
_IN_THE_BAR = "train/loss", "val/loss", "val/accuracy", "val/adversary"
# In `curves`, these go by the second half of their tag.
_SHORTENED = (
    "val/accuracy",
    "val/dp_gap",
    "val/adversary",
    "gradients/cosine",
    "gradients/conflict_rate",
)


class Monitor(Callback):
    """Logs a learner's figures, and keeps them in `curves`.

    A curve has a value for each epoch of a network, or for some of the iterations of a solver.
    """

    def __init__(self) -> None:
        self.curves: dict[str, list[float | None]] = {}
        self.held_out: list[HeldOutMetrics] = []  # of each loader that is validated or tested
        self._steps: list[Step] = []
        self._validated: Point = {}

    def on_train_start(self, trainer: Any, _: Any) -> None:
        watched = (str(getattr(callback, "monitor", "")) for callback in trainer.callbacks)
        selects = any(tag.startswith("val/") for tag in watched) or any(
            isinstance(c.scheduler, ReduceLROnPlateau) for c in trainer.lr_scheduler_configs
        )
        if selects and any(getattr(v, "is_test", False) for v in listed(trainer.val_dataloaders)):
            raise InputError(
                "Without a validation split the curves show the test rows, which must not steer a "
                "callback or a scheduler. Hold some out, as with split.validation=0.1."
            )

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._lr = trainer.optimizers[0].param_groups[0]["lr"]

    def on_train_batch_end(self, _: Trainer, module: Any, *__: Any) -> None:
        if module.surgery.last is not None:
            self._steps.append(module.surgery.last)
            module.surgery.last = None

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self._steps:
            point = _epoch_means(self._steps) | {"train/lr": float(self._lr)}
            self._log(module, point)
            self._extend({"epoch": trainer.current_epoch + 1} | point | self._validated)
        self._steps, self._validated = [], {}

    def record(self, clock: str, step: int, point: Point, loggers: Iterable[Logger]) -> None:
        """Add a point of a solver's curves, whose steps the Trainer doesn't count."""
        self._extend({clock: step} | point)
        for logger in loggers:
            logger.log_metrics(_defined(point), step=step)

    def on_validation_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.held_out = [HeldOutMetrics(module, v) for v in listed(trainer.val_dataloaders)]

    def on_test_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.held_out = [HeldOutMetrics(module, v) for v in listed(trainer.test_dataloaders)]

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        point = self._conclude("val", _VALIDATED)
        # A solver has given the loggers its own curves.
        self._log(module, point, logger=not (module.is_solved and trainer.state.fn == "fit"))
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._validated = point

    def on_test_epoch_end(self, _: Trainer, module: Any) -> None:
        self._log(module, self._conclude("test", _TESTED))

    def _conclude(self, stage: str, names: tuple[str, ...]) -> Point:
        """The first loader's figures have the plain tags, and each other's end in its index."""
        return {
            f"{stage}/{name}" + (f"/loader_{index}" if index else ""): value
            for index, metrics in enumerate(self.held_out)
            for name, value in metrics.compute(names).items()
        }

    def _log(self, module: Any, point: Point, logger: bool = True) -> None:
        # The ranks agree on every value already, so taking their maximum changes nothing.
        for tag, value in _defined(point).items():
            module.log(
                tag, value, tag in _IN_THE_BAR, logger and None, sync_dist=True, reduce_fx="max"
            )

    def _extend(self, point: Point) -> None:
        """Append a point to the curves. A curve has None wherever a point lacks its figure."""
        length = max(map(len, self.curves.values()), default=0)
        values = {t.partition("/")[2] if t in _SHORTENED else t: v for t, v in point.items()}
        for name in values:
            self.curves.setdefault(name, [None] * length)
        for name, curve in self.curves.items():
            curve.append(values.get(name))

    def state_dict(self) -> dict[str, Any]:
        return {"curves": self.curves}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.curves = state_dict["curves"]


def _epoch_means(steps: list[Step]) -> Point:
    """Means over an epoch. A step that overflowed, or had a zero gradient, may lack a figure."""
    names = dict.fromkeys(name for step in steps for name in step.losses)
    series = {
        f"train/{name}": _stacked([step.losses.get(name) for step in steps]) for name in names
    }
    figures: Point = {tag: _mean(values) for tag, values in series.items()}
    figures = {"train/loss": sum(value or 0.0 for value in figures.values())} | figures
    figures["gradients/norm"] = _mean(_stacked([step.norm for step in steps]))
    if len(gramians := _stacked([step.gramian for step in steps])):
        norms = gramians.diagonal(dim1=1, dim2=2).sqrt()
        cosines = gramians[:, 0, 1] / (norms[:, 0] * norms[:, 1])
        figures["gradients/cosine"] = _mean(cosines)
        figures["gradients/conflict_rate"] = _mean((cosines[cosines.isfinite()] < 0).float())
        figures |= {f"gradients/norm_{n}": _mean(v) for n, v in zip(names, norms.T, strict=False)}
    return figures


def _stacked(values: list[Tensor | None]) -> Tensor:
    present = [value.float().squeeze() for value in values if value is not None]
    return ranks.average(torch.stack(present)).cpu() if present else torch.empty(0)


def _mean(values: Tensor) -> float | None:
    finite = values[values.isfinite()]
    return finite.mean().item() if len(finite) else None


def _defined(point: Point) -> dict[str, float]:
    return {tag: value for tag, value in point.items() if value is not None}
