"""The consensus rule: run every check, and turn the findings into verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fairlab.data.records import Records
from fairlab.defenses.consensus.checks import blanks, duplicates, labels, links, names, swaps, units
from fairlab.defenses.consensus.findings import Finding, Gravity
from fairlab.defenses.consensus.relations import Relations
from fairlab.defenses.consensus.sources import FEWEST_VOTERS, TOO_SMALL, Sources
from fairlab.defenses.selection import Selection, assumed_clean
from fairlab.errors import InputError, suggest

RISK = 0.1
MAX_SOURCES = 2000
# The part of the risk that goes to each check of a relation, of the labels' rates, and of columns.
_RELATION, _RATE, _COLUMN = 1 / 3, 1 / 5, 1 / 10


@dataclass(frozen=True, kw_only=True)
class Verdicts(Selection):
    """A score above 1 drops a source, and a flagged source has one between 1/2 and 1."""

    sources: Sources
    findings: list[list[Finding]]  # for each source, the gravest first


def consensus(
    records: Records,
    *,
    max_corrupted: int | None = None,
    risk: float = RISK,
    keep: Sequence[str] = (),
) -> Verdicts:
    """Drop the sources whose rows are shown to be wrong, and flag those that are only suspect.

    A majority is always kept, and so are the sources named in `keep`. With `max_corrupted`, at
    most that many are dropped. Each check holds its own false findings to a share of `risk`.
    """
    count = len(records.schema.sources)
    if not FEWEST_VOTERS <= count <= MAX_SOURCES:
        raise InputError(
            f"consensus compares 3 to {MAX_SOURCES:,} sources, and this data has {count:,}. "
            + ("With fewer, none can be outvoted." if count < 3 else "Merge small ones.")
        )
    if not 0 < risk < 1:
        raise InputError(f"The risk of consensus is a probability between 0 and 1, not {risk}.")
    most = count if max_corrupted is None else count - assumed_clean(count, max_corrupted)
    is_spared = named(keep, records.schema.sources)

    sources, relations, found = _examine(records, risk)
    needed = Gravity.OUTVOTED if sources.can_outvote else Gravity.FAULT
    is_wrong = sources.large & [any(f.gravity >= needed for f in own) for own in found]
    strength = np.array([own[0].strength if own else 0 for own in found])
    minority = max((sources.large.sum() - 1) // 2, 1)
    gravest = np.argsort(-strength * is_wrong, kind="stable")[: min(most, minority)]
    is_dropped = is_wrong & np.isin(range(count), gravest) & ~is_spared
    is_flagged = (strength > 0) & ~is_dropped
    # Sources that stay are ranked by their labels, as a list of annotators should be.
    doubt = expit(2 * relations.labels.likely_loss)
    return Verdicts.keeping(
        np.flatnonzero(~is_dropped),
        flagged=tuple(np.flatnonzero(is_flagged).tolist()),
        scores=np.where(is_wrong, strength, (doubt + is_flagged) / 2),
        distances=relations.distances(),
        reasons=tuple(map(_reason, found, sources.large, is_wrong & ~is_dropped, is_spared)),
        sources=sources,
        findings=found,
    )


def named(keep: Sequence[str], sources: Sequence[str]) -> np.ndarray:
    """(sources,) a mask of those that `keep` names."""
    wanted = list(map(str, [keep] if isinstance(keep, str | int) else keep))
    if unknown := [name for name in wanted if name not in sources]:
        hint = suggest(unknown[0], sources)
        raise InputError(f"The option `keep` names {unknown[0]!r}, which is no source. {hint}")
    return np.array([name in wanted for name in sources])


def _examine(records: Records, risk: float) -> tuple[Sources, Relations, list[list[Finding]]]:
    """Plain faults come first, so that a faulty source has no say in what relations should be."""
    sources, faults = duplicates.counted_once(Sources.of(records))
    faults += names.misspelt_names(sources)
    if not records.are_images:
        faults += [
            *swaps.swapped_columns(sources),
            *units.other_units(sources, risk * _COLUMN),
            *blanks.missing_codes(sources),
            *blanks.empty_columns(sources, risk * _COLUMN),
            *blanks.constant_columns(sources, risk * _COLUMN),
            *units.other_ranges(sources),
            *units.other_words(sources),
        ]
    sources = replace(sources, faulty=tuple(f.source for f in faults if f.gravity > Gravity.ODD))
    relations = Relations.of(sources)
    broken = [
        *labels.one_label(sources, relations, risk * _RATE),
        *links.broken_labels(sources, relations, risk * _RELATION),
        *links.broken_groups(sources, relations, risk * _RELATION),
        *labels.broken_gaps(sources, relations, risk * _RELATION),
        *labels.odd_rates(sources, relations, risk * _RATE),
    ]
    # One fault trips several checks, so a column is named once, and so is a broken relation.
    first = {finding.source: finding for finding in reversed(_gravest_first(broken))}
    found: list[list[Finding]] = [[] for _ in sources.rows]
    for finding in _gravest_first([*faults, *first.values()]):
        if not any(set(finding.columns) & set(known.columns) for known in found[finding.source]):
            found[finding.source].append(finding)
    return sources, relations, found


def _gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.gravity == Gravity.ODD)


def _reason(findings: list[Finding], is_large: bool, is_reprieved: bool, is_spared: bool) -> str:
    said = [finding.text for finding in findings]
    if not is_large:
        said.append(f"Too small to judge: fewer than {TOO_SMALL} independent rows.")
    if is_reprieved:
        said.insert(0, "Kept as you asked." if is_spared else "Kept as no more may be dropped.")
    return " ".join(said) or "No evidence against it."
