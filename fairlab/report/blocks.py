"""What a report is made of: tables and figures with their captions, in sections."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

INCOMPLETE = "†"


class Bold(str):
    """A cell of a table that stands out."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    title: str
    note: str
    definitions: Sequence[str] = ()  # of its measures, which the page gives once in a section
    subject: str = ""  # the study, which a caption names and a page shows as a heading
    name: str = ""  # with the subject, it names the block's file and its LaTeX label

    @property
    def caption(self) -> str:
        return f"{self.subject}: {self.title}." if self.subject else f"{self.title}."

    def legend(self, known: Collection[str] = ()) -> str:
        """The note, and the definitions that are not `known` to the reader yet."""
        return " ".join([self.note, *(text for text in self.definitions if text not in known)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Block):
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()  # a row of one cell is a heading for those below it
    labels: int = 1  # how many leading columns are names and not numbers
    spans: Sequence[tuple[str, int]] = ()  # headings above the numbers, with their column counts


@dataclass(frozen=True, kw_only=True, eq=False)
class Drawing(Block):
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Section:
    title: str
    findings: Sequence[str] = ()
    notices: Sequence[str] = ()  # the report's doubts about these runs
    remarks: Sequence[str] = ()  # the runs' own notices
    blocks: Sequence[Block] = ()
    is_detail: bool = False  # one point of a curve, which the page folds away


def slug(text: str) -> str:
    """The text in characters that are safe in a file's name and in a LaTeX label."""
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).replace(".", "p").strip("-")[:60]
