"""Puts a folder of runs into tables, figures and one page."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from fairlab.errors import InputError
from fairlab.output.pages import write_page
from fairlab.output.spreadsheets import write_csv
from fairlab.report import csv_files, sentences
from fairlab.report.blocks import Block, Bold, Drawing, Table
from fairlab.report.plotting import COLUMN, Picture, render
from fairlab.report.runs import read_runs, renamed
from fairlab.report.sections import Section, arrange
from fairlab.report.studies import find_studies, probed
from fairlab.report.wording import MOST_NAMED
from fairlab.speed.garbage import without_collection
from fairlab.store.cells import read_cells
from fairlab.store.receipts import Receipt

_MOST_FIGURES = 16  # by default, since drawing is most of a report's time


def write_report(
    root: Path,
    out: Path,
    *,
    pdf: bool = False,
    leakage_budget: float | None = None,
    baseline: str | None = None,
    names: Mapping[str, str] | None = None,
    all_figures: bool = False,
) -> list[str]:
    """Report on every run below `root`. Returns the lines that a terminal should show."""
    with without_collection():  # the collector would search all cells over and over
        cells, names = read_cells(root), names or {}
        if not (readable := [cell for cell in cells if "run" in cell.settings]):
            raise InputError(
                f"No run's result.json lies in or below {root}. Name a sweep's folder."
            )
        runs = renamed(read_runs(readable, root), names)
        studies = find_studies(runs, baseline and names.get(baseline, baseline))
        sections = _with_file_names(arrange(studies))
    drawings = _by_importance(sections)
    drawn = drawings if all_figures else drawings[:_MOST_FIGURES]
    lead = drawings[0] if drawings else None
    problems = runs.loc[runs.status != "ok", ["status", "error", "folder"]].to_dict("records") + [
        {"status": cell.status, "error": cell.error, "folder": cell.folder.relative_to(root)}
        for cell in cells
        if "run" not in cell.settings
    ]
    finished, undrawn = len(cells) - len(problems), len(drawings) - len(drawn)
    findings = [sentence for section in sections for sentence in section.findings]
    choices = []
    if leakage_budget is not None:
        choices = [sentences.choice(own[0], leakage_budget) for own in map(probed, studies) if own]
        choices = choices or ["No run here measured leakage, so the budget selects nothing."]

    with Receipt(out, "report").replacing() as draft:
        pictures = {drawing: render(drawing.draw, pdf) for drawing in drawn}
        _write_floats(draft, [block for section in sections for block in section.blocks], pictures)
        if lead:
            _write_card(draft / "summary", pictures[lead].png)
        write_csv(draft / "results.csv", csv_files.results(runs))
        write_csv(draft / "worst_case.csv", csv_files.worst_cases(studies))
        write_csv(draft / "differences.csv", csv_files.differences(studies))
        write_page(
            draft / "report.html",
            "report.html",
            title=f"Report on {root.resolve().name}",
            scope=sentences.scope(pd.concat(study.runs for study in studies)) if studies else "",
            opening=[*choices, *findings[:MOST_NAMED]],
            lead=lead,
            legends=_legends(sections, lead, pictures),
            finished=finished,
            problems=problems,
            sections=sections,
            pictures=pictures,
            undrawn=undrawn,
            is_bold=lambda text: isinstance(text, Bold),
        )
    hint = [f"fairlab.report --all-figures draws {undrawn} more figures."] if undrawn else []
    return [*choices, *hint, f"Report on {finished} of {len(cells)} cells: {out}/report.html"]


def _with_file_names(sections: Sequence[Section]) -> list[Section]:
    """Names that are unique among the tables and among the figures, and that outlast a rerun."""
    taken = set()

    def named(block: Block) -> Block:
        stem = name = f"{_slug(block.subject)}-{_slug(block.name)}".strip("-")
        number = 1
        while (type(block), name) in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add((type(block), name))
        return replace(block, name=name)

    return [replace(section, blocks=list(map(named, section.blocks))) for section in sections]


def _slug(text: str) -> str:
    """The text in characters that are safe in a file's name and in a LaTeX label."""
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).replace(".", "p").strip("-")[:60]


def _by_importance(sections: Sequence[Section]) -> list[Drawing]:
    """Every section's first figure, then every one's second, and those of details last."""
    ranked = [
        (section.is_detail, rank, drawing)
        for section in sections
        for rank, drawing in enumerate(b for b in section.blocks if isinstance(b, Drawing))
    ]
    return [drawing for *_, drawing in sorted(ranked, key=lambda entry: entry[:2])]


def _legends(
    sections: Sequence[Section], lead: Drawing | None, drawn: Collection[Drawing]
) -> dict[Block, str]:
    """The text below each table and figure on the page. A section defines each measure once."""
    legends = {}
    for section in sections:
        known: set[str] = set()
        for block in sorted(section.blocks, key=lambda block: block is not lead):
            if isinstance(block, Table) or block in drawn:
                legends[block] = block.legend(known)
                known.update(block.definitions)
    return legends


def _write_card(folder: Path, png: bytes) -> None:
    """Make a figure TensorBoard's first card. Its own charts crop the worst runs as outliers."""
    event = Event()
    card = event.summary.value.add(tag="1 Results/0 whole sweep, test rows")
    card.image.encoded_image_string = png
    folder.mkdir()
    with (folder / "events.out.tfevents.report").open("wb") as file:
        RecordWriter(file).write(event.SerializeToString())


def _write_floats(out: Path, blocks: Sequence[Block], pictures: Mapping[Drawing, Picture]) -> None:
    """Each table and figure in a file of its own, and all of a kind in one."""
    tables = [block for block in blocks if isinstance(block, Table)]
    figures = {b: pictures[b] for b in blocks if isinstance(b, Drawing) and b in pictures}
    for kind, floats in {
        "tables": {table.name: table.latex() for table in tables},
        "figures": {f.name: f.latex(own.inches > COLUMN) for f, own in figures.items()},
    }.items():
        (out / kind).mkdir()
        for name, text in floats.items():
            (out / kind / f"{name}.tex").write_text(text, "utf-8")
        texts = list(floats.values())  # LaTeX gives up when too many of them wait for a page
        batches = ("\n".join(texts[start : start + 16]) for start in range(0, len(texts), 16))
        (out / f"{kind}.tex").write_text("\\clearpage\n".join(batches), "utf-8")
    for figure, picture in figures.items():
        suffix, content = ("pdf", picture.pdf) if picture.pdf else ("png", picture.png)
        (out / "figures" / f"{figure.name}.{suffix}").write_bytes(content)
    (out / "tables.md").write_text("\n".join(map(Table.markdown, tables)), "utf-8")
