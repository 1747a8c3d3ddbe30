"""Runs a filter on a user's table, and gathers what its owner needs to judge the verdict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairlab.audit.effects import Effect, effects_of_keeping
from fairlab.audit.remarks import remarks
from fairlab.data.records import Dataset, Records, Schema
from fairlab.defenses.consensus import Verdicts, consensus
from fairlab.defenses.consensus.findings import Finding
from fairlab.defenses.consensus.sources import TOO_SMALL, cell_counts
from fairlab.defenses.consensus.verdicts import named
from fairlab.errors import InputError

_SCALES = {
    "consensus": "A score above 1 is evidence that rows are wrong. A flagged source is kept.",
    "flea": "FLEA drops the highest scores, as many as it is told to, even if all are clean.",
}
_DISTANCES = {
    "discrepancy": "Labels: their link to the inputs differs",
    "disparity": "Protected attribute: its link to the inputs differs",
    "disbalance": "Protected attribute: the groups' shares differ",
}
_CAVEAT = "A source that differs is not thereby proven wrong: it may have a different population."


@dataclass(frozen=True)
class Rates:
    """A group's part in some rows. A rate among no rows, or of many classes, is None."""

    rows: int
    share: float
    base_rate: float | None

    @classmethod
    def by_group(cls, counts: np.ndarray, groups: tuple[str, ...]) -> dict[str, "Rates"]:
        """`counts` is (groups, labels)."""
        return {
            name: cls(int(row.sum()), float(row.sum() / counts.sum()), _base_rate(row))
            for name, row in zip(groups, counts, strict=True)
        }


@dataclass(frozen=True)
class Source:
    name: str
    kept: bool
    flagged: bool
    score: float
    reason: str
    remarks: list[str]
    too_small: bool
    rows: int
    base_rate: float | None
    groups: dict[str, Rates]
    findings: list[Finding]
    effect: Effect | None

    @property
    def verdict(self) -> str:
        return "flagged" if self.flagged else "kept" if self.kept else "dropped"


@dataclass(frozen=True)
class Audit:
    defense: str
    records: Records
    notes: tuple[str, ...]
    sources: list[Source]  # the dropped ones first, then the flagged ones, each by score
    distances: np.ndarray  # (sources, sources), in that order
    before: dict[str, Rates]
    after: dict[str, Rates]
    mask: np.ndarray  # (n,) the kept rows

    @property
    def schema(self) -> Schema:
        return self.records.schema

    @property
    def suspects(self) -> list[Source]:
        """The sources that need attention."""
        return [source for source in self.sources if source.verdict != "kept"]

    @property
    def cleared(self) -> list[Source]:
        """The sources that are large enough to judge, and need no attention."""
        return [s for s in self.sources if s.verdict == "kept" and not s.too_small]

    @property
    def is_binary(self) -> bool:
        return len(self.schema.label_levels) == 2

    @property
    def verdict(self) -> str:
        kept, flagged = sum(s.kept for s in self.sources), sum(s.flagged for s in self.sources)
        rows = f"{self.mask.sum():,} of {len(self.mask):,} rows"
        said = f"{self.defense} keeps {kept} of {len(self.sources)} sources, with {rows}."
        if flagged:
            said += f" It flags {flagged} of them for you to look at."
        if small := [source.rows for source in self.sources if source.too_small]:
            are, have = ("is", "it has") if len(small) == 1 else ("are", "each has")
            said += (
                f" Of the {len(self.sources)} sources, {len(small)} {are} too small to judge "
                f"({sum(small):,} of the rows), because {have} fewer than {TOO_SMALL} "
                "independent rows."
            )
        return said

    @property
    def scale(self) -> str:
        return _SCALES[self.defense]

    @property
    def warnings(self) -> list[str]:
        """The groups that lose far more rows than the table does, and a caveat on suspects."""
        left = {name: self.after[name].rows / rates.rows for name, rates in self.before.items()}
        return [
            f"Filtering removes {1 - share:.0%} of the rows with {self.schema.group_name} = {name}."
            for name, share in left.items()
            if share < self.mask.mean() / 2
        ] + [_CAVEAT] * bool(self.suspects)

    def to_json(self) -> str:
        schema = self.schema
        groups = {g: {"before": self.before[g], "after": self.after[g]} for g in schema.groups}

        def fields_of(value: object) -> object:
            if isinstance(value, Finding):
                columns = [schema.columns[column].name for column in value.columns]
                return {"kind": value.kind, "text": value.text, "columns": columns}
            return vars(value)

        fields = {
            "format": 1,
            "defense": self.defense,
            "kept": [source.name for source in self.sources if source.kept],
            "dropped": [source.name for source in self.sources if not source.kept],
            "flagged": [source.name for source in self.sources if source.flagged],
            "target": schema.label_name,
            "positive": schema.label_levels[1] if self.is_binary else None,
            "protected": schema.group_name or None,
            "rows": {"before": len(self.mask), "after": int(self.mask.sum())},
            "sources": self.sources,
            "groups": groups,
            "distances": self.distances.round(4).tolist(),
            "notes": [*self.notes, *self.warnings],
        }
        return json.dumps(fields, default=fields_of, allow_nan=False)


