"""Runs a finished cell again, and replaces its result only once the new one has finished."""

import shutil
from pathlib import Path

from fairlab.store.cells import CONFIG, DRAFT, RESULT, STAMP, has_result, outputs_in, stamp_of
from fairlab.store.digests import digest


def clear_workplace(folder: Path) -> Path:
    """Where a cell can run: its folder, or a draft inside it if there is a result to protect."""
    shutil.rmtree(folder / DRAFT, ignore_errors=True)
    if has_result(folder):
        (folder / DRAFT).mkdir(exist_ok=True)
        return folder / DRAFT
    for path in _run_files(folder):
        path.unlink()
    return folder


def accept_draft(folder: Path) -> None:
    """Move a finished draft up. If that is interrupted, calling this again completes it."""
    draft = folder / DRAFT
    if not (has_result(draft) and stamp_of(draft)):
        return
    if (folder / RESULT).exists():
        _retire(folder, draft)
    for path in sorted(draft.rglob("*")):
        place = folder / path.relative_to(draft)
        if path.is_dir():
            place.mkdir(exist_ok=True)
        elif path not in (draft / STAMP, draft / RESULT):
            path.replace(place)
    shutil.copyfile(draft / STAMP, folder / STAMP)
    (draft / RESULT).replace(folder / RESULT)
    shutil.rmtree(draft, ignore_errors=True)


def _retire(folder: Path, draft: Path) -> None:
    """Delete the earlier run, or keep it aside if its settings were not quite the draft's."""
    config = folder / CONFIG
    if config.exists() and digest(config) != digest(draft / CONFIG):
        (aside := folder / f"earlier-{digest(config)[:6]}").mkdir(exist_ok=True)
        for path in _run_files(folder):
            shutil.copy2(path, aside)
    for path in _run_files(folder):
        path.unlink()


def _run_files(folder: Path) -> list[Path]:
    """A run's files in the order in which to delete them.

    The stamp comes first, since it vouches for the others, and the result last.
    """
    events = folder.glob("events.out.tfevents.*")
    return [*folder.glob(STAMP), *events, *reversed(outputs_in(folder))]
