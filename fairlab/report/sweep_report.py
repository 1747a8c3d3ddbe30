"""Puts a folder of runs into tables, figures and one page."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib
import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from fairlab.errors import InputError
from fairlab.output.pages import write_page
from fairlab.output.spreadsheets import write_csv
from fairlab.report import csv_files, markup, sentences
from fairlab.report.blocks import Block, Bold, Drawing, Section, Table, slug
from fairlab.report.figures.look import COLUMN, STYLE
from fairlab.report.runs import read_runs, renamed
from fairlab.report.sections import arrange, probed
from fairlab.report.studies import find_studies
from fairlab.speed.garbage import without_collection
from fairlab.store.cells import read_cells
from fairlab.store.receipts import Receipt

_MOST_FIGURES = 16  # by default, since drawing is most of a report's time
_MOST_FINDINGS = 4  # in the opening


@dataclass(frozen=True)
class Picture:
    png: bytes
    inches: float  # its width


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
        sections = _with_file_names(arrange(studies, leakage_budget))
    drawings = _by_importance(sections)
    drawn = drawings if all_figures else drawings[:_MOST_FIGURES]
    lead = drawings[0] if drawings else None
    problems = runs.loc[runs.status != "ok", ["status", "error", "folder"]].to_dict("records") + [
        {"status": cell.status, "error": cell.error, "folder": cell.folder.relative_to(root)}
        for cell in cells
        if "run" not in cell.settings
    ]
    finished, undrawn = len(cells) - len(problems), len(drawings) - len(drawn)

    with Receipt(out, "report").replacing() as draft:
        pictures = {drawing: _save(drawing, draft / "figures", pdf) for drawing in drawn}
        shown = [block for section in sections for block in section.blocks]
        tables = [block for block in shown if isinstance(block, Table)]
        figures = [block for block in shown if isinstance(block, Drawing) and block in pictures]
        _write_floats(draft, "tables", {table.name: markup.latex_table(table) for table in tables})
        _write_floats(
            draft,
            "figures",
            {f.name: markup.latex_figure(f, pictures[f].inches > COLUMN) for f in figures},
        )
        (draft / "tables.md").write_text("\n".join(map(markup.markdown, tables)), "utf-8")
        if lead:
            _write_card(draft / "summary", pictures[lead])
        write_csv(draft / "results.csv", csv_files.results(runs))
        write_csv(draft / "worst_case.csv", csv_files.worst_cases(studies))
        write_csv(draft / "differences.csv", csv_files.differences(studies))
        write_page(
            draft / "report.html",
            "report.html",
            title=f"Report on {root.resolve().name}",
            scope=sentences.scope(pd.concat(study.runs for study in studies)) if studies else "",
            opening=_opening(sections),
            lead=lead,
            legends=_legends(sections, lead, pictures),
            finished=finished,
            problems=problems,
            sections=sections,
            pictures=pictures,
            undrawn=undrawn,
            is_bold=lambda text: isinstance(text, Bold),
        )
    lines = []
    if leakage_budget is not None:
        lines = [sentences.choice(own[0], leakage_budget) for own in map(probed, studies) if own]
        lines = lines or ["No run here measured leakage, so the budget selects nothing."]
    if undrawn:
        lines.append(f"fairlab.report --all-figures draws {undrawn} more figures.")
    return [*lines, f"Report on {finished} of {len(cells)} cells: {out}/report.html"]


def _with_file_names(sections: Sequence[Section]) -> list[Section]:
    """Names that are unique among the tables and among the figures, and that outlast a rerun."""
    taken = set()

    def named(block: Block) -> Block:
        stem = name = f"{slug(block.subject)}-{slug(block.name)}".strip("-")
        number = 1
        while (type(block), name) in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add((type(block), name))
        return replace(block, name=name)

    return [replace(section, blocks=list(map(named, section.blocks))) for section in sections]


def _by_importance(sections: Sequence[Section]) -> list[Drawing]:
    """Every section's first figure, then every one's second, and those of details last."""
    ranked = [
        (section.is_detail, rank, drawing)
        for section in sections
        for rank, drawing in enumerate(b for b in section.blocks if isinstance(b, Drawing))
    ]
    return [drawing for *_, drawing in sorted(ranked, key=lambda entry: entry[:2])]


def _opening(sections: Sequence[Section]) -> list[str]:
    """The first findings of each section."""
    main = [s.findings for s in sections if s.findings and not s.is_detail][:_MOST_FINDINGS]
    return [sentence for own in main for sentence in own[: _MOST_FINDINGS // len(main)]]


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


def _save(drawing: Drawing, folder: Path, pdf: bool) -> Picture:
    """Draw a figure and save it. The PNG that it returns is for the page."""
    folder.mkdir(exist_ok=True)
    png = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        figure = drawing.draw()
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        # Laid out once: savefig would draw the figure an extra time for each file.
        with matplotlib.rc_context({"figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)
        figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        if pdf:
            figure.savefig(folder / f"{drawing.name}.pdf", metadata={"CreationDate": None})
        else:
            (folder / f"{drawing.name}.png").write_bytes(png.getvalue())
    return Picture(png.getvalue(), figure.get_figwidth())


def _write_card(folder: Path, picture: Picture) -> None:
    """Make a figure TensorBoard's first card. Its own charts crop the worst runs as outliers."""
    event = Event()
    card = event.summary.value.add(tag="1 Results/0 whole sweep, test rows")
    card.image.encoded_image_string = picture.png
    folder.mkdir()
    with (folder / "events.out.tfevents.report").open("wb") as file:
        RecordWriter(file).write(event.SerializeToString())


def _write_floats(out: Path, kind: str, floats: Mapping[str, str]) -> None:
    """Each LaTeX float in a file of its own, and all in one."""
    (out / kind).mkdir(exist_ok=True)
    for name, text in floats.items():
        (out / kind / f"{name}.tex").write_text(text, "utf-8")
    texts = list(floats.values())  # LaTeX gives up when too many of them wait for a page
    batches = ("\n".join(texts[start : start + 16]) for start in range(0, len(texts), 16))
    (out / f"{kind}.tex").write_text("\\clearpage\n".join(batches), "utf-8")
