"""Finds the folder that a cell already has in a sweep, also from another version of fairlab."""

import json
from collections import defaultdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fairlab.store.cells import read_plan
from fairlab.store.digests import digest
from fairlab.store.settings import flatten
from fairlab.sweep.grid import Point

_ID_LENGTH = 10
_CHOICES = "dataset", "adversary", "defense", "learner", "model", "strategy"


def identity(settings: dict[str, Any]) -> str:
    """The hash that ends the name of a cell's folder."""
    return digest(json.dumps(settings, sort_keys=True))[:_ID_LENGTH]


@cache
def this_version() -> str:
    return version("fairlab")


def find_folders(points: dict[str, Point], root: Path) -> dict[str, Path]:
    """The folders that `root` already has for these cells. Both go by the cells' identities."""
    present = {path.name[-_ID_LENGTH:]: path for path in root.iterdir() if path.is_dir()}
    found = {name: present.pop(name) for name in points.keys() & present.keys()}
    if len(found) == len(points):
        return found

    older: dict[str, dict[Path, dict[str, Any]]] = defaultdict(dict)
    for folder in present.values():
        if not (plan := read_plan(folder)):
            continue
        if (name := identity(plan["settings"])) in points:  # an earlier sweep has adopted it
            found.setdefault(name, folder)
        elif plan.get("version") != this_version():
            older[_choices(plan["settings"])][folder] = flatten(plan["settings"])
    for name, point in points.items():
        candidates = older[_choices(point.settings)]
        if name not in found and (same := _same_cell(point, candidates)):
            found[name] = same
            del candidates[same]
    return found


def _choices(settings: dict[str, Any]) -> str:
    return repr([settings["seed"], *(settings["run"].get(key) for key in _CHOICES)])


def _same_cell(point: Point, candidates: dict[Path, dict[str, Any]]) -> Path | None:
    """The one of another version's cells that is this cell, or None if that is not certain.

    It has every value that the command gives, and agrees in all other settings that both versions
    have. Of several such cells, it is the one whose set of keys is nearest.
    """
    now = flatten(point.settings)
    given = {line.partition("=")[0].lstrip("+~") for line in point.overrides}
    given |= {f"run.{key}" for key in given}
    unshared = {
        folder: len(then.keys() ^ now.keys())
        for folder, then in candidates.items()
        if all(key in then and then[key] == now[key] for key in given & now.keys())
        and all(_agrees(key, then[key], now[key]) for key in then.keys() & now.keys())
    }
    nearest = [folder for folder, count in unshared.items() if count == min(unshared.values())]
    return nearest[0] if len(nearest) == 1 else None


def _agrees(key: str, then: Any, now: Any) -> bool:
    """Whether two versions mean the same by their values of a key that the command leaves alone."""
    if key.endswith("_target_") and all(str(path).startswith("fairlab.") for path in (then, now)):
        return True  # the class has moved
    return (
        then in (now, None)  # null stood for a default that is now written out
        or key.startswith("protocol.")  # these act only through the keys that refer to them
        or (key, then, now) == ("run.weighting", "pcgrad", "sum")  # an unused default has changed
    )
