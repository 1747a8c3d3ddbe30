"""Gives each cell a folder, and finds out which cells are left to do."""

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fairlab.errors import InputError
from fairlab.run.checks import check_values
from fairlab.run.combinations import check_pairs
from fairlab.speed.garbage import lasting_imports
from fairlab.store.cells import DRAFT, FEATURES, MODEL, PLAN, RESULT, has_result, stamp_of
from fairlab.store.digests import digest
from fairlab.store.files import write_text
from fairlab.sweep.fingerprint import Fingerprints
from fairlab.sweep.grid import Point


@dataclass(frozen=True)
class Task:
    """A cell to run, with the hashes of the code and the data that it was planned with."""

    folder: Path
    settings: dict[str, Any]
    code: str
    data: str | None  # None if it could not be loaded

    @property
    def fingerprint(self) -> str:
        return f"{self.code} {self.data or ''}"

    def stamp(self, folder: Path) -> str:
        """What marks a folder as the outcome of this code and data, with its files intact."""
        files = (folder / name for name in (MODEL, FEATURES))
        return f"{self.fingerprint} {digest(*filter(Path.exists, files))}"

    def is_done(self) -> bool:
        return has_result(self.folder) and stamp_of(self.folder) == self.stamp(self.folder)


def make_plan(
    points: Iterable[Point], swept: Sequence[str], root: Path
) -> tuple[list[Path], list[Task]]:
    """Write each cell's `cell.json`, and return all cells' folders and the cells left to run.

    A folder's name ends in a hash of its settings, so cells with the same settings count once.
    """
    cells: dict[str, Point] = {}
    for point in points:
        cells.setdefault(digest(json.dumps(point.settings, sort_keys=True))[:10], point)
    existing = {path.name.rpartition("-")[2]: path for path in root.iterdir() if path.is_dir()}
    fingerprints, release = Fingerprints(), version("fairlab")
    folders, tasks = [], []
    for name, point in cells.items():
        settings = point.settings
        folder = existing.get(name) or root / f"{_label(point, swept)}-{name}"
        folders.append(folder)
        code = fingerprints.code(settings)
        # A finished cell is not checked, so a sweep with nothing left to do imports no torch.
        data = fingerprints.data(settings) if has_result(folder) else None
        is_done = Task(folder, settings, code, data).is_done()
        refusal = None if is_done else _refusal(settings)
        task = Task(folder, settings, code, None if refusal else fingerprints.data(settings))
        if not (is_done or refusal):
            tasks.append(task)
        elif (folder / DRAFT / RESULT).exists():  # a rerun for a change that was taken back
            shutil.rmtree(folder / DRAFT, ignore_errors=True)
        wanted = {"settings": settings, "fingerprint": task.fingerprint, "refused": refusal}
        write_text(folder / PLAN, json.dumps(wanted | {"version": release}))
    return folders, tasks


def _label(point: Point, swept: Sequence[str]) -> str:
    """The cell's choices and swept values, in characters that are safe in a path and a shell."""
    run = point.settings["run"]
    given = {key.lstrip("+"): v for key, _, v in (o.partition("=") for o in point.overrides)}
    method = ("defense", "learner") if given.keys() & {"defense", "learner"} else ("strategy",)
    parts = [run["dataset"], *(run[key] for key in method)]
    parts += [run["adversary"], *(run[key] for key in ("model", "protocol") if key in swept)]
    for key in swept:
        if key in given and key not in (*run, "seed"):
            value = re.split(r"[/\\]", given[key].rstrip("/'\""))[-1]
            parts.append(f"{key.rpartition('.')[2]}_{value[-30:]}")
    parts.append(f"seed{point.settings['seed']}")
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", "-".join(parts))[:120]  # a name has 255 bytes


def _refusal(settings: dict[str, Any]) -> str | None:
    """Why these choices have no meaning together. A bad number is a failure, not a refusal."""
    try:
        check_values(settings)
    except InputError:
        return None
    try:
        with lasting_imports():
            check_pairs(settings)
    except InputError as error:
        return str(error)
    return None
