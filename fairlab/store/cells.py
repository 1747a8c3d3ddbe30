"""Reads back what runs and sweeps leave in their folders."""

import json
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

RESULT = "result.json"
CONFIG = "config.yaml"
MODEL = "model.pt"
TRAINING_STATE = "last.ckpt"
FEATURES = "features.npz"
TRACEBACK = "traceback.txt"
CONFIG_TITLE = "# The settings of a fairlab run.\n"
PLAN = "cell.json"  # what a sweep wants here: settings, fingerprint and any refusal
STAMP = ".fingerprint"  # hashes of the code and data behind the result, and of the run's files
DRAFT = ".rerun"  # the folder in which a finished cell runs again
LOCK = ".lock"  # held by the process that works in the folder


@dataclass(frozen=True)
class Cell:
    """One run, finished or only planned."""

    folder: Path
    status: str  # ok, failed, refused or missing
    error: str | None  # why it is not ok, or else a note that its result is an earlier one
    settings: dict[str, Any]  # empty if the folder's files can't be read
    result: dict[str, Any] = field(default_factory=dict)  # empty unless the status is ok
    earlier: dict[str, Any] = field(default_factory=dict)  # a finished result that awaits a rerun
    fingerprint: str | None = None  # of the code and data that a sweep last planned it with


def read_cell(folder: Path) -> Cell:
    """The cell in `folder`. Its status says whether it has the result that a sweep wants of it."""
    plan, result = read_plan(folder), _read(folder / RESULT)
    wanted = plan.get("fingerprint")
    cell = partial(Cell, folder, settings=(plan or result).get("settings", {}), fingerprint=wanted)
    if plan.get("refused"):
        return cell("refused", plan["refused"])
    if not result:
        is_damaged = (folder / RESULT).exists()
        return cell("missing", f"{RESULT} can't be read." if is_damaged else "It has not run.")
    if result.get("status") != "ok":
        return cell("failed", result.get("error"))
    if wanted and stamp_of(folder / DRAFT) == wanted:  # the stamp of a rerun that failed
        return cell("failed", _read(folder / DRAFT / RESULT).get("error"), earlier=result)
    if wanted and not stamp_of(folder).startswith(wanted):
        return cell("missing", "Its code or data has changed.", earlier=result)
    return cell("ok", None, result=result)


def read_cells(root: Path) -> list[Cell]:
    """Every cell at or below `root`.

    Results that await a rerun still count, until the first cell with the new code and data has
    finished. So a typo loses none of them, and old and new ones are never averaged.
    """
    folders = []
    for folder, inside, files in os.walk(root):
        if RESULT in files or PLAN in files:
            folders.append(folder)
        if PLAN in files:
            inside.clear()  # a cell's drafts and earlier runs are no cells
    cells = [read_cell(Path(folder)) for folder in sorted(folders)]
    renewed = {cell.fingerprint for cell in cells if cell.status == "ok"}
    return [_as_it_was(c) if c.earlier and c.fingerprint not in renewed else c for c in cells]


def _as_it_was(cell: Cell) -> Cell:
    note = f"This is an earlier result, since no rerun has finished. {cell.error}"
    return Cell(cell.folder, "ok", note, cell.earlier["settings"], cell.earlier)


def read_plan(folder: Path) -> dict[str, Any]:
    return _read(folder / PLAN)


def has_result(folder: Path) -> bool:
    """Whether a run has finished in the folder."""
    return _read(folder / RESULT).get("status") == "ok"


def outputs_in(folder: Path) -> list[Path]:
    """The files with the names that a run writes, its result first."""
    names = RESULT, MODEL, TRAINING_STATE, FEATURES, TRACEBACK, CONFIG
    return [folder / name for name in names if (folder / name).exists()]


def was_run_in(folder: Path) -> bool:
    """Whether the folder's `config.yaml` is a run's, and not a user's file of that name."""
    config = folder / CONFIG
    return config.is_file() and config.read_bytes().startswith(CONFIG_TITLE.strip().encode())


def stamp_of(folder: Path) -> str:
    try:
        return (folder / STAMP).read_text("ascii", "replace")
    except FileNotFoundError:
        return ""


def _read(path: Path) -> dict[str, Any]:
    """A plan or a result. It is empty if the file is missing, damaged or somebody else's."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and "settings" in content else {}
