"""What the commands that read a user's table have in common: their parser, and its options."""

import argparse
import csv
from collections.abc import Iterable
from typing import Any

from fairlab.output.commands import with_spellings


class _Listed(argparse.Action):
    """Collects the values of every use of an option. Double quotes protect a comma."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        items = [item for value in values for row in csv.reader([value]) for item in row]
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), *items])


# The kinds of option, as keywords of `add_argument`.
COLUMN: dict[str, Any] = {"metavar": "COLUMN"}
COLUMNS: dict[str, Any] = COLUMN | {"nargs": "+", "action": _Listed}
VALUES: dict[str, Any] = COLUMNS | {"metavar": "VALUE"}


def table_parser(command: str, usage: str, about: str, epilog: str) -> argparse.ArgumentParser:
    """A parser with the options that say how to read the files, and --protected and --json."""
    parser = argparse.ArgumentParser(
        f"python -m fairlab.{command}",
        f"%(prog)s FILE... {usage} [options]",
        about,
        epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--protected", help="the protected attribute, or several together", **COLUMNS)
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add = parser.add_argument_group("what a file may be unable to say").add_argument
    add("--columns", help="the names of all columns, if there is no header", **COLUMNS)
    add("--categorical", help="columns to read as categories", **COLUMNS)
    add("--missing", help="further values that stand for none, as in --missing=-999,-1", **VALUES)
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--sheet", help="the sheet of a workbook")
    add("--encoding", help="of a text file, such as cp1251 (default: UTF-8)")
    add("--bins", type=_bins, help="for a protected number: a count of groups, or edges as 25,60")
    return parser


def with_flags(error: Exception, options: Iterable[str]) -> str:
    """An error's message for the terminal, with the flags of the `options` that it names."""
    from fairlab.output.console import plain  # slow to import

    flags = {name: f"--{name.replace('_', '-')}" for name in options}
    return plain(with_spellings(str(error), flags))


def _bins(text: str) -> int | list[float]:
    """A single edge needs its comma, as in "40,"."""
    return [float(edge) for edge in text.split(",") if edge] if "," in text else int(text)
