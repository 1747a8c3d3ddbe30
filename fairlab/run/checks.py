"""Refuses settings that have no meaning, before any work starts."""

import math
from typing import Any

from fairlab.errors import InputError, suggest
from fairlab.fitting.criteria import CRITERIA
from fairlab.run.combinations import refusal_of
from fairlab.run.tuning import check_objective
from fairlab.store.settings import flatten
from fairlab.targets import Settings

# For each number: its type, its least and greatest value, and what else may stand for it.
_NUMBERS: dict[str, tuple] = {
    "seed": (int, 0, math.inf),
    "batch_size": (int, 2, math.inf, "auto"),
    "narrow": (int, 1, math.inf, None),
    "sources.count": (int, 1, math.inf),
    "sources.corrupted": (int, 0, math.inf),
    "sources.max_corrupted": (int, 0, math.inf, None),
    "fairness.weight": (float, 0, math.inf, None),
    "fairness.max_gap": (float, 0, 1, None),
    "fairness.confidence": (float, 0.5, 0.999, None),
    "fairness.min_ratio": (float, 1e-6, 1, None),
    "class_weight": (float, 1e-6, 1e6, None, "balanced"),
    "objective_max_gap": (float, 0, 1, None),
    "optimizer.lr": (float, 1e-12, math.inf),
    "optimizer.weight_decay": (float, 0, math.inf),
    "split.test": (float, 0.001, 0.99),
    "split.validation": (float, 0, 0.99),
    "trainer.max_epochs": (int, 1, math.inf, -1),
    "trainer.max_steps": (int, 1, math.inf, -1),
    "trainer.check_val_every_n_epoch": (int, 1, math.inf),
    "trainer.accumulate_grad_batches": (int, 1, math.inf),
}
# Hydra reads `no` as text, which Python would take for true.
_SWITCHES = {
    *("one_cycle", "save_features", "split.by_person", "dataset.protected_as_input"),
    *("model.frozen", "learner.balance_classes", "learner.of_sample", "model.or_linear"),
    *("trainer.enable_progress_bar", "trainer.enable_checkpointing"),
    *("trainer.sync_batchnorm", "trainer.detect_anomaly"),
}
_LISTS = {"model.hidden", "model.channels", "defense.scores"}
_CHOICES = {
    "cuda_graphs": ("auto", "True", "False"),
    "fairness.constraint": tuple(CRITERIA),
    "scheduler_interval": ("epoch", "step"),
    "trainer.accelerator": ("cpu", "gpu", "cuda", "auto"),  # Apple's GPUs have no float64
    "trainer.precision": ("32-true", "16-mixed", "bf16-mixed", "32", "16", "bf16"),
    "trainer.strategy": ("auto", "ddp"),
}


def check(settings: Settings) -> None:
    """Raise `InputError`, with the nearest choice that works, if the settings can't be run.

    Each value is checked on its own first, which imports no torch.
    """
    for key, value in flatten(settings).items():
        if key in _NUMBERS:
            for each in value if key == "class_weight" and isinstance(value, list) else [value]:
                _check_number(key, each, *_NUMBERS[key])
        elif key in _SWITCHES and not isinstance(value, bool):
            raise InputError(f"{key} must be true or false, not {value!r}.")
        elif key in _LISTS and not (isinstance(value, list) and value):
            raise InputError(f"{key} must be a list of one or more, in brackets, not {value!r}.")
        elif key in _CHOICES and str(value) not in _CHOICES[key]:
            raise InputError(f"There is no {key} {value!r}. {suggest(str(value), _CHOICES[key])}")
    check_objective(settings)
    if refusal := refusal_of(settings):
        raise InputError(refusal)


def _check_number(
    key: str, value: Any, kind: type, least: float, greatest: float, *others: object
) -> None:
    if value not in others and (type(value) not in (kind, int) or not least <= value <= greatest):
        span = f"of at least {least}" if greatest == math.inf else f"from {least} to {greatest}"
        number = "a whole number" if kind is int else "a number"
        raise InputError(f"{key} must be {number} {span}, not {value!r}.")