def audit(
    dataset: Dataset, defense: str, bound: int | None, keep: Sequence[str], *, with_effects: bool
) -> Audit:
    """What keeping each suspect does to a model takes a fit for each, so it must be asked for."""
    records, schema = dataset.records, dataset.records.schema
    if not schema.sources:
        raise InputError(
            "One file without a source column is one source, and an audit compares three or more. "
            "Name the column with the option `source`, or give one file for each source."
        )
    if len(schema.sources) < 3:
        raise InputError(
            f"All rows come from {' or '.join(map(repr, schema.sources))}. It takes three or more "
            "sources for a majority to outvote one. Add sources, or name a finer source column."
        )
    verdicts = (_flea if defense == "flea" else consensus)(records, max_corrupted=bound, keep=keep)
    scores, distances, reasons = verdicts.scores, verdicts.distances, verdicts.reasons
    assert scores is not None and distances is not None and reasons is not None
    kept, flagged = (np.isin(range(len(scores)), s) for s in (verdicts.kept, verdicts.flagged))
    counts, said = cell_counts(records), remarks(verdicts)
    order = np.lexsort((-scores, ~flagged, kept))
    suspects = [s for s in order if flagged[s] or not kept[s]]
    effects = effects_of_keeping(records, suspects) if with_effects and suspects else {}
    sources = [
        Source(
            name=schema.sources[s],
            kept=bool(kept[s]),
            flagged=bool(flagged[s]),
            score=float(scores[s]),
            reason=reasons[s],
            remarks=said[s],
            too_small=not verdicts.sources.large[s],
            rows=int(counts[s].sum()),
            base_rate=_base_rate(counts[s].sum(axis=0)),
            groups=Rates.by_group(counts[s], schema.groups),
            findings=verdicts.findings[s],
            effect=effects.get(s),
        )
        for s in order
    ]
    before, after = (Rates.by_group(c.sum(0), schema.groups) for c in (counts, counts[kept]))
    ranked, mask = distances[np.ix_(order, order)], kept[records.source]
    return Audit(defense, records, dataset.notes, sources, ranked, before, after, mask)


def _base_rate(labels: np.ndarray) -> float | None:
    return float(labels[1] / labels.sum()) if len(labels) == 2 and labels.any() else None


def _flea(records: Records, *, max_corrupted: int | None, keep: Sequence[str]) -> Verdicts:
    """FLEA decides which to drop, and a kept source with a finding of consensus is flagged.

    Nothing derived from the user's rows goes into the cache.
    """
    from fairlab.defenses.flea import flea  # only this filter needs torch

    spared = np.flatnonzero(named(keep, records.schema.sources)).tolist()
    selection, checked = flea(records, max_corrupted=max_corrupted, store=False), consensus(records)
    kept = sorted({*selection.kept, *spared})
    away = {name: matrix[:, selection.kept].mean(1) for name, matrix in selection.parts.items()}

    def reason(source: int) -> str:
        if source in selection.kept:
            said = f"Among the {len(selection.kept)} nearest to a majority."
        else:  # the distance in which it exceeds the kept ones' own the most
            name = max(away, key=lambda n: away[n][source] - away[n][selection.kept].mean())
            said = f"{_DISTANCES[name]} ({name} {away[name][source]:.2f})."
            said = "Kept as you asked. " * (source in spared) + said
        said += " Too small to judge." * (not checked.sources.large[source])
        return " ".join([said, *(finding.text for finding in checked.findings[source])])

    return replace(
        checked,
        sets=(tuple(kept),),
        flagged=tuple(s for s in kept if checked.findings[s] or s not in selection.kept),
        scores=selection.scores,
        distances=selection.distances,
        reasons=tuple(map(reason, range(len(checked.findings)))),
    )
