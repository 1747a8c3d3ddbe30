"""What the audit says about a source beyond the consensus rule's reason."""

from collections.abc import Mapping

import numpy as np

from fairlab.data.records import Records, Schema
from fairlab.defenses.consensus.findings import shares
from fairlab.defenses.consensus.sources import TOO_SMALL, cell_counts

_FEW_OF_GROUP = 15  # rows
_MINOR_GROUP = 0.05  # a group with a smaller share of the table is few everywhere


def thin_groups(schema: Schema, counts: np.ndarray) -> list[list[str]]:
    """For each source, a sentence on the groups that it hardly has, if there are any."""
    sizes = counts.sum(axis=2)
    is_thin = (sizes < _FEW_OF_GROUP) & (sizes.sum(axis=0) >= _MINOR_GROUP * sizes.sum())

    def clause(rows: int, group: str) -> str:
        have = {0: "no row has", 1: "only one row has"}.get(rows, f"only {rows} rows have")
        return f"{have} {schema.group_name} = {group}"

    def about(source: int) -> list[str]:
        few = [clause(sizes[source, g], schema.groups[g]) for g in np.flatnonzero(is_thin[source])]
        whom = "One group" if len(few) == 1 else "Some groups"
        return [f"{whom} can't be judged here: {', and '.join(few)}."] if few else []

    return list(map(about, range(len(sizes))))


def flea_reasons(
    records: Records, matrices: Mapping[str, np.ndarray], kept: list[int]
) -> tuple[str, ...]:
    """For a dropped source, the distance in which it exceeds the kept ones' own the most."""
    schema, counts = records.schema, cell_counts(records)
    away = {name: matrix[:, kept].mean(1) for name, matrix in matrices.items()}
    who = f"{schema.group_name} = {schema.groups[1]}"

    def reason(source: int) -> str:
        cells = counts[source], counts[kept].sum(0)
        small = " Too small to judge." if cells[0].sum() < TOO_SMALL else ""
        if source in kept:
            return f"Among the {len(kept)} nearest to a majority.{small}"
        name = max(away, key=lambda n: away[n][source] - away[n][kept].mean())
        if name == "discrepancy":
            text = f"Labels: positive {shares(*(c[:, 1].sum() / c.sum() for c in cells))}"
        elif name == "disparity":
            rates = shares(*(c[1, 1] / max(c[1].sum(), 1) for c in cells))
            text = (
                f"Protected attribute: its link to the inputs differs; with {who}, positive {rates}"
            )
        else:
            text = (
                f"Protected attribute: {who} for {shares(*(c[1].sum() / c.sum() for c in cells))}"
            )
        return f"{text} ({name} {away[name][source]:.2f}).{small}"

    return tuple(map(reason, range(len(counts))))
