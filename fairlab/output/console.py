"""Prints to the terminal so that a name from a user's file is shown, and never interpreted."""

from rich.console import Console


def new_console() -> Console:
    """A console that reads nothing as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def plain(text: str) -> str:
    """Spell out control characters, so that a name from a file can't steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
