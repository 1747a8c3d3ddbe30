"""The options by which a command is told how to read a user's table."""

import argparse
import csv
from typing import Any


def add_file_options(group: Any) -> None:
    names: dict[str, Any] = {"metavar": "COLUMN", "nargs": "+", "action": Listed}
    values, add = names | {"metavar": "VALUE"}, group.add_argument
    add("--columns", help="the names of all columns, if there is no header", **names)
    add("--categorical", help="columns to read as categories", **names)
    add("--missing", help="further values that stand for none, as in --missing=-999,-1", **values)
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--sheet", help="the sheet of a workbook")
    add("--encoding", help="of a text file, such as cp1251 (default: UTF-8)")
    add("--bins", type=_bins, help="for a protected number: a count of groups, or edges as 25,60")


def _bins(text: str) -> int | list[float]:
    """A single edge needs its comma, as in "40,"."""
    return [float(edge) for edge in text.split(",") if edge] if "," in text else int(text)


class Listed(argparse.Action):
    """Collects the values of every use of an option. Double quotes protect a comma."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        items = [item for value in values for row in csv.reader([value]) for item in row]
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), *items])
