"""Finds a column that says nothing in one source: it is empty there, or has one value."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri_exp

from fairlab.defenses.consensus.findings import Comparison, Finding, Gravity, shares, strengths
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.consensus.sources import Sources

_NEARLY_ALL = 0.9
_ALIKE = 3  # rows of a source resemble each other, so this many count as one


def empty_columns(sources: Sources, profiles: Profiles, risk: float) -> Iterator[Finding]:
    """Missing values aren't wrong ones, so this finding is never grave."""
    missing = 1 - profiles.filled
    usual = sources.elsewhere(missing)
    is_empty = (missing >= _NEARLY_ALL) & (usual < 0.5)
    for source, column in _beyond_chance(is_empty, usual, sources.sizes[:, None], risk):
        name = sources.records.schema.columns[column].name
        both, rows = (missing[source, column], usual[source, column]), sources.rows[source]
        text = f"Inputs: column {name!r} is empty: it is missing for {shares(*both)}."
        title = f"Rows in which {name} is missing, here and in the median of the other sources"
        picture = Comparison.of_one(title, *both)
        yield Finding(
            source, "empty column", text, columns=(column,), rows=rows, comparison=picture
        )


def constant_columns(sources: Sources, profiles: Profiles, risk: float) -> Iterator[Finding]:
    """A source may serve one kind of people, so only a 0 or less that is out of range is grave."""
    top_share = np.nan_to_num(profiles.top_share, nan=1)
    usual = sources.elsewhere(top_share)
    # In a column of a few values, a fifth of the sources that come close excuse this one.
    near = np.sort(top_share[sources.voters], axis=0)[int(0.8 * (sources.voters.sum() - 1.01))]
    usual = np.where(usual < 0.25, usual, np.maximum(usual, near))
    is_constant = (profiles.top_share == 1) & (usual < 0.8)
    for source, column in _beyond_chance(is_constant, usual, profiles.people, risk):
        described, gravity = sources.records.schema.columns[column], Gravity.ODD
        if described.levels:
            value = repr(described.levels[profiles.levels[column][source].argmax()])
        else:
            lowest = profiles.at(0)[:, profiles.numbers.index(column)]
            value, least = f"{lowest[source]:.10g}", lowest[top_share[:, column] < 1].min()
            gravity = Gravity.FAULT.only_if(lowest[source] <= 0 and lowest[source] < least)
        text = f"Inputs: column {described.name!r} is {value} in every row, and varies elsewhere."
        found = source, "constant column", text, gravity
        yield Finding(*found, columns=(column,), rows=sources.rows[source])


def _beyond_chance(
    is_so: np.ndarray, chance: np.ndarray, people: np.ndarray, risk: float
) -> np.ndarray:
    """The pairs of source and column in which all rows are so, given the `chance` of each row."""
    log_chance = np.log(np.clip(chance, 0.05, 0.99)) * np.maximum(people - 1, 0.1) / _ALIKE
    return np.argwhere(strengths(np.where(is_so, -ndtri_exp(log_chance), 0), risk) > 1)
