"""The error and the warning that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or the settings can't be used. The message names the cause and the remedy."""


class Notice(UserWarning):
    """A doubt about a result. A run prints these, and records them in `result.json`."""


class DataWarning(Notice):
    """Some of the rows to score could not be scored, or hold values that training didn't."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choices nearest to a wrong name, or lists them if none is near."""
    spelling = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(wrong.casefold(), spelling):
        return f"Did you mean {' or '.join(repr(spelling[name]) for name in near)}?"
    names = list(spelling.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}"
