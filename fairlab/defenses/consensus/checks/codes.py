"""Finds a column in which one source writes a code such as -999 where it has no value."""

import re
from collections.abc import Iterator

import numpy as np

from fairlab.defenses.consensus.findings import Finding, Gravity
from fairlab.defenses.consensus.profiles import Profiles
from fairlab.defenses.consensus.sources import Sources

_CODE = re.compile(r"-1|-[789]|-?(9+[789]|7{2,}|8{2,})(\.9+)?")
_FEWEST_ROWS, _LEAST_SHARE, _GRAVE_SHARE = 3, 0.02, 0.1
_MEASURED = 15  # distinct values, among which a 0 that stands apart is no measurement


def missing_codes(sources: Sources, profiles: Profiles) -> Iterator[Finding]:
    """A code is a value that many rows share, beyond the usual range and apart from the rest."""
    records, spread = sources.records, sources.usual(profiles.spread)
    for source, number, code, sign in _candidates(sources, profiles):
        rows, column = sources.rows[source], profiles.numbers[number]
        values = records.inputs[rows, column]
        coded, rest = values == code, values[sign * values < sign * code]
        if coded.sum() < max(_FEWEST_ROWS, _LEAST_SHARE * len(rows)) or not len(rest):
            continue
        gap = abs(rest - code).min()
        if code == 0:
            is_apart = gap > spread[number] and len(np.unique(rest)) >= _MEASURED
        else:
            is_apart = gap >= max(2 * spread[number], np.ptp(rest) / 2) or code < 0 <= rest.min()
        if is_apart:
            text = (
                f"Inputs: column {records.schema.columns[column].name!r} is {code:.10g} in "
                f"{coded.mean():.0%} of the rows, far from its other values. "
                "That may be a code for a missing value."
            )
            # A code that the whole table uses about as much is its custom, and no fault.
            is_rare = (records.inputs[:, column] == code).mean() < 0.8 * coded.mean()
            is_grave = _is_customary(code) and coded.mean() >= _GRAVE_SHARE and is_rare
            gravity = Gravity.FAULT.only_if(is_grave)
            yield Finding(
                source, "missing code", text, gravity, columns=(column,), rows=rows[coded]
            )


def _candidates(sources: Sources, profiles: Profiles) -> Iterator[tuple[int, int, float, int]]:
    """Extremes that most sources don't reach: a customary code, a 0, or a value far from all."""
    for near, far, sign in ((0, 100, -1), (100, 0, 1)):
        ends, other_ends = sign * profiles.at(near), sign * profiles.at(far)
        runner_up = np.sort(np.nan_to_num(ends, nan=-np.inf), axis=0)[-2]
        is_far = ends - runner_up > runner_up - np.fmin.reduce(other_ends)
        for source, number in np.argwhere(ends > sources.elsewhere(ends)).tolist():
            code = sign * ends[source, number] + 0.0
            if code == 0 or is_far[source, number] or _is_customary(code):
                yield source, number, code, sign


def _is_customary(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))
