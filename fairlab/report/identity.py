"""Which of a run's settings can make it unlike another, and what each of them belongs to."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from fairlab.report import paths
from fairlab.store.cells import Cell
from fairlab.store.settings import flatten

_OWNERS = {  # of the settings that begin like these. All others belong to the method.
    "study": (
        *("dataset.", "split.", "sources.count", "sources.corrupted", "run.protocol", "protocol."),
        "fairness.constraint",
    ),
    "adversary": ("adversary.",),
    "name": ("run.strategy", "run.adversary", "run.dataset"),  # these begin the labels
    None: (  # these don't change a result
        *("logger.", "objective", "callbacks.model_checkpoint.", "resume", "save_features"),
        *("cuda_graphs", "trainer.enable_", "trainer.log_", "trainer.profiler"),
    ),
}


def plain_settings(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """Each cell's settings that have an effect: flat, hashable, and with no full path."""
    flat = [_with_effect(flatten(cell.settings, whole="monotone")) for cell in cells]
    values = {value for settings in flat for value in settings.values()}
    lists = [value for value in values if isinstance(value, tuple)]
    texts = {text for text in values.union(*lists) if isinstance(text, str)}
    spelling: dict[Any, Any] = paths.tails(filter(paths.is_absolute, texts))
    spelling |= {text: text.rpartition(".")[2] for text in texts if text.startswith("fairlab.")}
    spelling |= {value: tuple(spelling.get(item, item) for item in value) for value in lists}
    return [{key: spelling.get(value, value) for key, value in own.items()} for own in flat]


def owned_by(owner: str, settings: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Of each run's settings, those of the "study", the "method" or the "adversary"."""
    return [{k: value for k, value in own.items() if _owner(k) == owner} for own in settings]


@cache
def _owner(key: str) -> str | None:
    return next((owner for owner, starts in _OWNERS.items() if key.startswith(starts)), "method")


def _with_effect(settings: dict[str, Any]) -> dict[str, Any]:
    if sorted(settings.get("defense.scores") or ()) == ["disbalance", "discrepancy", "disparity"]:
        del settings["defense.scores"]  # all three are FLEA itself, and fewer an ablation
    if settings["run.adversary"] == "identity":
        settings.pop("adversary.strength", None)
    if settings.get("learner.constraint"):  # where the two differ, the learner's was in effect
        settings["fairness.constraint"] = settings["learner.constraint"]
    return {
        key: _hashable(value)
        for key, value in settings.items()
        if value not in (None, {}) and _owner(key)
        if not (value == settings["seed"] and f".{key}".endswith(".seed"))
    }


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        entries = ", ".join(sorted(f"{key}: {entry}" for key, entry in value.items()))
        return paths.without_folders(f"{{{entries}}}")
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
