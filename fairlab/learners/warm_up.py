"""Lets a network learn its task alone at first, where that can't leave it unfair."""

from typing import Any

from torch.optim.lr_scheduler import OneCycleLR

_START, _FULL = 0.2, 0.45  # the shares of the cycle between which the degender loss sets in


def warm_up(trainer: Any) -> float:
    """The share of its weight, from 0 to 1, that the degender loss has in the next update.

    Only a cycle of the learning rate tells how long the training is. And a callback that monitors
    a figure, to stop early or to keep the best epoch, might choose a model from before the loss.
    """
    schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
    cycle = next((s for s in schedulers if isinstance(s, OneCycleLR)), None)
    if cycle is None or any(getattr(callback, "monitor", None) for callback in trainer.callbacks):
        return 1.0
    done = (trainer.global_step + 1) / cycle.total_steps
    return min(max((done - _START) / (_FULL - _START), 0.0), 1.0)
