"""Reads a run's settings, as they stand in its `result.json`."""

from typing import Any

# The strategies that are no defense, and whose learner has another name than they do.
_LEARNERS = {"pooled": "regularized", "smile_only": "plain"}


def method_name(run: dict[str, Any]) -> str:
    """The strategy's name, unless an override of its defense or learner has made that untrue.

    A strategy is a learner without a defense, or a defense with the learner `regularized`.
    """
    strategy, defense, learner = run["strategy"], run["defense"], run["learner"]
    is_learner = defense == "none" and learner == _LEARNERS.get(strategy, strategy)
    is_defense = defense == strategy and learner == "regularized"
    return strategy if is_learner or is_defense else f"{defense}-{learner}"


def flatten(nested: dict[str, Any], prefix: str = "", whole: str = "") -> dict[str, Any]:
    """Nested dictionaries as one, with dotted keys. A dictionary called `whole` stays one value."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict) and key != whole:
            flat |= flatten(value, f"{prefix}{key}.", whole)
        else:
            flat[f"{prefix}{key}"] = value
    return flat
