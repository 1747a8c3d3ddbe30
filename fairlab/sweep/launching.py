"""Cuts a sweep's cells into jobs for Hydra's launcher, and shares this machine out among them."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from threading import Event, Thread
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig
from tqdm import tqdm

from fairlab.errors import InputError
from fairlab.output.commands import override
from fairlab.sweep.job import Job
from fairlab.sweep.plan import Task

_CLUSTER_JOBS = 256  # at most, unless `max_jobs` says otherwise
_JOBS_PER_WORKER = 8  # enough to even out slow and quick batches


def launch(
    tasks: Sequence[Task],
    overrides: Sequence[str],
    context: HydraContext,
    config: DictConfig,
    max_jobs: int | None,
) -> None:
    """Cut the tasks into batches, and have Hydra's launcher run a job for each batch.

    A launcher composes a config for each job, which the job then ignores. So `overrides` can be
    those of any cell.
    """
    root, options = tasks[0].folder.parent, config.hydra.launcher
    jobs, gpus, threads = share_out(options, tasks, max_jobs)
    places = {name: value for name, value in os.environ.items() if name.startswith("FAIRLAB_")}
    line = [*overrides, override("hydra.sweep.dir", root), "hydra.sweep.subdir=."]
    with _jobs_folder(root, options) as folder:
        job = Job(folder, Path.cwd(), places, gpus)
        job.assign(tasks, jobs)
        launcher = Plugins.instance().instantiate_launcher(context, job, config)
        with env_override(threads), _following(job, len(tasks)):
            outcomes = launcher.launch([line] * jobs, initial_job_idx=0)
    for outcome in outcomes:
        _ = outcome.return_value  # raises what a job raised outside its cells


def share_out(
    launcher: DictConfig, tasks: Sequence[Task], max_jobs: int | None
) -> tuple[int, list[str], dict[str, str]]:
    """The number of jobs, and for workers on this machine their cards and their thread count.

    Each card gets one worker, unless more are asked for. This sets joblib's `n_jobs`.
    """
    kind = launcher._target_.rpartition(".")[2]
    most = min(len(tasks), max_jobs or len(tasks))
    if kind not in ("JoblibLauncher", "LocalLauncher"):
        return 1 if kind == "BasicLauncher" else min(most, max_jobs or _CLUSTER_JOBS), [], {}

    from joblib import cpu_count, effective_n_jobs

    on_gpu = any(task.settings["trainer"]["accelerator"] != "cpu" for task in tasks)
    gpus = _visible_gpus() if on_gpu else []
    asked = launcher.get("n_jobs", max_jobs or -1)
    # Submitit's local mode has no queue: it starts all its jobs at once.
    jobs = workers = min(most, len(gpus) if gpus and asked == -1 else effective_n_jobs(asked))
    if kind == "JoblibLauncher":
        launcher.n_jobs, jobs = workers, min(most, max_jobs or workers * _JOBS_PER_WORKER)
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // workers))
    return jobs, gpus, {"OMP_NUM_THREADS": threads}


def check_one_process(trainer: dict[str, Any]) -> None:
    """Refuse `trainer.*` settings that put a cell on several devices.

    Lightning starts the other ranks by running the command again, which would repeat the sweep.
    """
    devices = trainer["devices"]
    if devices == "auto":
        devices = [] if trainer["accelerator"] == "cpu" else _visible_gpus()
    several = len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"
    if several or trainer["num_nodes"] != 1:
        raise InputError(
            "A sweep runs each cell on one device. Use trainer.devices=1, and "
            "hydra/launcher=joblib to spread the cells over the GPUs."
        )


def _visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    import torch

    return list(map(str, range(torch.cuda.device_count())))


@contextmanager
def _jobs_folder(root: Path, launcher: DictConfig) -> Iterator[Path]:
    """A folder for the jobs' inputs. It stays if Slurm's jobs, which go on alone, may need it."""
    is_slurm = launcher._target_.endswith("SlurmLauncher")
    folder = Path(mkdtemp(prefix=".jobs-", dir=root))
    earlier = _slurm_jobs(launcher) if is_slurm else set()
    try:
        yield folder
    finally:
        if not (is_slurm and any(folder.glob("*.batch"))):
            shutil.rmtree(folder, ignore_errors=True)
        elif numbers := " ".join(sorted(_slurm_jobs(launcher) - earlier)):
            advice = f"Slurm's jobs go on without this command. To stop them: scancel {numbers}"
            print(advice, file=sys.stderr)


def _slurm_jobs(launcher: DictConfig) -> set[str]:
    """Submitit leaves a script for each job, whose name begins with the job's number."""
    scripts = Path(str(launcher.submitit_folder).partition("%")[0]).rglob("*_submission.sh")
    return {script.name.partition("_")[0] for script in scripts}


@contextmanager
def _following(job: Job, total: int) -> Iterator[None]:
    """Show a bar of the cells that have ended, in whichever process they ran."""
    over = Event()

    def follow() -> None:
        with progress_bar("Cells", total=total, miniters=1, smoothing=0) as bar:
            while not over.wait(1):
                bar.update(job.ended() - bar.n)
            bar.update(job.ended() - bar.n)

    (thread := Thread(target=follow)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def progress_bar(title: str, **options: Any) -> tqdm:
    """A terminal's bar is redrawn twice a second, and a log file's once a minute."""
    return tqdm(desc=title, unit="cell", mininterval=0.5 if sys.stderr.isatty() else 60, **options)
