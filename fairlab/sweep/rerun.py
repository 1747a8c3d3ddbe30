"""Runs a finished cell again, and replaces its result only once the new one has finished."""

import shutil
from pathlib import Path

from fairlab.store.cells import DRAFT, RESULT, STAMP, has_result, outputs_in, stamp_of


def place_to_run(folder: Path) -> Path:
    """Where a cell can run: its folder, or a draft inside it if there is a result to protect."""
    shutil.rmtree(folder / DRAFT, ignore_errors=True)
    if has_result(folder):
        (folder / DRAFT).mkdir(exist_ok=True)
        return folder / DRAFT
    _delete_run(folder)
    return folder


def accept_draft(folder: Path) -> None:
    """Move a finished draft up. If that is interrupted, calling this again completes it."""
    draft = folder / DRAFT
    if not (has_result(draft) and stamp_of(draft)):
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
    for path in [*folder.glob(STAMP), *events, *reversed(outputs_in(folder))]:
        path.unlink()
