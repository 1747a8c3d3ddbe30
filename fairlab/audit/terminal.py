"""Prints an audit."""

from rich import box
from rich.table import Table

from fairlab.audit import listings
from fairlab.audit.examination import Audit
from fairlab.output.console import new_console, plain

_PIPED_WIDTH = 400  # so that a file or a pipe gets one line for each source
_MOST_SOUND = 30  # sources without findings that get a line each; more are only counted
_MOST_EFFECTS = 10  # the page and sources.csv have the rest
_STYLES = {"dropped": "red", "flagged": "yellow", "kept": ""}


def show(audit: Audit) -> None:
    console = new_console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH

    def say(*lines: str, style: str = "") -> None:
        console.print("\n".join(map(plain, lines)), style=style, soft_wrap=True)

    def tabulate(rows: list[list[str]], numbers: range, styles: list[str]) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for place, name in enumerate(rows[0]):
            if place in numbers:
                stacked = "\n".join(plain(name).split())  # side by side, the words run together
                table.add_column(stacked, justify="right", no_wrap=True)
            else:
                table.add_column(plain(name), overflow="fold")
        for row, style in zip(rows[1:], styles, strict=True):
            table.add_row(*map(plain, row), style=style)
        with console.capture() as drawn:
            console.print("", table, "")
        print("\n".join(line.rstrip() for line in drawn.get().splitlines()))

    say(*audit.notes, style="dim")
    sound = len(audit.sources) - len(audit.suspects)
    if shown := audit.sources if sound <= _MOST_SOUND else audit.suspects:
        ranking = listings.ranking(audit, shown)
        tabulate(ranking, range(2, len(ranking[0]) - 1), [_STYLES[s.verdict] for s in shown])
    if sound > _MOST_SOUND:
        say(f"{listings.clearance(audit)} --out and --json list every source.")
    say(audit.verdict, style="bold")
    if shown:
        say(audit.scale)
    measured = [source for source in audit.suspects[:_MOST_EFFECTS] if source.effect]
    for source in measured:
        say(f"{source.name}: {listings.effect(source)}")
    if harm := listings.hidden_harm(measured):
        say(harm)
    if audit.schema.group_name:
        tabulate(listings.groups(audit), range(1, 7), [""] * len(audit.before))
    if audit.warnings:
        say(*audit.warnings)
