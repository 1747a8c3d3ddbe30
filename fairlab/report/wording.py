"""Small pieces of the report's English: counts, lists and the names of adversaries."""

from collections.abc import Iterable

from fairlab.report.naming import Label

MOST_NAMED = 4  # in one sentence


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "one seed" or "3 seeds"."""
    return f"one {noun}" if number == 1 else f"{number:,} {plural or f'{noun}s'}"


def listing(items: Iterable[object], last: str = "and") -> str:
    """Such as "a, b and c"."""
    *most, final = map(str, items)
    return f"{', '.join(most)} {last} {final}" if most else final


def spoken(adversary: Label) -> str:
    """Such as "flip label" or "no attack"."""
    return "no attack" if adversary.name == "identity" else str(adversary).replace("_", " ")


def under(adversary: Label) -> str:
    """Such as "Under flip label" or "With no attack"."""
    return f"{'With' if adversary.name == 'identity' else 'Under'} {spoken(adversary)}"
