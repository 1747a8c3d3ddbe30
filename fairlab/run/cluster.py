"""Decides whether this process is one of several ranks, whatever a scheduler's variables say."""

import os
from typing import Any

from lightning.fabric.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning.pytorch.utilities import rank_zero_only


def choose_environment(trainer: dict[str, Any]) -> list[ClusterEnvironment]:
    """Set this process's rank, and return the Trainer's plugins for these `trainer.*` settings.

    Lightning takes the rank from a scheduler's variables, which reach every command inside a job.
    But a run on one device is always the first rank, and a run on several starts the others itself
    unless `srun` has started them all. With no plugin, Lightning looks for a cluster as usual.

    Only the first rank writes files, so call this before anything is written.
    """
    devices = trainer["devices"]
    count = len(devices) if isinstance(devices, list) else devices
    if trainer["num_nodes"] != 1:
        return []
    if str(count) == "1" or (count == "auto" and trainer["accelerator"] == "cpu"):
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        return [_Alone()]
    by_srun = "SLURM_STEP_ID" in os.environ and int(os.environ.get("SLURM_NTASKS", "1")) > 1
    if "SLURM_NTASKS" in os.environ and not by_srun and "TORCHELASTIC_RUN_ID" not in os.environ:
        rank_zero_only.rank = int(os.environ.get("LOCAL_RANK", "0"))  # type: ignore[attr-defined]
        return [LightningEnvironment()]
    return []


class _Alone(LightningEnvironment):
    """The environment of a run on one device, which ignores the variables of the job around it."""

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return 0
