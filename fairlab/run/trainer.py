"""Builds the Lightning Trainer from the `trainer.*` settings, and fits a learner with it."""

import logging
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins import ClusterEnvironment
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from fairlab.datamodule.module import FairDataModule
from fairlab.errors import InputError
from fairlab.learners.base import Learner
from fairlab.learners.fair_module import FairModule
from fairlab.run.cluster import choose_environment
from fairlab.run.combinations import is_solved
from fairlab.run.devices import choose_accelerator
from fairlab.run.resuming import Resumable
from fairlab.speed.allocator import keep_freed_memory
from fairlab.store.settings import method_name
from fairlab.targets import Settings, build

_SHORT_PRECISIONS = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}


def make_trainer(settings: Settings, folder: Path, *, quiet: bool) -> Trainer:
    options = build(settings["trainer"])
    options["precision"] = _SHORT_PRECISIONS.get(str(options["precision"]), options["precision"])
    options["accelerator"] = choose_accelerator(options["accelerator"], options["devices"])
    if is_solved(settings["model"], settings["learner"]):  # the Trainer only holds its loggers
        first = options["devices"][:1] if isinstance(options["devices"], list) else 1
        options |= {"strategy": "auto", "devices": first, "num_nodes": 1}
    plugins = options.get("plugins") or []
    options["plugins"] = plugins if isinstance(plugins, list) else [plugins]
    if not any(isinstance(plugin, ClusterEnvironment) for plugin in options["plugins"]):
        options["plugins"] += choose_environment(options)
    if options["precision"] == "16-mixed" and options["accelerator"] == "cpu":
        # Left to itself, Lightning would train in bfloat16 instead.
        options["precision"] = None
        options["plugins"].append(MixedPrecision("16-mixed", "cpu"))
    options["enable_progress_bar"] &= not quiet
    options["enable_checkpointing"] &= not options["fast_dev_run"]
    options["callbacks"] = _callbacks(settings, options, folder)
    defaults = {
        "default_root_dir": folder,
        "logger": _loggers(settings, folder) or False,
        "enable_autolog_hparams": False,  # the run logs its settings itself
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    _silence_lightning()
    try:
        # Lightning accepts `Resumable` only with checkpointing on, even if it has nowhere to save.
        return Trainer(**defaults | options | {"enable_checkpointing": True})
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"Lightning can't use the trainer.* settings: {error}") from error


def _callbacks(settings: Settings, options: dict[str, Any], folder: Path) -> list[Callback]:
    chosen = (settings.get("callbacks") or {}).values()
    callbacks = [build(callback, dirpath=folder / "checkpoints") for callback in chosen]
    callbacks += options.get("callbacks", [])
    if options["enable_progress_bar"] and not any(isinstance(c, ProgressBar) for c in callbacks):
        callbacks.append(TQDMProgressBar() if sys.stdout.isatty() else _EpochLines())
    return [*callbacks, Resumable(settings, folder if options["enable_checkpointing"] else None)]


def _loggers(settings: Settings, folder: Path) -> list[Logger]:
    run = settings["run"]
    name = f"{run['dataset']}-{method_name(run)}-{run['adversary']}-seed{settings['seed']}"
    facts = {"save_dir": str(folder), "name": name, "run_name": name}
    try:
        return [build(logger, **facts) for logger in (settings.get("logger") or {}).values()]
    except ModuleNotFoundError as error:
        raise InputError(f"This logger needs another package. {error}") from error


def fit(
    trainer: Trainer, learner: FairModule, data: FairDataModule, checkpoint: Path | None = None
) -> None:
    """Train, from the start or from a checkpoint."""
    if isinstance(learner, Learner) and learner.is_solved:
        return learner.to(trainer.strategy.root_device).solve(data, trainer.loggers)
    if trainer.strategy.root_device.type == "cpu" and data.train.are_images:
        keep_freed_memory()
    # One seed then gives one result on a GPU too.
    torch.backends.cudnn.deterministic = not torch.backends.cudnn.benchmark
    trainer.fit(learner, datamodule=data, ckpt_path=checkpoint, weights_only=True)


class _EpochLines(ProgressBar):
    """Progress for a log file, where a bar would be redrawn thousands of times.

    An epoch's line waits for the next epoch, by when every callback has logged its figures.
    """

    def on_train_start(self, trainer: Trainer, _: Any) -> None:
        self._started, self._first = time.perf_counter(), trainer.current_epoch

    def on_train_epoch_start(self, trainer: Trainer, _: Any) -> None:
        if trainer.current_epoch > self._first:
            total = f" of {trainer.max_epochs}" if trainer.max_epochs != -1 else ""
            figures = (f"{tag} {v:.3f}" for tag, v in sorted(trainer.progress_bar_metrics.items()))
            line = (
                f"Epoch {trainer.current_epoch}{total}, {time.perf_counter() - self._started:.0f} s"
            )
            rank_zero_only(print)(f"{line}: {', '.join(figures)}", flush=True)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.on_train_epoch_start(trainer, module)

    def disable(self) -> None:
        """Lightning calls this on the later ranks, which print nothing anyway."""


def _silence_lightning() -> None:
    """Its banners and advice concern loaders and optimizers that fairlab sets up on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        "GPU available but not used",
        "The `srun` command is available",
        ".*smaller than the logging interval",
        ".*LeafSpec.*is deprecated",
        ".*in eval mode at the start of training",  # a frozen network
        r".*`lr_scheduler.step\(\)` before `optimizer.step",  # an overflowed first step
    ):
        warnings.filterwarnings("ignore", message)
