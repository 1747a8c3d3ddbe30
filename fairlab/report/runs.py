"""The cells of a folder, labelled so that unlike runs are never averaged.

Every setting belongs to one of four things: the study (the data, the threat and the criterion),
the method (what is done about them), the adversary, or the seed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from fairlab.errors import InputError, suggest
from fairlab.report import paths
from fairlab.report.naming import PAPER_ADVERSARIES, Label, label
from fairlab.store.cells import RESULT, Cell
from fairlab.store.settings import flatten, method_name

_STUDY = (  # the settings that begin like these belong to the study
    *("dataset.", "split.", "sources.count", "sources.corrupted", "run.protocol", "protocol."),
    "fairness.constraint",
)
_NAMES = {"run.strategy", "run.adversary", "run.dataset"}  # these begin the labels
_WITHOUT_SAY = (  # the settings that begin like these don't change a result
    *("logger.", "objective", "callbacks.model_checkpoint.", "resume", "save_features"),
    *("cuda_graphs", "trainer.enable_", "trainer.log_", "trainer.profiler"),
)
_STRENGTH = "adversary.strength"


@dataclass(frozen=True)
class Run:
    """A cell with its labels."""

    study: Label
    method: Label
    adversary: Label
    seed: int
    status: str  # a cell's, or "repeated"
    error: str | None
    folder: str  # below the report's root
    choices: Mapping[str, str]  # the option of each config group
    settings: Mapping[str, Any]  # those that have a say in the result and a value, by dotted key
    result: Mapping[str, Any]  # empty unless the cell finished

    def get(self, key: str) -> Any:
        """An entry of the result, such as "test.accuracy", or None."""
        section, _, name = key.partition(".")
        return (self.result.get(section) or {}).get(name)

    @property
    def constraint(self) -> str:
        return self.settings.get("fairness.constraint", "demographic_parity")

    @property
    def is_oracle(self) -> bool:
        return self.choices["defense"] == "oracle"

    @property
    def faced_a_published_attack(self) -> bool:
        """Whether the adversary is one of the FLEA paper's, at its full strength."""
        return self.adversary.name in PAPER_ADVERSARIES and self.settings.get(_STRENGTH, 1) == 1


def read_runs(cells: Sequence[Cell], root: Path) -> list[Run]:
    """The cells as runs, sorted by their labels.

    Of several runs with the same settings, all but the newest get the status "repeated".
    """
    cells = sorted(cells, key=lambda c: (c.folder / RESULT).stat().st_mtime if c.result else 0)
    choices = [cell.settings["run"] for cell in cells]
    settings = _plain_settings(cells)
    parts = zip(*map(_divide, settings, _origins(cells)), strict=True)
    of_study, of_method, of_adversary = parts
    studies = label(list(map(_dataset_name, choices, settings)), of_study, most_axes=len(_STUDY))
    methods = label(_method_names(choices), of_method, within=studies)
    attacks = label([chosen["adversary"] for chosen in choices], of_adversary, within=studies)
    attacks = list(map(_with_strength, attacks, settings))

    runs, seen = [], set()
    for index, cell in reversed(list(enumerate(cells))):
        place = studies[index], methods[index], attacks[index], cell.settings["seed"]
        status, error = cell.status, cell.error and paths.without_folders(str(cell.error))
        if place in seen:
            status, error = "repeated", "Another run has the same settings."
        seen.add(place)
        folder = cell.folder.relative_to(root).as_posix()
        runs.append(
            Run(*place, status, error, folder, choices[index], settings[index], cell.result)
        )
    return sorted(runs, key=lambda r: (r.study.order, r.method.order, r.adversary.order, r.seed))


def renamed(runs: Sequence[Run], names: Mapping[str, str]) -> list[Run]:
    """The runs with the user's names for methods and datasets."""
    labels = dict.fromkeys(one for run in runs for one in (run.method, run.study))
    known = dict.fromkeys(name for one in labels for name in (one.name, one.family))
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"No method or dataset is called {unknown[0]!r}. {suggest(unknown[0], known)}"
        )
    new = {one: one.renamed(names) for one in labels}
    if len({one.family for one in new.values()}) < len({one.family for one in labels}):
        raise InputError("Two methods or datasets would have the same name. Give each its own.")
    return [replace(run, method=new[run.method], study=new[run.study]) for run in runs]


