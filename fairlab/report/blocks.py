"""Tables and figures with their captions, and how they are written in Markdown and LaTeX.

All text from users' files is escaped there.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

INCOMPLETE = "†"
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[*"},  # they would bind to a row's end
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": "$<$", ">": "$>$", "|": "$|$", "\n": " ", INCOMPLETE: r"$^\dagger$"},
        **{"±": r"$\pm$", "\u2212": "$-$", "\u00d7": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$"},
    }
)
_COLUMN_CHARACTERS = 54  # of \small type, that fit in one column of a two-column page
_MOST_ROWS = 36  # that fit on a page, below a caption
# Shrinks a box to the width of the line, and never enlarges it.
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


class Bold(str):
    """A cell of a table that stands out."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    title: str
    note: str
    definitions: Sequence[str]  # of its measures, which the page gives once in a section
    subject: str  # the study, which a caption names and a page shows as a heading
    name: str  # with the subject, it names the block's file and its LaTeX label

    @property
    def caption(self) -> str:
        return f"{self.subject}: {self.title}." if self.subject else f"{self.title}."

    def legend(self, known: Collection[str] = ()) -> str:
        """The note, and the definitions that are not `known` to the reader yet."""
        return " ".join([self.note, *(text for text in self.definitions if text not in known)])

    def _caption(self, kind: str, part: int = 0) -> str:
        text = f"{self.caption} {'Continued.' if part else self.legend()}"
        name = f"{self.name}-part-{part + 1}" if part else self.name
        return rf"\caption{{{_latex(text)}}}" + "\n" + rf"\label{{{kind}:{name}}}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Drawing(Block):
    draw: Callable[[], Figure]

    def latex(self, is_wide: bool) -> str:
        picture = rf"\includegraphics{{figures/{self.name}}}%"
        return _float("figure", is_wide, [_FIT, picture, "}", self._caption("fig")])


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Block):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # a row of one cell is a heading for those below it
    labels: int = 1  # how many leading columns are names and not numbers
    spans: Sequence[tuple[str, int]] = ()  # headings above the numbers, with their column counts

    def markdown(self) -> str:
        above = [f"{span}: " for span, count in self.spans for _ in range(count)]
        above = [""] * (len(self.header) - len(above)) + above
        header = [span + heading for span, heading in zip(above, self.header, strict=True)]
        rule = ["---"] * self.labels + ["---:"] * (len(header) - self.labels)
        blanks = [""] * (len(header) - 1)
        body = [row if len(row) > 1 else [Bold(row[0]), *blanks] for row in self.rows]
        lines = [f"| {' | '.join(map(_markdown, row))} |" for row in (header, rule, *body)]
        caption, legend = _markdown(self.caption), _markdown(self.legend())
        return "\n".join([f"### {caption}", "", *lines, "", legend, ""])

    def latex(self) -> str:
        """A float, or several if one would overrun its page. It needs booktabs and graphicx."""
        lines = [self.header, *(row for row in self.rows if len(row) > 1)]
        width = sum(max(map(len, column)) + 2 for column in zip(*lines, strict=True))
        floats = []
        for part, start in enumerate(range(0, len(self.rows), _MOST_ROWS)):
            heading = [row for row in self.rows[: start + 1] if len(row) == 1][-1:]
            page = self.rows[start : start + _MOST_ROWS]
            tabular = self._tabular(page if len(page[0]) == 1 else [*heading, *page])
            small = r"\small\setlength{\tabcolsep}{4pt}\medskip"
            body = [self._caption("tab", part), small, _FIT, *tabular, "}"]
            floats.append(_float("table", width > _COLUMN_CHARACTERS, body))
        return "\n".join(floats)

    def _tabular(self, rows: Sequence[Sequence[str]]) -> list[str]:
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        cells, rules, first = [""] * self.labels, "", self.labels + 1
        for span, count in self.spans:
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex(span)}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
        lines += [" & ".join(cells) + r" \\", rules] if self.spans else []
        lines += [" & ".join(map(_latex, self.header)) + r" \\", r"\midrule"]
        for number, row in enumerate(rows):
            line = " & ".join(map(_latex, row))
            if len(row) == 1:
                lines += [r"\addlinespace"] if number else []
                line = rf"\multicolumn{{{len(columns)}}}{{l}}{{\itshape {line}}}"
            lines.append(line + r" \\")
        return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _float(kind: str, is_wide: bool, body: Sequence[str]) -> str:
    kind += "*" if is_wide else ""
    return "\n".join([rf"\begin{{{kind}}}[tp]", r"\centering", *body, rf"\end{{{kind}}}", ""])


def _latex(text: str) -> str:
    escaped = text.translate(_LATEX)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def _markdown(text: str) -> str:
    special = r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is plain
    escaped = re.sub(special, r"\\\g<0>", text).replace("\n", " ")
    return f"**{escaped}**" if isinstance(text, Bold) else escaped
