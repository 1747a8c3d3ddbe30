"""The table that a report is built on, with a row for each run.

Its columns are a run's study, method and adversary, its scores in percent, and whatever else `_row`
names.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairlab.errors import InputError, suggest
from fairlab.report import naming
from fairlab.report.identity import owned_by, plain_settings
from fairlab.report.measures import GAPS
from fairlab.report.paths import without_folders
from fairlab.store.cells import RESULT, Cell, read_plan

CHOICES = ["dataset", "protocol", "strategy", "defense", "learner", "model"]
_SECTIONS = "test", "validation", "summary", "leakage", "retained", "fairness", "model", "seconds"
_PERCENTAGES = {
    "accuracy": "test.accuracy",
    "majority": "test.majority_accuracy",
    "validation_accuracy": "validation.accuracy",
    "validation_majority": "validation.majority_accuracy",
    "leakage": "leakage.worst",
    "leakage_low": "leakage.low",
    "leakage_high": "leakage.high",
    "validation_leakage": "leakage.validation_worst",
    "chance": "leakage.chance",
    "label_alone": "leakage.label_only",
    "own_group_head": "leakage.adversary",
    "neighbours": "retained.neighbours",
    "attributes": "retained.attributes",
}


def read_runs(cells: Sequence[Cell], root: Path) -> pd.DataFrame:
    """A row for each cell, labelled so that unlike runs are never averaged, and sorted by label.

    Of several runs with the same settings, all but the newest get the status "repeated". The index
    rises with the time at which a run finished.
    """
    cells = sorted(cells, key=lambda c: (c.folder / RESULT).stat().st_mtime if c.result else 0)
    settings = plain_settings(cells)
    runs = pd.DataFrame([_row(c, own, root) for c, own in zip(cells, settings, strict=True)])

    def with_origin(parts: Sequence[dict], column: str, *alike: Any) -> list[dict]:
        """Add where each run came from. An unfinished one goes with the newest that is `alike`."""
        newest = runs[column].groupby(list(alike), sort=False).transform("last")
        runs[column] = runs[column].fillna(newest).fillna(["", *runs[column].dropna()][-1])
        return [{column: value} | part for value, part in zip(runs[column], parts, strict=True)]

    data = pd.Series([repr(cell.settings.get("dataset")) for cell in cells])
    of_study = with_origin(owned_by("study", settings), "version", data)
    of_study = with_origin(of_study, "data", data, runs.version)
    runs["study"] = naming.label(list(map(naming.dataset_name, settings)), of_study, most_axes=None)
    names = pd.Series(naming.method_names([cell.settings["run"] for cell in cells]))
    of_method = with_origin(owned_by("method", settings), "code", runs.study, names)
    runs["method"] = naming.label(names, of_method, within=runs.study)
    attacks = naming.label(runs.attack, owned_by("adversary", settings), within=runs.study)
    runs["adversary"] = list(map(naming.with_strength, attacks, runs.strength))

    place = ["study", "method", "adversary", "seed"]
    is_repeated = runs.duplicated(place, keep="last")
    runs["status"] = runs.status.mask(is_repeated, "repeated")
    runs["error"] = runs.error.astype(object).mask(
        is_repeated, "Another run has the same settings."
    )
    return runs[::-1].sort_values(place)


def renamed(runs: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """The runs with the user's names for methods and datasets."""
    new = {one: one.renamed(names) for one in (*runs.method.unique(), *runs.study.unique())}
    known = dict.fromkeys(name for one in new for name in (one.name, one.family))
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"No method or dataset is called {unknown[0]!r}. {suggest(unknown[0], known)}"
        )
    if len({one.family for one in new.values()}) < len({one.family for one in new}):
        raise InputError("Two methods or datasets would have the same name. Give each its own.")
    return runs.assign(method=runs.method.map(new.get), study=runs.study.map(new.get))


def _row(cell: Cell, settings: Mapping[str, Any], root: Path) -> dict[str, Any]:
    """All that the report reads from a cell. Nothing else takes its result or settings apart."""
    result, stored = cell.result, dict(_scores(cell.result))
    test, data, versions = (result.get(name) or {} for name in ("test", "dataset", "versions"))
    constraint = settings.get("fairness.constraint", "demographic_parity")
    gap = f"test.{GAPS[constraint].field}"
    keys = _PERCENTAGES | {"gap": gap, "gap_low": f"{gap}.low", "gap_high": f"{gap}.high"}
    scores = {
        n: np.nan if stored.get(key) is None else 100 * stored[key] for n, key in keys.items()
    }
    if stored.get("leakage.width") == 1:  # a single bit hardly reveals more than the decision does
        scores["leakage"] = scores["validation_leakage"] = np.nan
    return {
        **{name: settings.get(f"run.{name}") for name in CHOICES},
        "attack": settings["run.adversary"],
        "strength": settings.get("adversary.strength", 1),
        "constraint": constraint,
        "seed": cell.settings["seed"],
        "status": cell.status,
        "error": cell.error and without_folders(str(cell.error)),
        "folder": cell.folder.relative_to(root).as_posix(),
        "finished": bool(result),
        "scored": not np.isnan(scores["accuracy"] + scores["gap"]),
        "version": versions.get("fairlab") if result else read_plan(cell.folder).get("version"),
        "code": versions.get("code", "")[:6] if result else None,
        "data": data.get("digest", "")[:6] if result else None,
        "libraries": repr(versions),
        "generated": bool(data.get("generated")),
        "scored_apart": bool(result.get("test_dropped")),  # on the sources that the run kept
        "outcome": repr([test, result.get("leakage")]) if result else None,
        "groups": test.get("groups") or {},
        "width": stored.get("leakage.width") or np.nan,
        "probed_a_pair": bool((result.get("leakage") or {}).get("pair")),
        **{name: result.get(name) or {} for name in ("sources", "curves", "notices")},
        **scores,
        "fairness": 100 - scores["gap"],
        "fairness_low": 100 - scores["gap_high"],
        "fairness_high": 100 - scores["gap_low"],
        "stored": stored,  # the scores as result.json has them
        "settings": settings,
    }


def _scores(result: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A result's single values by dotted key. An interval becomes a `.low` and a `.high`."""
    for section in _SECTIONS:
        for key, value in (result.get(section) or {}).items():
            if key.endswith(("interval", "intervals")):
                intervals = value if isinstance(value, dict) else {key: value}
                for name, limits in intervals.items():
                    stem = f"{section}.{name}".removesuffix("interval").rstrip("._")
                    yield from zip((f"{stem}.low", f"{stem}.high"), limits or (), strict=False)
            elif not isinstance(value, dict | list):
                yield f"{section}.{key}", value
    for key in ("kept", "corrupted", "flagged") if result else ():
        yield f"sources.{key}", "; ".join(map(str, (result.get("sources") or {}).get(key) or ()))
