"""Chooses the model of a run whose settings name none."""

from functools import cache

import yaml

from fairlab.run.combinations import suits_trees, trait
from fairlab.speed.garbage import without_collection
from fairlab.store.places import CONF
from fairlab.targets import Settings


def with_default_model(settings: Settings) -> Settings:
    """A user's table gets `auto` where the learner can grow trees, except in an ensemble."""
    if settings["run"]["model"] is not None:
        return settings
    with without_collection():  # a trait is read off a class, whose import may bring torch
        is_auto = trait(settings["dataset"], "is_users") and suits_trees(settings)
        is_auto = is_auto and not trait(settings["defense"], "separates_sources")
    name = "auto" if is_auto else "linear"
    model = _read("trees") | _read("auto") if is_auto else _read("linear")
    run = settings["run"] | {"model": name}
    return settings | {"run": run, "model": model | settings.get("model", {})}


@cache
def _read(name: str) -> Settings:
    fields = yaml.safe_load((CONF / "model" / f"{name}.yaml").read_text(encoding="utf-8"))
    return {key: value for key, value in fields.items() if key != "defaults"}