def _plain_settings(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """Each cell's settings: flat, hashable, spelt alike in every version, and with no full path."""
    flat = [flatten(cell.settings) for cell in cells]
    values = (v if isinstance(v, list) else [v] for settings in flat for v in settings.values())
    texts = {item for items in values for item in items if isinstance(item, str)}
    spelling = paths.tails(filter(paths.is_absolute, texts))
    spelling |= {text: text.rpartition(".")[2] for text in texts if text.startswith("fairlab.")}

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        if isinstance(value, dict):
            return paths.without_folders(str(value))
        return spelling.get(value, value)

    return [{k: plain(v) for k, v in own.items() if _has_a_say(k, v, own)} for own in flat]


def _has_a_say(key: str, value: Any, settings: Mapping[str, Any]) -> bool:
    """Whether a setting can make its run unlike another."""
    if value is None or key.startswith(_WITHOUT_SAY):
        return False
    if key == "defense.scores":  # all three are FLEA itself, and fewer an ablation
        return sorted(value) != ["disbalance", "discrepancy", "disparity"]
    if key == _STRENGTH:
        return settings["run.adversary"] != "identity"
    return not ((key == "seed" or key.endswith(".seed")) and value == settings["seed"])


def _divide(settings: dict[str, Any], origin: dict[str, str]) -> tuple[dict, dict, dict]:
    """The settings of the study, the method and the adversary."""
    if "learner.constraint" in settings:  # where the two differ, the learner's was in effect
        settings["fairness.constraint"] = settings["learner.constraint"]
    study, method, adversary = dict(origin), {}, {}
    for key, value in settings.items():
        if key.startswith(_STUDY):
            study[key] = value
        elif key.startswith("adversary."):
            adversary[key] = value
        elif key not in _NAMES:
            method[key] = value
    return study, method, adversary


def _origins(cells: Sequence[Cell]) -> list[dict[str, str]]:
    """fairlab's version and a hash of the data. An unfinished cell takes the newest of its kind."""
    own = [
        {
            "version": (cell.result.get("versions") or {}).get("fairlab", ""),
            "data": (cell.result.get("dataset") or {}).get("digest", "")[:6],
        }
        for cell in cells
    ]
    kinds = [repr(cell.settings.get("dataset")) for cell in cells]
    newest = dict(zip(kinds, own, strict=True))
    for origin in newest.values():
        origin["version"] = origin["version"] or own[-1]["version"]
    return [o if cell.result else newest[k] for cell, o, k in zip(cells, own, kinds, strict=True)]


def _dataset_name(choices: Mapping[str, str], settings: Mapping[str, Any]) -> str:
    """A user's table goes by its file's name."""
    path = settings.get("dataset.path")
    stem = PurePosixPath(path).stem if isinstance(path, str) and "*" not in path else ""
    return stem or choices["dataset"]


def _method_names(choices: Sequence[dict[str, str]]) -> list[str]:
    """Strategies' names, unless an override of the defense or learner has made them untrue."""
    defended = {run["learner"] for run in choices if run["defense"] != "none"}
    untrue = {run["strategy"] for run in choices if method_name(run) != run["strategy"]}

    def name(run: dict[str, str]) -> str:
        if run["learner"] not in defended:
            return run["learner"] if run["strategy"] in untrue else run["strategy"]
        if method_name(run) == run["strategy"]:
            return run["strategy"]
        return f"{'pooled' if run['defense'] == 'none' else run['defense']} + {run['learner']}"

    return list(map(name, choices))


def _with_strength(attack: Label, settings: Mapping[str, Any]) -> Label:
    """A weakened attack says so, even where no run has another strength."""
    strength = settings.get(_STRENGTH, 1)
    if strength == 1 or "strength=" in str(attack):
        return attack
    return replace(attack, family=f"{attack.family} (strength={strength})")
