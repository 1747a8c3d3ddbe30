"""The consensus rule: run every check, and turn the findings into verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fairlab.data.records import Records
from fairlab.defenses.consensus.centred_inputs import CentredInputs
from fairlab.defenses.consensus.checks import (
    blanks,
    codes,
    copied,
    gaps,
    labels,
    links,
    names,
    repeats,
    swaps,
    units,
)
from fairlab.defenses.consensus.descriptions import describe
from fairlab.defenses.consensus.findings import Finding, Gravity
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.consensus.relations import Relations
from fairlab.defenses.consensus.sources import FEWEST_VOTERS, TOO_SMALL, Sources
from fairlab.defenses.selection import Selection, assumed_clean
from fairlab.errors import InputError, suggest

RISK = 0.1
MAX_SOURCES = 2000
# The part of the risk that goes to each check of a relation, of the labels' rates, and of columns.
_RELATION, _RATE, _COLUMN = 1 / 3, 1 / 5, 1 / 10


@dataclass(frozen=True)
class Verdicts(Selection):
    """A score above 1 drops a source, and a flagged source has one between 1/2 and 1."""

    findings: tuple[list[Finding], ...] = ()  # for each source, the gravest first
    descriptions: tuple[list[str], ...] = ()  # how each differs, which decides nothing
    too_small: tuple[int, ...] = ()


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
    _check(count, risk)
    most = count if max_corrupted is None else count - assumed_clean(count, max_corrupted)
    is_spared = named(keep, records.schema.sources)

    sources, profiles, faults = _plain_faults(Sources.of(records), risk, records.are_images)
    relations = Relations.of(sources, CentredInputs.of(sources, profiles))
    found = _by_source(count, faults, _broken_relations(sources, relations, risk))

    is_wrong = _wrong(sources, found)
    strength = np.array([findings[0].strength if findings else 0 for findings in found])
    is_dropped = _gravest(is_wrong, strength, min(most, _minority(sources))) & ~is_spared
    is_flagged = (strength > 0) & ~is_dropped
    # Sources that stay are ranked by their labels, as a list of annotators should be.
    doubt = expit(2 * relations.labels.likely_loss)
    scores = np.where(is_wrong, strength, (doubt + is_flagged) / 2)
    return Verdicts.keeping(
        np.flatnonzero(~is_dropped),
        flagged=tuple(np.flatnonzero(is_flagged).tolist()),
        scores=scores,
        distances=relations.distances(),
        reasons=tuple(map(_reason, found, sources.large, is_wrong & ~is_dropped, is_spared)),
        findings=found,
        descriptions=describe(sources, None if records.are_images else profiles),
        too_small=tuple(np.flatnonzero(~sources.large).tolist()),
    )


def named(keep: Sequence[str], sources: Sequence[str]) -> np.ndarray:
    """(sources,) a mask of those that `keep` names."""
    wanted = list(map(str, [keep] if isinstance(keep, str | int) else keep))
    if unknown := [name for name in wanted if name not in sources]:
        raise InputError(
            f"The option `keep` names {unknown[0]!r}, which is no source. "
            + suggest(unknown[0], sources)
        )
    return np.array([name in wanted for name in sources])


def _plain_faults(
    sources: Sources, risk: float, are_images: bool
) -> tuple[Sources, Profiles, list[Finding]]:
    """These come first, so that a faulty source has no say in what the relations should be."""
    repeated, times = repeats.repeated_rows(sources)
    copies, twins = copied.copied_rows(sources)
    sources = replace(sources.counting_once(times), twins=tuple(twins))
    profiles = Profiles.of(sources)
    found = [*copies, *repeated, *names.misspelt_names(sources)]
    if not are_images:
        found += [
            *swaps.swapped_columns(sources, profiles),
            *units.other_units(sources, profiles, risk * _COLUMN),
            *codes.missing_codes(sources, profiles),
            *blanks.empty_columns(sources, profiles, risk * _COLUMN),
            *blanks.constant_columns(sources, profiles, risk * _COLUMN),
            *units.other_ranges(sources, profiles),
            *units.other_words(sources, profiles),
        ]
    faulty = tuple(finding.source for finding in found if finding.gravity > Gravity.ODD)
    return replace(sources, faulty=faulty), profiles, found


def _broken_relations(sources: Sources, relations: Relations, risk: float) -> list[Finding]:
    return [
        *labels.one_label(sources, relations, risk * _RATE),
        *links.broken_labels(sources, relations, risk * _RELATION),
        *links.broken_groups(sources, relations, risk * _RELATION),
        *gaps.broken_gaps(sources, relations, risk * _RELATION),
        *labels.odd_rates(sources, relations, risk * _RATE),
    ]


def _by_source(
    count: int, faults: list[Finding], broken: list[Finding]
) -> tuple[list[Finding], ...]:
    """One fault trips several checks, so a column is named once, and so is a broken relation."""
    found: tuple[list[Finding], ...] = tuple([] for _ in range(count))
    for finding in _gravest_first(faults):
        if not any(set(finding.columns) & set(known.columns) for known in found[finding.source]):
            found[finding.source].append(finding)
    first = {finding.source: finding for finding in reversed(_gravest_first(broken))}
    for source, finding in first.items():
        found[source].append(finding)
    return tuple(map(_gravest_first, found))


def _gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.gravity == Gravity.ODD)


def _wrong(sources: Sources, found: tuple[list[Finding], ...]) -> np.ndarray:
    """(sources,) those large enough to judge whose findings show that their rows are wrong."""
    needed = Gravity.OUTVOTED if sources.can_outvote else Gravity.FAULT
    return sources.large & [any(f.gravity >= needed for f in findings) for findings in found]


def _minority(sources: Sources) -> int:
    return max((int(sources.large.sum()) - 1) // 2, 1)


def _gravest(is_wrong: np.ndarray, strength: np.ndarray, most: int) -> np.ndarray:
    first = np.argsort(-strength * is_wrong, kind="stable")[:most]
    return is_wrong & np.isin(range(len(strength)), first)


def _reason(findings: list[Finding], is_large: bool, is_reprieved: bool, is_spared: bool) -> str:
    said = [finding.text for finding in findings]
    if not is_large:
        said.append(f"Too small to judge: fewer than {TOO_SMALL} independent rows.")
    if is_reprieved:
        said.insert(0, "Kept as you asked." if is_spared else "Kept as no more may be dropped.")
    return " ".join(said) or "No evidence against it."


def _check(count: int, risk: float) -> None:
    if not FEWEST_VOTERS <= count <= MAX_SOURCES:
        raise InputError(
            f"consensus compares 3 to {MAX_SOURCES:,} sources, and this data has {count:,}. "
            + ("With fewer, none can be outvoted." if count < 3 else "Merge small ones.")
        )
    if not 0 < risk < 1:
        raise InputError(f"The risk of consensus is a probability between 0 and 1, not {risk}.")
