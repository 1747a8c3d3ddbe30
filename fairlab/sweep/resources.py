"""How many jobs a launcher gets, and each job's share of this machine."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from omegaconf import DictConfig

from fairlab.errors import InputError
from fairlab.sweep.plan import Task

_CLUSTER_JOBS = 256  # at most, unless `max_jobs` says otherwise
_JOBS_PER_WORKER = 8  # enough to even out slow and quick batches


@dataclass(frozen=True)
class Shares:
    """Only `jobs` is set where the cells run in this process, or on a cluster."""

    jobs: int  # the batches into which the cells are cut
    workers: int | None = None  # the processes that run at once on this machine
    gpus: tuple[str, ...] = ()  # the cards that the workers take in turn
    environment: dict[str, str] = field(default_factory=dict)  # the workers' variables


def share_out(launcher: DictConfig, tasks: Sequence[Task], max_jobs: int | None) -> Shares:
    """Divide the tasks and this machine. Each card gets one worker, unless more are asked for."""
    kind = launcher._target_.rpartition(".")[2]
    if kind == "BasicLauncher":
        return Shares(jobs=1)
    most = min(len(tasks), max_jobs or len(tasks))
    if kind not in ("JoblibLauncher", "LocalLauncher"):
        return Shares(jobs=min(most, max_jobs or _CLUSTER_JOBS))

    from joblib import cpu_count, effective_n_jobs

    on_gpu = any(task.settings["trainer"]["accelerator"] != "cpu" for task in tasks)
    gpus = _visible_gpus() if on_gpu else ()
    is_joblib = kind == "JoblibLauncher"
    asked = launcher.n_jobs if is_joblib else max_jobs or -1
    workers = min(most, len(gpus) if gpus and asked == -1 else effective_n_jobs(asked))
    # Submitit's local mode has no queue: it starts all its jobs at once.
    jobs = min(most, max_jobs or workers * _JOBS_PER_WORKER) if is_joblib else workers
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // workers))
    return Shares(jobs, workers, gpus, {"OMP_NUM_THREADS": threads})


def check_one_process(settings: dict[str, Any]) -> None:
    """Refuse a cell on several devices.

    Lightning starts the other ranks by running the command again, which would repeat the sweep.
    """
    trainer = settings["trainer"]
    devices = trainer["devices"]
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) not in ("1", "auto")
    if devices == "auto" and trainer["accelerator"] != "cpu":
        several = len(_visible_gpus()) > 1
    if several or trainer["num_nodes"] != 1:
        raise InputError(
            "A sweep runs each cell on one device. Use trainer.devices=1, and "
            "hydra/launcher=joblib to spread the cells over the GPUs."
        )


def _visible_gpus() -> tuple[str, ...]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return tuple(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    import torch

    return tuple(map(str, range(torch.cuda.device_count())))
