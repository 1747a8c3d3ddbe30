"""What a launcher runs: a batch of cells, one after another in one process."""

import os
import pickle
import traceback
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
from fairlab.store.cells import LOCK, STAMP, TRACEBACK, read_plan
from fairlab.store.files import write_text
from fairlab.sweep.fingerprint import Fingerprints
from fairlab.sweep.plan import Task
from fairlab.sweep.rerun import accept_draft, place_to_run
from fairlab.targets import imported, targets_in


@dataclass(frozen=True)
class Job:
    """Hydra's task function for every job of a sweep. The job's number picks its batch."""

    folder: Path  # holds the batches, and a byte for each cell that has ended
    directory: Path  # where the sweep was started, which a cluster's workers change to
    environment: dict[str, str]
    gpus: tuple[str, ...]  # the cards that the workers take in turn, if no scheduler assigns them

    def assign(self, number: int, batch: list[Task]) -> None:
        """Store the batch that the job with this number will run."""
        (self.folder / f"{number}.batch").write_bytes(pickle.dumps(batch))

    def ended(self) -> int:
        """How many cells have ended in all jobs so far."""
        return sum(path.stat().st_size for path in self.folder.glob("*.ended"))

    def __call__(self, _: DictConfig) -> None:
        number = HydraConfig.get().job.num
        if self.gpus:
            slot, _lock = claim_slot(self.folder)
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpus[slot % len(self.gpus)]
        batch = self.folder / f"{number}.batch"
        with chdir(self.directory), env_override(self.environment):
            tasks = pickle.loads(batch.read_bytes())
            for task, code in zip(tasks, _import_code(tasks), strict=True):
                run_cell(task, code)
                with (self.folder / f"{number}.ended").open("ab") as tally:
                    tally.write(b".")
        batch.unlink()


@cache
def claim_slot(folder: Path) -> tuple[int, FileLock]:
    """The lowest number that no other live process holds, and the lock that holds it.

    The cache keeps the lock until this process exits, so a worker stays on one card.
    """
    slot = 0
    while True:
        lock = FileLock(folder / f"{slot}.slot")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return slot, lock
        slot += 1


def _import_code(tasks: list[Task]) -> list[str]:
    """Import what the cells need, so that later edits can't reach them. Returns each one's hash."""
    with lasting_imports():
        for name in {"fairlab.run.execute", *targets_in([task.settings for task in tasks])}:
            with suppress(Exception):  # the cell meets the same error, and records it
                imported(name)
    fingerprints = Fingerprints()
    codes = (fingerprints.code(task.settings) for task in tasks)
    # After an edit since the plan, some modules may be the old ones and some the new.
    return [
        code if code == task.code else "edited" for task, code in zip(tasks, codes, strict=True)
    ]


def run_cell(task: Task, code: str) -> None:
    """Run a cell, and mark it with the code and data that it met. Its errors stay in its folder."""
    from fairlab.run.execute import execute

    with FileLock(task.folder / LOCK):
        accept_draft(task.folder)
        # Another process may have run the cell meanwhile, or a later sweep have planned it anew.
        if task.is_done() or read_plan(task.folder).get("fingerprint") != task.fingerprint:
            return
        place = place_to_run(task.folder)
        try:
            result = execute(task.settings, place, quiet=True)
            stamp = replace(task, code=code, data=result["dataset"]["digest"]).stamp(place)
        except Exception as error:
            stamp = task.fingerprint
            if not isinstance(error, InputError):
                (place / TRACEBACK).write_text(traceback.format_exc(), "utf-8", "backslashreplace")
        write_text(place / STAMP, stamp)
        accept_draft(task.folder)
