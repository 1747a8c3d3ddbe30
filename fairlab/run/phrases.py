"""How a run's summary writes its figures and its lists of names."""

from collections.abc import Sequence

Row = tuple[str, str, str]  # a title, a figure and a note

_MOST_NAMED = 5


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def listed(names: Sequence[str]) -> str:
    """One or more names, as in "a, b and c". A long list is cut short."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
