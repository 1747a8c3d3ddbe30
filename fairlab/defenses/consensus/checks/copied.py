"""Finds a source whose rows are also another's.

Of the t equal rows that two independent sources hold between them, each falls to either source by
chance. Copying splits them across the two more often than that, however coarse the table is.
"""

import numpy as np
from scipy.sparse import csr_array

from fairlab.defenses.consensus.findings import Comparison, Finding
from fairlab.defenses.consensus.sources import Sources

_STANDARD_ERRORS = 4.5
_LEAST_ROWS = 4  # beyond those that chance explains
_LEAST_SHARE = 0.25
_ALL = 0.98


def copied_rows(sources: Sources) -> tuple[list[Finding], list[int]]:
    """The findings, and the sources whose vote would be another's second.

    Nothing tells the copy from the original, so two equal sources both get the finding.
    """
    counts = csr_array((np.ones(len(sources.pattern)), (sources.records.source, sources.pattern)))
    partners = _partners(counts)
    share, strength = np.array([_overlap(counts, *pair) for pair in enumerate(partners)]).T
    is_found = (strength > 1) & (share >= _LEAST_SHARE)
    if is_found.sum() > max(len(sources) / 2, 2):  # as where annotators label the same items
        is_found &= (share >= _ALL) & (share[partners] >= _ALL)
    usual = np.median(share[~is_found]) if not is_found.all() else np.nan
    findings, twins = [], []
    for source in np.flatnonzero(is_found).tolist():
        rows, partner = sources.rows[source], partners[source]
        shared = rows[np.isin(sources.pattern[rows], sources.pattern[sources.rows[partner]])]
        name = sources.records.schema.sources[partner]
        text = f"Rows: {share[source]:.0%} of them are also in {name!r}, so one may be a copy."
        picture = Comparison.of_one(
            "Rows that the most similar source has too", share[source], usual
        )
        findings.append(Finding(source, "copied rows", text, rows=shared, comparison=picture))
        if share[source] >= _ALL and (share[partner], partner) < (share[source], source):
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
    """The share of a source's rows that the other holds too, and the evidence of copying."""
    own, theirs = (slice(*counts.indptr[s : s + 2]) for s in (source, other))
    _, index = np.unique(np.r_[counts.indices[own], counts.indices[theirs]], return_inverse=True)
    t = np.bincount(index, np.r_[counts.data[own], counts.data[theirs]])
    here = np.bincount(index[: own.stop - own.start], counts.data[own], len(t))
    share = np.minimum(here, t - here).sum() / here.sum()

    pq = here.sum() / t.sum() * (1 - here.sum() / t.sum())
    here, t = here[t > 1], t[t > 1]
    excess = (here * (t - here) / (t - 1) - t * pq).sum()
    variance = (t / (t - 1) * pq * (t - 1 - (4 * t - 6) * pq)).sum()
    strength = excess / np.sqrt(variance + 1e-9) / _STANDARD_ERRORS
    return share, min(strength, excess / _LEAST_ROWS)
