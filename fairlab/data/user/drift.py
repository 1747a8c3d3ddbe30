"""Names the columns whose new numbers are unlike those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from fairlab.data.encoding import Encoder, Number
from fairlab.data.records import Column

BATCH = 20  # values from which their middle and spread say something
MANY = 100  # rows, of which some would be filled even in a column that is mostly empty


def drift(inputs: np.ndarray, columns: Sequence[Column], encoder: Encoder) -> tuple[str, ...]:
    """Notes on (n, columns) new rows, from the statistics that the encoder keeps anyway."""
    return tuple(
        f"Column {column.name!r} {finding}"
        for column, code, values in zip(columns, encoder.codes, inputs.T, strict=False)
        if isinstance(code, Number) and code.scale < np.inf
        for finding in _findings(np.ascontiguousarray(values), code)
    )


def _findings(values: np.ndarray, code: Number) -> list[str]:
    known, found = values[~np.isnan(values)], []
    is_named = not len(known) and len(values) >= MANY  # by the reader, as empty in every row
    if len(known) < len(values) and not (code.flags_missing or is_named):
        found.append(f"is empty in {len(values) - len(known):,} row(s), and never was in training.")
    # A count that is mostly 0 has a mean far below its deviation, and reaches as much further.
    spread = code.scale**2 / np.clip(abs(code.mean), code.scale / 4, code.scale)
    seen = [code.mean - 4 * spread, code.mean + 4 * spread, *code.quantiles]
    margin, seen = np.ptp(seen), [*seen, *np.ravel(code.ramps)]
    far = known[(known < min(seen) - margin) | (known > max(seen) + margin)]
    then = f"training had {code.mean:.4g} \u00b1 {code.scale:.3g}. Check its unit."
    if len(known) >= BATCH and _has_moved(known, code):
        found.append(f"is far outside its training range, around {np.median(known):.4g}; {then}")
    elif len(far):
        rows = f"{len(far):,} row(s), such as {far[0]:.6g}"
        found.append(f"is far outside its training range in {rows}; {then}")
    return found


def _has_moved(values: np.ndarray, code: Number) -> bool:
    """Whether a batch has left the middle, or has shrunk towards 0 as it does in a larger unit."""
    middle = np.median(values)
    if np.isin(middle, code.ramps):  # a code such as 999, which most training rows may have had too
        return False
    if code.quantiles:  # of a heavy tail, where the standard deviation says little
        return not code.quantiles[0] <= middle <= code.quantiles[-1]
    has_shrunk = 0 < np.abs(values).max() < (abs(code.mean) + code.scale) / 50
    return has_shrunk or abs(middle - code.mean) > 3 * code.scale
