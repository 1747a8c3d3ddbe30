"""A sweep from start to end: plan the cells, launch those that are left, and report."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from threading import Event, Thread
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig
from tqdm import tqdm

from fairlab.errors import InputError
from fairlab.output.commands import dataset_spellings, override, setting, with_spellings
from fairlab.store.cells import read_cell
from fairlab.sweep.grid import Grid
from fairlab.sweep.job import Job
from fairlab.sweep.plan import Task, make_plan
from fairlab.sweep.resources import check_one_process, share_out
from fairlab.sweep.slurm import jobs_folder

_MOST_NAMED = 20  # the terminal names this many cells that failed alike, and the report all


def run_sweep(
    arguments: list[str], context: HydraContext, config: DictConfig, max_jobs: int | None
) -> None:
    """Run the cells that `arguments` describe and that have no result yet, and write the report."""
    if any(line.startswith("hydra.sweep.subdir=") for line in config.hydra.overrides.hydra):
        raise InputError("Cells are named for their settings. Leave hydra.sweep.subdir out.")
    if max_jobs is not None and (not isinstance(max_jobs, int) or max_jobs < 1):
        raise InputError("hydra.sweeper.max_jobs must be a whole number of at least 1.")
    shown = Path(config.hydra.sweep.dir)
    root = shown.resolve()
    grid = Grid(arguments, context.config_loader, config)
    indexed = {}
    for index, point in tqdm(grid, "Planning", len(grid), leave=False, delay=2, **_bar_options()):
        check_one_process(point.settings)
        indexed[index] = point
    points = [indexed[index] for index in sorted(indexed)]
    root.mkdir(parents=True, exist_ok=True)
    swept = [key.lstrip("+") for key, choices in grid.axes.items() if len(choices) > 1]
    folders, tasks = make_plan(points, swept, root)

    resume = f"To resume, repeat the command with {setting('hydra.sweep.dir', shown)}"
    print(f"{len(folders)} cells, {len(tasks)} to run. {resume}", flush=True)
    try:
        if tasks:
            _launch(tasks, points[0].overrides, root, context, config, max_jobs)
    except (KeyboardInterrupt, SystemExit):  # Lightning turns signals into exits
        sys.exit(f"Interrupted. {resume}")
    except Exception as error:  # a worker died, or the cluster can't be reached
        print(f"The launcher stopped: {error!r}", file=sys.stderr)
    options = (name for point in points for name in point.settings["dataset"])
    succeeded = _summarise(folders, dataset_spellings(options))

    from fairlab.report.sweep_report import write_report  # slow to import

    print("\n".join(write_report(shown, shown)))
    if not succeeded:
        sys.exit(1)


def _launch(
    tasks: list[Task],
    overrides: tuple[str, ...],
    root: Path,
    context: HydraContext,
    config: DictConfig,
    max_jobs: int | None,
) -> None:
    """Cut the tasks into batches, and have Hydra's launcher run a job for each batch.

    A launcher composes a config for each job, which the job then ignores. So `overrides` can be
    those of any cell.
    """
    shares = share_out(config.hydra.launcher, tasks, max_jobs)
    if "n_jobs" in config.hydra.launcher:
        config.hydra.launcher.n_jobs = shares.workers
    places = {k: v for k, v in os.environ.items() if k.startswith("FAIRLAB_")}
    with jobs_folder(root, config.hydra.launcher) as folder:
        job = Job(folder, Path.cwd(), places, shares.gpus)
        bounds = [number * len(tasks) // shares.jobs for number in range(shares.jobs + 1)]
        for number, (start, stop) in enumerate(pairwise(bounds)):
            job.assign(number, tasks[start:stop])
        launcher = Plugins.instance().instantiate_launcher(context, job, config)
        line = [*overrides, override("hydra.sweep.dir", root), "hydra.sweep.subdir=."]
        with env_override(shares.environment), _progress(job, len(tasks)):
            outcomes = launcher.launch([line] * shares.jobs, initial_job_idx=0)
    for outcome in outcomes:
        _ = outcome.return_value  # raises what a job raised outside its cells


@contextmanager
def _progress(job: Job, total: int) -> Iterator[None]:
    """Show a bar of the cells that have ended, in whichever process they ran."""
    over = Event()

    def follow() -> None:
        with tqdm(total=total, desc="Cells", miniters=1, smoothing=0, **_bar_options()) as bar:
            while not over.wait(1):
                bar.update(job.ended() - bar.n)
            bar.update(job.ended() - bar.n)

    (thread := Thread(target=follow)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _bar_options() -> dict[str, Any]:
    """A terminal's bar is redrawn twice a second, and a log file's once a minute."""
    return {"unit": "cell", "mininterval": 0.5 if sys.stderr.isatty() else 60}


def _summarise(folders: list[Path], spellings: dict[str, str]) -> bool:
    """List the cells without a result by their reason, and say whether the sweep succeeded.

    It did if some cell has finished, and every other one has too or was refused.
    """
    reasons = defaultdict(list)
    for cell in map(read_cell, folders):
        kept = " The earlier result is kept." if cell.earlier else ""
        reasons[cell.status, with_spellings(str(cell.error), spellings) + kept].append(cell.folder)
    for (status, error), alike in reasons.items():
        if status != "ok":
            names = [folder.name for folder in alike[:_MOST_NAMED]]
            if len(alike) > _MOST_NAMED:
                names.append(f"and {len(alike) - _MOST_NAMED} more")
            print(f"{len(alike)} {status}: {error}", *names, sep="\n    ", file=sys.stderr)
    return {status for status, _ in reasons} - {"refused"} == {"ok"}
