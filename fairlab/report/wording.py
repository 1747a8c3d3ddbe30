"""Small pieces of the report's English."""

from collections.abc import Iterable

MOST_NAMED = 4  # in one sentence


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "one seed" or "3 seeds"."""
    return f"one {noun}" if number == 1 else f"{number:,} {plural or f'{noun}s'}"


def seed_range(numbers: Iterable[float]) -> str:
    """How many seeds the methods have scores for, such as "3 seeds" or "2 to 3 seeds"."""
    counts = set(map(int, numbers)) - {0} or {1}
    return f"{min(counts)} to " * (len(counts) > 1) + count(max(counts), "seed")


def listing(items: Iterable[object], last: str = "and") -> str:
    """Such as "a, b and c"."""
    *most, final = map(str, items)
    return f"{', '.join(most)} {last} {final}" if most else final


def few(names: Iterable[object]) -> str:
    """The distinct names as a list, such as "a, b, c and 5 more"."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > MOST_NAMED:
        distinct[MOST_NAMED - 1 :] = [f"{len(distinct) - MOST_NAMED + 1} more"]
    return listing(distinct)
