"""Small pieces of the report's English: counts, lists and the names of adversaries."""

from collections.abc import Iterable

from fairlab.report.naming import Label, short

MOST_NAMED = 4  # in one sentence
_AXIS_NAMES = {
    "sources.count": "number of sources",
    "sources.corrupted": "number of corrupted sources",
    "adversary.strength": "attack's strength",
    "fairness.weight": "fairness weight",
    "fairness.max_gap": "gap allowed",
    "fairness.min_ratio": "lowest ratio allowed",
    "optimizer.lr": "learning rate",
    "trainer.max_epochs": "number of epochs",
}


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "one seed" or "3 seeds"."""
    return f"one {noun}" if number == 1 else f"{number:,} {plural or f'{noun}s'}"


def listing(items: Iterable[object], last: str = "and") -> str:
    """Such as "a, b and c"."""
    *most, final = map(str, items)
    return f"{', '.join(most)} {last} {final}" if most else final


def few(names: Iterable[object], noun: str) -> str:
    """The distinct names as a list, or their number if they are too many."""
    distinct = dict.fromkeys(names)
    return listing(distinct) if len(distinct) <= MOST_NAMED else count(len(distinct), noun)


def span(low: object, high: object) -> str:
    """Such as "2 to 3", or "3" if both are that."""
    return str(low) if low == high else f"{low} to {high}"


def axis_name(axis: str) -> str:
    """A swept setting as it stands after "the"."""
    return _AXIS_NAMES.get(axis, short(axis).replace("_", " "))


def spoken(adversary: Label) -> str:
    """Such as "flip label" or "no attack"."""
    return "no attack" if adversary.name == "identity" else str(adversary).replace("_", " ")


def under(adversary: Label) -> str:
    """Such as "Under flip label" or "With no attack"."""
    return f"{'With' if adversary.name == 'identity' else 'Under'} {spoken(adversary)}"
