"""Gives each cell a folder, and finds out which cells are left to do."""

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from fairlab.run.combinations import refusal_of
from fairlab.speed.garbage import lasting_imports
from fairlab.store.cells import DRAFT, FEATURES, MODEL, PLAN, RESULT, has_result, stamp_of
from fairlab.store.code import CodeDigests
from fairlab.store.digests import digest
from fairlab.store.files import write_text
from fairlab.sweep.grid import Point
from fairlab.targets import Settings, build, targets_in


@dataclass(frozen=True)
class Task:
    """A cell to run, with the hashes of the code and the data that it was planned with."""

    folder: Path
    settings: Settings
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
    root.mkdir(parents=True, exist_ok=True)
    existing = {path.name.rpartition("-")[2]: path for path in root.iterdir() if path.is_dir()}
    code_of, release = CodeDigests(), version("fairlab")
    datasets: dict[str, str | None] = {}
    folders, tasks = [], []
    for name, point in cells.items():
        settings = point.settings
        folders.append(folder := existing.get(name) or root / f"{_label(point, swept)}-{name}")
        # A finished cell is not checked, so a sweep with nothing left to do imports no torch.
        with lasting_imports():
            refusal = None if has_result(folder) else refusal_of(settings)
        data = None if refusal else _data_digest(settings["dataset"], datasets)
        task = Task(folder, settings, code_of(targets_in(settings)), data)
        if not (refusal or task.is_done()):
            tasks.append(task)
        elif (folder / DRAFT / RESULT).exists():  # a rerun for a change that was taken back
            shutil.rmtree(folder / DRAFT, ignore_errors=True)
        wanted = {"settings": settings, "fingerprint": task.fingerprint, "refused": refusal}
        write_text(folder / PLAN, json.dumps(wanted | {"version": release}))
    return folders, tasks


def _data_digest(dataset: Settings, known: dict[str, str | None]) -> str | None:
    """A hash of the rows that a dataset's loader returns, or None if it fails."""
    if (key := repr(dataset)) not in known:
        known[key] = None
        with suppress(Exception):  # the cell meets the same error, and records it
            known[key] = build(dataset).digest
    return known[key]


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
