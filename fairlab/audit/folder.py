"""Saves an audit, replacing only files that an earlier audit wrote and nobody has changed."""

from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from fairlab.audit import evidence, listings
from fairlab.audit.examination import Audit, Source
from fairlab.data.user.pool import Paths, find_files
from fairlab.data.user.sheets import listed
from fairlab.data.user.table import TableDataset
from fairlab.errors import InputError
from fairlab.store.receipts import Receipt

_NAMES = ("audit.html", "audit.json", "sources.csv", "suspects.csv", "kept.csv", "kept.parquet")
_LEADING, _MOST_PICTURED = 6, 100  # suspects that are shown unfolded, and that get pictures
_BLOCK = 100_000  # kept rows that are copied at a time
_MOST_MAPPED = 60  # sources in the heat map
_MOST_GROUPS = 8  # in the page's table of rates by source


def check(out: Path, paths: Paths) -> None:
    """Refuse, before any work, a folder in which something of the user's would be lost."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder with --out.")
    ours = {(out / name).resolve() for name in _NAMES}
    folders = {Path(path).resolve() for path in listed(paths)}
    if out.resolve() in folders or ours.intersection(f.resolve() for f in find_files(paths)):
        raise InputError(f"{out} holds what is being audited. Name another folder with --out.")
    Receipt(out, "audit").check(_NAMES)


def write(out: Path, audit: Audit, dataset: TableDataset, source: str | None) -> list[str]:
    """Write into a folder that has passed `check`. Returns the lines to tell the user."""
    import pandas as pd  # slow to import, like the pages

    from fairlab.output.pages import write_page
    from fairlab.output.spreadsheets import write_csv

    rows, is_kept = dataset.original, np.zeros(len(dataset.original), dtype=bool)
    is_kept[dataset.records.row[audit.mask]] = True
    if source is None:  # each file was a source, so a last column says which one a row came from
        source, names = evidence.unused("source", rows), pa.array(audit.schema.sources)
        rows = rows.append_column(source, names.take(dataset.records.source))
    with Receipt(out, "audit").replacing() as draft:
        # Between commas, 7.317 would be read back as seven and a bit.
        kept, said = _write_rows(draft, rows, is_kept, ";" if dataset.has_decimal_commas else ",")
        (draft / "audit.json").write_text(audit.to_json(), encoding="utf-8")
        write_csv(draft / "sources.csv", pd.DataFrame(_source_rows(audit)))
        suspects = evidence.suspect_rows(audit, dataset.original)
        write_csv(draft / "suspects.csv", suspects.to_pandas(types_mapper=pd.ArrowDtype))
        write_page(draft / "audit.html", "audit.html", **_page(audit))
    where = f"Kept rows: {out / kept.name} (to train on them, set dataset.source to {source!r})"
    said += [f"Rows most likely to be wrong: {out / 'suspects.csv'}"] * bool(len(suspects))
    return [*said, f"Page: {out / 'audit.html'}", where]


def _write_rows(
    out: Path, rows: pa.Table, is_kept: np.ndarray, delimiter: str
) -> tuple[Path, list[str]]:
    """Values stay as they are, so those that CSV would retype or let run go into Parquet."""
    from pyarrow import csv, parquet

    from fairlab.output.spreadsheets import formulas

    is_text = all(pa.types.is_string(kind) for kind in rows.schema.types)
    texts = chain([pa.array(rows.column_names)], (cells.filter(is_kept) for cells in rows.columns))
    runs = is_text and any(formulas(text) is not None for text in texts)
    if is_text and not runs:
        path, options = out / "kept.csv", csv.WriteOptions(delimiter=delimiter)
        writer = csv.CSVWriter(path, rows.schema, write_options=options)
    else:
        writer = parquet.ParquetWriter(path := out / "kept.parquet", rows.schema)
    with writer:
        for start in range(0, len(rows), _BLOCK):
            writer.write_table(rows[start : start + _BLOCK].filter(is_kept[start : start + _BLOCK]))
    why = "The kept rows are in Parquet: a spreadsheet would run some of their text as formulas."
    return path, [why] if runs else []


def _source_rows(audit: Audit) -> list[dict[str, object]]:
    return [
        {"source": s.name, "kept": s.kept, "score": s.score, "rows": s.rows}
        | {"base_rate": s.base_rate, "reason": " ".join([s.reason, *s.remarks])}
        | {f"share: {name}": rates.share for name, rates in s.groups.items()}
        | {f"base_rate: {name}": rates.base_rate for name, rates in s.groups.items()}
        | {"flagged": s.flagged, **_effect_cells(s)}
        for s in audit.sources
    ]


def _effect_cells(source: Source) -> dict[str, float | None]:
    changes = {name: source.effect and getattr(source.effect, name) for name in ("accuracy", "gap")}
    return {
        f"{name} change if kept": c.kept - c.without if c else None for name, c in changes.items()
    }


def _page(audit: Audit) -> dict[str, object]:
    count, half = len(audit.sources), _MOST_MAPPED // 2
    mapped = [place for place in range(count) if place < half or place >= count - half]
    distances = audit.distances[mapped][:, mapped]
    largest = sorted(audit.before, key=lambda name: -audit.before[name].rows)

    def pictured(source: Source, is_shown: bool) -> list[tuple[object, object]]:
        return [(f, evidence.pictures(audit, f) if is_shown else []) for f in source.findings]

    return {
        "title": f"Audit of {count} sources",
        "audit": audit,
        "leading": _LEADING,
        "suspects": [(s, pictured(s, i < _MOST_PICTURED)) for i, s in enumerate(audit.suspects)],
        "kinds": Counter(f.kind for s in audit.suspects for f in s.findings).most_common(),
        "effect": listings.effect,
        "hidden_harm": listings.hidden_harm,
        "clearance": listings.clearance(audit),
        "most_listed": evidence.MOST_LISTED,
        "ranking": listings.ranking(audit, audit.sources),
        "groups": listings.groups(audit),
        "percent": listings.percent,
        "largest_groups": largest[:_MOST_GROUPS],
        "mapped": [audit.sources[place] for place in mapped],
        "distances": distances.tolist(),
        "farthest": distances.max(),
    }
