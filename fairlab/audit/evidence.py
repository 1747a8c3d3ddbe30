"""The evidence behind a finding, in forms that a person can check: a picture, and the rows."""

import numpy as np
import pyarrow as pa

from fairlab.audit.examination import Audit
from fairlab.data.records import Column
from fairlab.data.user.spelling import key
from fairlab.defenses.consensus.findings import Comparison, Finding

MOST_LISTED = 200  # rows for each finding
_MOST_BARS = 8
_SAMPLE = 20_000  # rows of the other sources


def pictures(audit: Audit, finding: Finding) -> list[Comparison]:
    """The finding's own comparison, or else the values of its columns here and elsewhere."""
    if finding.picture:
        return [_largest_differences(finding.picture)]
    records, is_own = audit.records, audit.records.source == finding.source
    others = np.flatnonzero(audit.mask & ~is_own)
    parts = np.flatnonzero(is_own), others[:: 1 + len(others) // _SAMPLE], finding.rows
    return [
        _histogram(records.schema.columns[j], *(records.inputs[rows, j] for rows in parts))
        for j in finding.columns
    ]


def suspect_rows(audit: Audit, original: pa.Table) -> pa.Table:
    """For each finding the rows most likely to be wrong, as their files have them."""
    found = [(s.name, f.kind, f.rows[:MOST_LISTED]) for s in audit.suspects for f in s.findings]
    rows = np.concatenate([np.zeros(0, int), *(rows for *_, rows in found)])
    # Filtering first spares Arrow from joining each column's chunks, as it does to take rows.
    wanted, order = np.unique(audit.records.row[rows], return_inverse=True)
    table = original.filter(np.isin(np.arange(len(original)), wanted)).take(order)
    for place, name in enumerate(("suspect source", "finding")):
        values = pa.array([each[place] for each in found for _ in each[2]], pa.string())
        table = table.add_column(place, unused(name, table), values)
    return table


def unused(name: str, table: pa.Table) -> str:
    """`name`, lengthened until no column of the table has it."""
    while name in map(key, table.column_names):
        name += "_file"
    return name


def _histogram(
    column: Column, here: np.ndarray, elsewhere: np.ndarray, suspect: np.ndarray
) -> Comparison:
    """If the `suspect` values are all the same, that value gets a bar of its own."""
    title = f"Values of {column.name}"
    if column.levels:
        names = tuple(level or "empty" for level in column.levels)
        shares = (
            np.bincount(v.astype(int), minlength=len(names)) / len(v) for v in (here, elsewhere)
        )
        return _largest_differences(Comparison(title, names, *shares))
    known = [values[~np.isnan(values)] for values in (here, elsewhere)]
    # Each side's quartiles are edges, so that both are seen whatever their units are.
    quartiles = [np.quantile(v, [0, 0.25, 0.5, 0.75], method="lower") for v in known if len(v)]
    edges, values = np.unique(np.concatenate(quartiles)), np.sort(np.concatenate(known))
    if len(suspect) and (suspect == suspect[0]).all():
        edges = np.union1d(edges, [suspect[0], *values[values > suspect[0]][:1]])
    ends = np.append(values[np.searchsorted(values, edges[1:]) - 1], values[-1])
    names = tuple(
        f"{a:.6g}" if a == b else f"{a:.6g} to {b:.6g}" for a, b in zip(edges, ends, strict=True)
    )
    bins = (
        np.where(np.isnan(v), len(edges), np.searchsorted(edges, v, "right") - 1)
        for v in (here, elsewhere)
    )
    own, usual = (np.bincount(b, minlength=len(edges) + 1) / len(b) for b in bins)
    shown = len(edges) + bool(own[-1] or usual[-1])
    return Comparison(title, (*names, "empty")[:shown], own[:shown], usual[:shown])


def _largest_differences(full: Comparison) -> Comparison:
    if len(full.names) <= _MOST_BARS + 2:
        return full
    shown = np.sort(np.argsort(-abs(full.here - full.elsewhere), kind="stable")[:_MOST_BARS])
    names = tuple(full.names[place] for place in shown)
    title = f"{full.title} (the {_MOST_BARS} that differ most)"
    return Comparison(title, names, full.here[shown], full.elsewhere[shown])
