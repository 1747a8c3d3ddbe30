"""Which parts go together, by what each declares on its class or function."""

from collections.abc import Iterator
from functools import cache

import yaml

from fairlab.fitting.criteria import PARITY
from fairlab.store.places import CONF
from fairlab.targets import Settings, trait

_BUILT_IN_WEIGHTINGS = "fairlab.surgery.weightings."  # with one loss, these change nothing


def refusal_of(settings: Settings, held: str | None = None) -> str | None:
    """Why two parts don't go together, with the nearest choice that works, or None if all do.

    `held` is "tables" or "pictures" once the data is loaded, since a dataset need not declare it.
    """
    return next(_conflicts(settings, held or trait(settings["dataset"], "yields")), None)


def _conflicts(settings: Settings, held: str | None) -> Iterator[str]:
    run, model, learner, defense = (settings[k] for k in ("run", "model", "learner", "defense"))
    the_model, the_learner, the_defense = (f"{k}={run[k]}" for k in ("model", "learner", "defense"))
    if held and (read := trait(model, "reads")) and held != read:
        holding, suited = ("a table", "mlp") if held == "tables" else (held, "cnn")
        yield f"{the_model} reads {read}, and {run['dataset']} holds {holding}. Use model={suited}."
    if trait(learner, "shapes_features") and trait(model, "is_solved"):
        yield (
            f"{the_learner} shapes a representation, and {the_model} has none. "
            "Use model=mlp, or learner=adversarial."
        )
    if trait(model, "is_trees") and not _suits_trees(learner):
        remedy = "Use model=linear or model=mlp, or learner=regularized with fairness.max_gap."
        if trait(learner, "grows_trees"):
            remedy = "Set fairness.max_gap in place of fairness.weight, or use model=linear."
        yield f"{the_learner} has a loss of its own, which trees can't follow. {remedy}"
    for key in ("confidence", "min_ratio", "strata", "monotone"):
        if settings["fairness"][key] is not None and key not in learner:
            yield (
                f"{the_learner} can't promise what fairness.{key} asks for. "
                "Use learner=regularized or learner=postprocessed."
            )
    if names_columns(settings["fairness"]) and not is_solved(model, learner):
        yield f"strata and monotone need trees or a linear model, not {the_model}. Use model=auto."
    if settings["class_weight"] is not None and "class_weight" not in learner:
        yield f"{the_learner} takes no class_weight. Use learner=regularized or plain."
    is_built_in = str(settings["weighting"].get("_target_")).startswith(_BUILT_IN_WEIGHTINGS)
    if not is_built_in and not takes_weighting(learner, settings["weighting"]):
        yield f"{the_learner} has no use for a weighting. Use strategy=pcgrad."

    if trait(defense, "separates_sources") and trait(learner, "shapes_features"):
        yield (
            f"{the_learner} shapes one representation, and {the_defense} has one for each source. "
            "Use defense=flea, or learner=regularized."
        )
    if trait(defense, "separates_sources") and trait(learner, "compares_sources"):
        yield (
            f"{the_learner} weighs all sources' rows together, and each member of {the_defense} "
            "sees only one source. Use defense=none, or learner=regularized."
        )
    is_unknown = trait(settings["dataset"], "is_users") and trait(
        settings["adversary"], "is_harmless"
    )
    if is_unknown and trait(defense, "needs_the_truth"):
        yield (
            f"{run['defense']} needs to know which sources are corrupted, and nobody does on your "
            "own data. Use strategy=consensus, or inject an attack such as adversary=flip_label."
        )


def ignored_settings(settings: Settings) -> list[str]:
    """A sentence for each `fairness.*` setting that was given and that the learner doesn't take."""
    unset = {"max_gap": None, "weight": None, "constraint": PARITY}
    return [
        f"learner={settings['run']['learner']} ignores fairness.{key}={value}. "
        "To apply it, use learner=regularized."
        for key, default in unset.items()
        if (value := settings["fairness"][key]) != default and key not in settings["learner"]
    ]


def with_default_model(settings: Settings) -> Settings:
    """Where no model is named, that is `linear`, or `auto` for one model of a user's table."""
    if settings["run"]["model"] is not None:
        return settings
    is_auto = trait(settings["dataset"], "is_users") and _suits_trees(settings["learner"])
    is_auto = is_auto and not trait(settings["defense"], "separates_sources")
    model = _model_option("trees") | _model_option("auto") if is_auto else _model_option("linear")
    run = settings["run"] | {"model": "auto" if is_auto else "linear"}
    return settings | {"run": run, "model": model | settings.get("model", {})}


@cache
def _model_option(name: str) -> Settings:
    fields = yaml.safe_load((CONF / "model" / f"{name}.yaml").read_text(encoding="utf-8"))
    return {key: value for key, value in fields.items() if key != "defaults"}


def _suits_trees(learner: Settings) -> bool:
    """Whether the learner, as it is set, needs no gradients."""
    wants_penalty = learner.get("weight") is not None and learner.get("max_gap") is None
    return trait(learner, "grows_trees") and not wants_penalty


def takes_weighting(learner: Settings, weighting: Settings) -> bool:
    """Whether the learner has losses to join, and its own settings don't say how."""
    return trait(learner, "own_losses", True) and learner.get("weighting", weighting) == weighting


def is_solved(model: Settings, learner: Settings) -> bool:
    """Whether the model is fitted to all rows at once."""
    return trait(model, "is_solved") and not trait(learner, "own_losses", True)


def names_columns(fairness: Settings) -> bool:
    """Whether the rule needs a table's columns as they are."""
    return fairness["strata"] is not None or bool(fairness["monotone"])
