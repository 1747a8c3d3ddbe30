"""The validation figure that a run returns to a Hydra sweeper."""

import math
from typing import Any

from fairlab.errors import InputError, suggest
from fairlab.fitting.criteria import GAPS
from fairlab.targets import Settings

_SCORES = "accuracy", "balanced_accuracy", "auc"
_FIGURES = *_SCORES, *GAPS.values(), "loss", "leakage"


def check_objective(settings: Settings) -> None:
    names = _names(settings)
    if unknown := [name for name in names if name not in _FIGURES]:
        raise InputError(f"There is no objective {unknown[0]!r}. {suggest(unknown[0], _FIGURES)}")
    if names and not settings["split"]["validation"]:
        raise InputError(
            "An objective is measured on validation rows, and this run has none. "
            "Set split.validation=0.1."
        )
    if settings["objective_max_gap"] is not None and not {*names} & {*_SCORES}:
        raise InputError("objective_max_gap needs a score to bound. Add objective=accuracy.")


def objective_of(settings: Settings, result: dict[str, Any]) -> float | list[float] | None:
    """The validation figures that `objective` names, or None if it names none.

    If the gap exceeds `objective_max_gap`, minus the excess takes the place of each score. That is
    below any real score, and still leads a sweeper toward smaller gaps.
    """
    if not (names := _names(settings)):
        return None
    leakage = (result["leakage"] or {}).get("validation_worst")
    figures: dict[str, Any] = (result["validation"] or {}) | {"leakage": leakage}

    def measured(name: str) -> float:
        if figures.get(name) is None:
            raise InputError(
                f"This run has no validation figure {name!r}. Choose another objective."
            )
        return figures[name]

    excess, most = -math.inf, settings["objective_max_gap"]
    if most is not None:
        excess = measured(GAPS[settings["fairness"]["constraint"]]) - most
    values = [-excess if excess > 0 and name in _SCORES else measured(name) for name in names]
    return values if isinstance(settings["objective"], list) else values[0]


def _names(settings: Settings) -> list[str]:
    """A figure may be written as its curve is tagged, or as `result.json` has it."""
    given = settings["objective"]
    names = [] if given is None else given if isinstance(given, list) else [given]
    return [str(name).removeprefix("val/").removeprefix("validation.") for name in names]
