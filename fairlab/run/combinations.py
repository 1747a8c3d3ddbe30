"""Refuses parts that have no meaning together, by what each declares on its class or function."""

from typing import Any

from fairlab.errors import InputError
from fairlab.fitting.criteria import PARITY
from fairlab.targets import Settings, imported

_BUILT_IN_WEIGHTINGS = "fairlab.surgery.weightings."  # with one loss, these change nothing
_SUITED = {"tables": "mlp", "pictures": "cnn"}


def check_pairs(settings: Settings) -> None:
    """Raise `InputError`, with the nearest choice that works, if two parts don't go together."""
    run = settings["run"]
    model, learner, defense = (f"{part}={run[part]}" for part in ("model", "learner", "defense"))
    check_inputs(settings, trait(settings["dataset"], "yields"))
    shapes_features = trait(settings["learner"], "shapes_features")
    if shapes_features and trait(settings["model"], "is_solved"):
        raise InputError(
            f"{learner} shapes a representation, and {model} has none. "
            "Use model=mlp, or learner=adversarial."
        )
    if trait(settings["model"], "is_trees") and not suits_trees(settings):
        remedy = "Use model=linear or model=mlp, or learner=regularized with fairness.max_gap."
        if trait(settings["learner"], "grows_trees"):
            remedy = "Set fairness.max_gap in place of fairness.weight, or use model=linear."
        raise InputError(f"{learner} has a loss of its own, which trees can't follow. {remedy}")
    for key in ("confidence", "min_ratio", "strata", "monotone"):
        if settings["fairness"][key] is not None and key not in settings["learner"]:
            raise InputError(
                f"{learner} can't promise what fairness.{key} asks for. Use learner=regularized or "
                "learner=postprocessed."
            )
    if names_columns(settings) and not is_solved(settings):
        raise InputError(
            f"strata and monotone need trees or a linear model, not {model}. Use model=auto."
        )
    if settings["class_weight"] is not None and "class_weight" not in settings["learner"]:
        raise InputError(f"{learner} takes no class_weight. Use learner=regularized or plain.")
    is_built_in = str(settings["weighting"].get("_target_")).startswith(_BUILT_IN_WEIGHTINGS)
    if not is_built_in and not takes_weighting(settings):
        raise InputError(f"{learner} has no use for a weighting. Use strategy=pcgrad.")

    if trait(settings["defense"], "separates_sources"):
        if shapes_features:
            raise InputError(
                f"{learner} shapes one representation, and {defense} has one for each source. "
                "Use defense=flea, or learner=regularized."
            )
        if trait(settings["learner"], "compares_sources"):
            raise InputError(
                f"{learner} weighs all sources' rows together, and each member of {defense} sees "
                "only one source. Use defense=none, or learner=regularized."
            )
    truth_is_unknown = trait(settings["dataset"], "is_users") and is_harmless(settings)
    if truth_is_unknown and trait(settings["defense"], "needs_the_truth"):
        raise InputError(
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


def check_inputs(settings: Settings, held: str | None) -> None:
    """Refuse a model that can't read what the dataset holds: "tables", "pictures", or None."""
    run, read = settings["run"], trait(settings["model"], "reads")
    if held and read and held != read:
        raise InputError(
            f"model={run['model']} reads {read}, and {run['dataset']} holds "
            f"{held.replace('tables', 'a table')}. Use model={_SUITED[held]}."
        )


def suits_trees(settings: Settings) -> bool:
    """Whether the learner, as it is set, needs no gradients."""
    learner = settings["learner"]
    wants_penalty = learner.get("weight") is not None and learner.get("max_gap") is None
    return bool(trait(learner, "grows_trees")) and not wants_penalty


def takes_weighting(settings: Settings) -> bool:
    """Whether the learner has losses to join, and its own settings don't say how."""
    own = settings["learner"].get("weighting", settings["weighting"])
    return trait(settings["learner"], "own_losses", True) and own == settings["weighting"]


def is_solved(settings: Settings) -> bool:
    """Whether the model is fitted to all rows at once."""
    takes_steps = trait(settings["learner"], "own_losses", True)
    return bool(trait(settings["model"], "is_solved")) and not takes_steps


def names_columns(settings: Settings) -> bool:
    """Whether the rule needs a table's columns as they are."""
    return settings["fairness"]["strata"] is not None or bool(settings["fairness"]["monotone"])


def is_harmless(settings: Settings) -> bool:
    """Whether the adversary leaves the data as it is."""
    return bool(trait(settings["adversary"], "is_harmless"))


def trait(part: Settings, name: str, default: Any = None) -> Any:
    """What the class or function that a part's `_target_` names declares."""
    try:
        return getattr(imported(part["_target_"]), name, default)
    except Exception:  # a broken module is no refusal: the run fails on it, and records why
        return default
