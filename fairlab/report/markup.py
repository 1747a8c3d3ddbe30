"""Writes tables and figures as Markdown and LaTeX, with all text from users' files escaped."""

import re
from collections.abc import Sequence

from fairlab.report.blocks import INCOMPLETE, Block, Bold, Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[*"},  # they would bind to a row's end
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": "$<$", ">": "$>$", "|": "$|$", "\n": " ", INCOMPLETE: r"$^\dagger$"},
        **{"±": r"$\pm$", "\u2212": "$-$", "\u00d7": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$"},
    }
)
_COLUMN = 54  # characters of \small type that fit in one column of a two-column page
_MOST_ROWS = 36  # that fit on a page, below a caption
# Shrinks a box to the width of the line, and never enlarges it.
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def markdown(table: Table) -> str:
    above = [""] * table.labels + [span for span, count in table.spans for _ in range(count)]
    header = [f"{a}: {h}" if a else h for a, h in zip(above, table.header, strict=False)]
    header += table.header[len(header) :]
    rule = ["---"] * table.labels + ["---:"] * (len(header) - table.labels)
    body = [
        row if len(row) > 1 else [Bold(row[0])] + [""] * (len(header) - 1) for row in table.rows
    ]
    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in (header, rule, *body)]
    legend = _markdown(table.legend())
    return "\n".join([f"### {_markdown(table.caption)}", "", *lines, "", legend, ""])


def latex_table(table: Table) -> str:
    """A float, or several if one would overrun its page. It needs booktabs and graphicx."""
    lines = [table.header, *(row for row in table.rows if len(row) > 1)]
    width = sum(max(map(len, column)) + 2 for column in zip(*lines, strict=True))
    floats = []
    for start in range(0, len(table.rows), _MOST_ROWS):
        tabular = _tabular(table, _part(table.rows, start))
        caption = _caption(table, "tab", part=start // _MOST_ROWS)
        body = [caption, r"\small\setlength{\tabcolsep}{4pt}\medskip", _FIT, *tabular, "}"]
        floats.append(_float("table", width > _COLUMN, body))
    return "\n".join(floats)


def latex_figure(figure: Block, is_wide: bool) -> str:
    picture = rf"\includegraphics{{figures/{figure.name}}}%"
    return _float("figure", is_wide, [_FIT, picture, "}", _caption(figure, "fig")])


def _part(rows: Sequence[Sequence[str]], start: int) -> list[Sequence[str]]:
    """A page of rows, which repeats the heading under which it begins."""
    heading = [row for row in rows[: start + 1] if len(row) == 1][-1:]
    page = list(rows[start : start + _MOST_ROWS])
    return page if len(page[0]) == 1 else heading + page


def _float(kind: str, is_wide: bool, body: Sequence[str]) -> str:
    kind += "*" if is_wide else ""
    return "\n".join([rf"\begin{{{kind}}}[tp]", r"\centering", *body, rf"\end{{{kind}}}", ""])


def _caption(block: Block, kind: str, part: int = 0) -> str:
    text = f"{block.caption} {'Continued.' if part else block.legend()}"
    name = f"{block.name}-part-{part + 1}" if part else block.name
    return rf"\caption{{{_latex(text)}}}" + "\n" + rf"\label{{{kind}:{name}}}"


def _tabular(table: Table, rows: Sequence[Sequence[str]]) -> list[str]:
    columns = len(table.header)
    lines = [
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (columns - table.labels)}}}",
        r"\toprule",
    ]
    if table.spans:
        cells, rules, first = [""] * table.labels, "", table.labels + 1
        for span, count in table.spans:
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_latex(span)}}}")
            rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
        lines += [" & ".join(cells) + r" \\", rules]
    lines += [_row(table.header), r"\midrule"]
    for number, row in enumerate(rows):
        if len(row) == 1:
            if number > 0:
                lines.append(r"\addlinespace")
            lines.append(rf"\multicolumn{{{columns}}}{{l}}{{\itshape {_latex(row[0])}}} \\")
        else:
            lines.append(_row(row))
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_latex, cells)) + r" \\"


def _latex(text: str) -> str:
    escaped = text.translate(_LATEX)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def _markdown(text: str) -> str:
    special = r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is plain
    escaped = re.sub(special, r"\\\g<0>", text).replace("\n", " ")
    return f"**{escaped}**" if isinstance(text, Bold) else escaped
