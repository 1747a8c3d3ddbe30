"""Finds a source that holds the same rows several times, or whose rows are also another's.

Equal rows are common in a table of few and coarse columns, so their number proves nothing.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from fairlab.data.copies import are_plainly_distinct, numbered, row_hashes
from fairlab.defenses.consensus.findings import Comparison, Finding, shares
from fairlab.defenses.consensus.sources import Sources, occurrences

_REPEAT_ERRORS, _COPY_ERRORS = 4.0, 4.5  # standard errors
_LEAST_REPEATED, _LEAST_COPIED, _ALL = 0.05, 0.25, 0.98  # shares of a source's rows
_FEWEST_KINDS = 15  # of row, whose counts would hardly share a divisor by chance
_FEWEST_COPIES = 4  # beyond those that chance explains


def counted_once(sources: Sources) -> tuple[Sources, list[Finding]]:
    """The sources with one person for a row's repeats and one vote for twins, and the findings."""
    records = sources.records
    if are_plainly_distinct(records.inputs):
        return sources, []
    pattern = numbered(row_hashes(records.inputs, records.label, records.group))
    repeated, times = _repeated_rows(sources, pattern)
    copied, twins = _copied_rows(sources, pattern)
    if times.max() > 1:
        copies = np.minimum(occurrences(pattern, records.source), times[records.source])
        sources = replace(sources, weight=np.minimum(sources.weight, 1 / copies))
    return replace(sources, twins=tuple(twins)), copied + repeated


def _repeated_rows(sources: Sources, pattern: np.ndarray) -> tuple[list[Finding], np.ndarray]:
    """The findings, and (sources,) how often each repeats its rows, as the whole table may do."""
    masks, found = zip(*(_repeats(pattern[rows]) for rows in sources.rows), strict=True)
    share, times = np.array([mask.mean() for mask in masks]), np.array(found)
    usual, is_usual = sources.elsewhere(share), sources.elsewhere(1.0 * (times > 1)) > 0.5
    is_found, findings = (times > 1) & (share >= _LEAST_REPEATED + usual * is_usual), []
    for source in np.flatnonzero(is_found).tolist():
        rows, both = sources.rows[source][masks[source]], (share[source], usual[source])
        text = (
            f"Rows: {len(rows):,} of them repeat an earlier row of this source in every column "
            f"({shares(*both)})."
        )
        picture = Comparison.of_one("Rows that repeat an earlier one", *both)
        findings.append(Finding(source, "repeated rows", text, rows, picture))
    return findings, times


def _repeats(pattern: np.ndarray) -> tuple[np.ndarray, int]:
    """A mask of the rows that equal an earlier one, and how often they were written: mostly 1.

    In a sample of any population, the counts f(k) of the rows that occur k times fall off smoothly:
    k f(k)^2 <= (k + 1) f(k - 1) f(k + 1), up to noise. An export that ran twice breaks that.
    """
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    is_repeat = np.ones(len(pattern), dtype=bool)
    is_repeat[first] = False
    if len(counts) >= _FEWEST_KINDS and (divisor := np.gcd.reduce(counts)) > 1:
        return is_repeat, divisor
    f = np.bincount(counts, minlength=counts.max() + 2)
    k = np.arange(2, len(f) - 1)
    smooth = np.sqrt((k + 1) / k * (f[k - 1] + 1) * (f[k + 1] + 1))
    excess = 2 * (np.sqrt(f[k]) - np.sqrt(smooth))
    # The square root of a count has a variance of 1/4, which its neighbours add to.
    excess /= np.sqrt(1 + smooth / 4 * (1 / (f[k - 1] + 4) + 1 / (f[k + 1] + 4)))
    return is_repeat, k[excess.argmax()] if excess.max(initial=0) > _REPEAT_ERRORS else 1


def _copied_rows(sources: Sources, pattern: np.ndarray) -> tuple[list[Finding], list[int]]:
    """The findings, and the sources whose vote would be another's second.

    Nothing tells the copy from the original, so two equal sources both get the finding.
    """
    counts = csr_array((np.ones(len(pattern)), (sources.records.source, pattern)))
    partners = _partners(counts)
    share, strength = np.array([_overlap(counts, *pair) for pair in enumerate(partners)]).T
    is_found = (strength > 1) & (share >= _LEAST_COPIED)
    if is_found.sum() > max(len(sources) / 2, 2):  # as where annotators label the same items
        is_found &= (share >= _ALL) & (share[partners] >= _ALL)
    usual = np.median(share[~is_found]) if not is_found.all() else np.nan
    findings, twins = [], []
    for source in np.flatnonzero(is_found).tolist():
        rows, partner, own = sources.rows[source], partners[source], share[source]
        shared = rows[np.isin(pattern[rows], pattern[sources.rows[partner]])]
        name = sources.records.schema.sources[partner]
        text = f"Rows: {own:.0%} of them are also in {name!r}, so one may be a copy."
        picture = Comparison.of_one("Rows that the most similar source has too", own, usual)
        findings.append(Finding(source, "copied rows", text, shared, picture))
        if own >= _ALL and (share[partner], partner) < (own, source):
            twins.append(source)
    return findings, twins


def _partners(counts: csr_array) -> np.ndarray:
    """For each source, the other one that shares its rarer rows the most, for their sizes."""
    holders = np.bincount(counts.indices)
    rare = counts[:, np.flatnonzero((holders > 1) & (holders <= 100))]
    rare.data = 1 / np.bincount(rare.indices)[rare.indices]
    distinct = np.diff(counts.indptr)
    likeness = (rare @ rare.T).toarray() / np.sqrt(distinct)
    np.fill_diagonal(likeness, -1)
    return likeness.argmax(axis=1)


def _overlap(counts: csr_array, source: int, other: int) -> tuple[float, float]:
    """The share of a source's rows that the other holds too, and the evidence of copying.

    Of the t equal rows that two independent sources hold between them, each falls to either by
    chance. Copying splits them across the two more often than that, however coarse the table is.
    """
    own, theirs = (slice(*counts.indptr[s : s + 2]) for s in (source, other))
    _, index = np.unique(np.r_[counts.indices[own], counts.indices[theirs]], return_inverse=True)
    t = np.bincount(index, np.r_[counts.data[own], counts.data[theirs]])
    here = np.bincount(index[: own.stop - own.start], counts.data[own], len(t))
    share = np.minimum(here, t - here).sum() / here.sum()

    pq = here.sum() / t.sum() * (1 - here.sum() / t.sum())
    here, t = here[t > 1], t[t > 1]
    excess = (here * (t - here) / (t - 1) - t * pq).sum()
    variance = (t / (t - 1) * pq * (t - 1 - (4 * t - 6) * pq)).sum()
    strength = excess / np.sqrt(variance + 1e-9) / _COPY_ERRORS
    return share, min(strength, excess / _FEWEST_COPIES)
