"""Finds a column that says nothing in one source: it is empty, constant, or coded as -999."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri_exp

from fairlab.defenses.consensus.findings import Comparison, Finding, Gravity, shares, strengths
from fairlab.defenses.consensus.sources import Sources

_NEARLY_ALL = 0.9
_ALIKE = 3  # rows of a source resemble each other, so this many count as one
_CODE = re.compile(r"-1|-[789]|-?(9+[789]|7{2,}|8{2,})(\.9+)?")
_FEWEST_ROWS, _LEAST_SHARE, _GRAVE_SHARE = 3, 0.02, 0.1  # that hold a code
_MEASURED = 15  # distinct values, among which a 0 that stands apart is no measurement


def empty_columns(sources: Sources, risk: float) -> Iterator[Finding]:
    """Missing values aren't wrong ones, so this finding is never grave."""
    missing = 1 - sources.profiles.filled
    usual = sources.elsewhere(missing)
    is_empty = (missing >= _NEARLY_ALL) & (usual < 0.5)
    for source, column in _beyond_chance(is_empty, usual, sources.sizes[:, None], risk):
        name = sources.records.schema.columns[column].name
        both = missing[source, column], usual[source, column]
        title = f"Rows in which {name} is missing, here and in the median of the other sources"
        said = f"is empty: it is missing for {shares(*both)}"
        picture = Comparison.of_one(title, *both)
        yield sources.about(source, column, "empty column", said, picture=picture)


def constant_columns(sources: Sources, risk: float) -> Iterator[Finding]:
    """A source may serve one kind of people, so only a 0 or less that is out of range is grave."""
    profiles = sources.profiles
    top_share = np.nan_to_num(profiles.top_share, nan=1)
    usual = sources.elsewhere(top_share)
    # In a column of a few values, a fifth of the sources that come close excuse this one.
    near = np.sort(top_share[sources.voters], axis=0)[int(0.8 * (sources.voters.sum() - 1.01))]
    usual = np.where(usual < 0.25, usual, np.maximum(usual, near))
    is_constant = (profiles.top_share == 1) & (usual < 0.8)
    for source, column in _beyond_chance(is_constant, usual, sources.known, risk):
        lowest = profiles.at(0)[:, column]
        own, least = lowest[source], lowest[top_share[:, column] < 1].min()
        levels = sources.records.schema.columns[column].levels
        value = repr(levels[profiles.levels[column][source].argmax()]) if levels else f"{own:.10g}"
        said = f"is {value} in every row, and varies elsewhere"
        gravity = Gravity.FAULT.only_if(own <= 0 and own < least)
        yield sources.about(source, column, "constant column", said, gravity=gravity)


def missing_codes(sources: Sources) -> Iterator[Finding]:
    """A code is a value that many rows share, beyond the usual range and apart from the rest."""
    inputs, spread = sources.records.inputs, sources.usual(sources.profiles.spread)
    for source, column, code, sign in _extremes(sources):
        rows = sources.rows[source]
        values = inputs[rows, column]
        coded, rest = values == code, values[sign * values < sign * code]
        if coded.sum() < max(_FEWEST_ROWS, _LEAST_SHARE * len(rows)) or not len(rest):
            continue
        gap = abs(rest - code).min()
        if code == 0:
            is_apart = gap > spread[column] and len(np.unique(rest)) >= _MEASURED
        else:
            is_apart = gap >= max(2 * spread[column], np.ptp(rest) / 2) or code < 0 <= rest.min()
        if is_apart:
            said = (
                f"is {code:.10g} in {coded.mean():.0%} of the rows, far from its other values. "
                "That may be a code for a missing value"
            )
            # A code that the whole table uses about as much is its custom, and no fault.
            is_rare = (inputs[:, column] == code).mean() < 0.8 * coded.mean()
            is_grave = _is_customary(code) and coded.mean() >= _GRAVE_SHARE and is_rare
            gravity, rows = Gravity.FAULT.only_if(is_grave), rows[coded]
            yield sources.about(source, column, "missing code", said, gravity=gravity, rows=rows)


def _beyond_chance(
    is_so: np.ndarray, chance: np.ndarray, people: np.ndarray, risk: float
) -> np.ndarray:
    """The pairs of source and column in which all rows are so, given the `chance` of each row."""
    log_chance = np.log(np.clip(chance, 0.05, 0.99)) * np.maximum(people - 1, 0.1) / _ALIKE
    return np.argwhere(strengths(np.where(is_so, -ndtri_exp(log_chance), 0), risk) > 1)


def _extremes(sources: Sources) -> Iterator[tuple[int, int, float, int]]:
    """Those that most sources don't reach: a customary code, a 0, or a value far from all."""
    for near, far, sign in ((0, 100, -1), (100, 0, 1)):
        ends, other_ends = sign * sources.profiles.at(near), sign * sources.profiles.at(far)
        runner_up = np.sort(np.nan_to_num(ends, nan=-np.inf), axis=0)[-2]
        is_far = ends - runner_up > runner_up - np.fmin.reduce(other_ends)
        for source, column in np.argwhere(ends > sources.elsewhere(ends)).tolist():
            code = sign * ends[source, column] + 0.0
            if code == 0 or is_far[source, column] or _is_customary(code):
                yield source, column, code, sign


def _is_customary(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))
