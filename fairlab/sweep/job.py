"""What a launcher runs: a batch of cells, one after another in one process.

A finished cell runs again in a draft folder, and the draft replaces it only once it has finished.
"""

import os
import pickle
import shutil
import traceback
from collections.abc import Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig

from fairlab.errors import InputError
from fairlab.speed.garbage import lasting_imports
from fairlab.store import cells
from fairlab.store.cells import DRAFT, RESULT, STAMP
from fairlab.store.code import CodeDigests
from fairlab.store.files import write_text
from fairlab.sweep.plan import Task
from fairlab.targets import imported, targets_in


@dataclass(frozen=True)
class Job:
    """Hydra's task function for every job of a sweep. The job's number picks its batch."""

    folder: Path  # holds the batches, and a byte for each cell that has ended
    directory: Path  # where the sweep was started, which a cluster's workers change to
    environment: dict[str, str]
    gpus: list[str]  # the cards that the workers take in turn, if no scheduler assigns them

    def assign(self, tasks: Sequence[Task], jobs: int) -> None:
        """Store a batch of the tasks for each job."""
        for number in range(jobs):
            batch = tasks[number * len(tasks) // jobs : (number + 1) * len(tasks) // jobs]
            (self.folder / f"{number}.batch").write_bytes(pickle.dumps(batch))

    def ended(self) -> int:
        """How many cells have ended in all jobs so far."""
        return sum(path.stat().st_size for path in self.folder.glob("*.ended"))

    def __call__(self, _: DictConfig) -> None:
        if self.gpus:
            slot, _lock = claim_slot(self.folder)
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpus[slot % len(self.gpus)]
        batch = self.folder / f"{HydraConfig.get().job.num}.batch"
        tally = batch.with_suffix(".ended").open("ab", buffering=0)
        with tally, chdir(self.directory), env_override(self.environment):
            for task in _imported_as_planned(pickle.loads(batch.read_bytes())):
                run_cell(task)
                tally.write(b".")
        batch.unlink()


@cache
def claim_slot(folder: Path) -> tuple[int, FileLock]:
    """The lowest number that no other live process holds, and the lock that holds it.

    The cache keeps the lock until this process exits, so a worker stays on one card.
    """
    slot = 0
    while True:
        with suppress(Timeout):
            return slot, FileLock(folder / f"{slot}.slot").acquire(blocking=False).lock
        slot += 1


def _imported_as_planned(tasks: list[Task]) -> list[Task]:
    """Import what the cells need, so that later edits can't reach them.

    A cell whose code was edited since the plan is left out, and stays missing.
    """
    with lasting_imports():
        for name in {"fairlab.run.execute", *targets_in([task.settings for task in tasks])}:
            with suppress(Exception):  # the cell meets the same error, and records it
                imported(name)
    code_of = CodeDigests()
    return [task for task in tasks if code_of(targets_in(task.settings)) == task.code]


def run_cell(task: Task) -> None:
    """Run a cell, and mark it with the code and data that it met. Its errors stay in its folder."""
    from fairlab.run.execute import execute

    folder = task.folder
    with FileLock(folder / cells.LOCK):
        _accept_draft(folder)
        # Another process may have run the cell meanwhile, or a later sweep have planned it anew.
        if task.is_done() or cells.read_plan(folder).get("fingerprint") != task.fingerprint:
            return
        shutil.rmtree(folder / DRAFT, ignore_errors=True)
        place = folder / DRAFT if cells.has_result(folder) else folder
        _delete_run(place)
        try:
            result = execute(task.settings, place, quiet=True)
            stamp = replace(task, data=result["dataset"]["digest"]).stamp(place)
        except Exception as error:
            stamp = task.fingerprint
            if not isinstance(error, InputError):
                write_text(place / cells.TRACEBACK, traceback.format_exc())
        write_text(place / STAMP, stamp)
        _accept_draft(folder)


def _accept_draft(folder: Path) -> None:
    """Move a finished draft up. If that is interrupted, calling this again completes it."""
    draft = folder / DRAFT
    if not (cells.has_result(draft) and cells.stamp_of(draft)):
        return
    if (folder / RESULT).exists():
        _delete_run(folder)
    for path in sorted(draft.rglob("*")):
        place = folder / path.relative_to(draft)
        if path.is_dir():
            place.mkdir(exist_ok=True)
        elif path not in (draft / STAMP, draft / RESULT):
            path.replace(place)
    shutil.copyfile(draft / STAMP, folder / STAMP)
    (draft / RESULT).replace(folder / RESULT)
    shutil.rmtree(draft, ignore_errors=True)


def _delete_run(folder: Path) -> None:
    """The stamp goes first, since it vouches for the other files, and the result last."""
    events = folder.glob("events.out.tfevents.*")
    for path in [*folder.glob(STAMP), *events, *reversed(cells.outputs_in(folder))]:
        path.unlink()
