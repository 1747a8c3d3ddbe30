"""What is left of a column that others nearly determine, such as a balance after a payment.

That remainder can be all of the signal. It is too small for a network to find, and may be too
small for float32 to hold, so it is computed in float64 and becomes a feature of its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairlab.data.encoding.numbers import Number

_NEARLY = 0.05  # a column is nearly determined if no more than this share of its variance is left
_SAMPLE = 4096  # rows in which such columns are looked for
_SIGNIFICANT = 6.0  # standard errors that a column's weight must reach to take part
_MOST_TERMS = 32  # a column that depends on more others than this gets no difference


@dataclass(frozen=True)
class Difference:
    """A weighted sum of `columns`: the first, less its regression on the others."""

    columns: list[int]
    weights: list[float]
    code: Number

    @property
    def width(self) -> int:
        return self.code.width

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(n, all columns) -> (n, code.width) float32."""
        return self.code(_weighted_sum(inputs, self.columns, self.weights))


def find_differences(inputs: np.ndarray, numbers: Mapping[int, Number]) -> list[Difference]:
    """A difference for each of the columns in `numbers` that others nearly, but not quite, fix."""
    columns, sample = _complete_sample(inputs, numbers)
    found = []
    # Each row of `sums` weighs the columns, and is what is left of the column that is its owner.
    sums, owners = np.eye(len(columns)), np.arange(len(columns))
    precision = 4e-7 if inputs.dtype == np.float32 else 1e-14
    rounding = precision * np.abs(sample).max(0, initial=0)
    values = sample
    while len(sums) > 1:  # remainders can be nearly collinear in their turn
        bound, weights = _remainders(values)
        sums, owners = weights @ sums, owners[bound]
        values = sample @ sums.T
        is_real = values.std(0) > np.abs(sums) @ rounding
        sums, owners, values = sums[is_real], owners[is_real], values[:, is_real]
        for owner, row in zip(owners, sums, strict=True):
            terms = [owner, *np.setdiff1d(np.flatnonzero(row), owner)]
            found.append(_fit(inputs, columns[terms].tolist(), row[terms].tolist()))
    return found


def _remainders(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearly determined columns (k,) of `sample` (m, d), and the sums (k, d) left of them."""
    scale = sample.std(0)
    standard = (sample - sample.mean(0)) / scale
    correlation = standard.T @ standard / len(sample)
    left = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(scale))).diagonal() ** 2
    free, bound = np.flatnonzero(left > _NEARLY), np.flatnonzero(left <= _NEARLY)
    if not len(bound):
        return bound, np.zeros((0, len(scale)))

    inverse = np.linalg.inv(correlation[np.ix_(free, free)])
    slopes = inverse @ correlation[np.ix_(free, bound)]
    noise = (standard[:, bound] - standard[:, free] @ slopes).std(0).clip(min=1e-12)
    errors = np.outer(np.sqrt(inverse.diagonal() / len(sample)), noise)

    # Only the columns that matter take part, so that a hole in another one spoils nothing.
    weights = np.eye(len(scale))[bound]
    matter = (np.abs(slopes) > _SIGNIFICANT * errors).T
    for row, column, matters in zip(weights, bound, matter, strict=True):
        if len(terms := free[matters]) <= _MOST_TERMS:
            among = correlation[np.ix_(terms, terms)]
            row[terms] = -np.linalg.solve(among, correlation[terms, column])
    is_small = (weights @ correlation * weights).sum(1) <= _NEARLY
    return bound[is_small], weights[is_small] / scale


def _fit(inputs: np.ndarray, columns: list[int], weights: list[float]) -> Difference:
    """The difference with these weights, and a code that clips it to its range in training."""
    values = _weighted_sum(inputs, columns, weights)
    code = Number.fit(values)
    # The remainder may be mere rounding, which new rows could exceed a thousandfold.
    low, high = max(code.low, float(np.nanmin(values))), min(code.high, float(np.nanmax(values)))
    return Difference(columns, weights, replace(code, low=low, high=high))


def _weighted_sum(inputs: np.ndarray, columns: list[int], weights: list[float]) -> np.ndarray:
    # Not a matrix product, whose rounding would depend on how many rows come together.
    terms = (inputs[:, c].astype(np.float64) * w for c, w in zip(columns, weights, strict=True))
    return sum(terms, np.zeros(len(inputs)))


def _complete_sample(
    inputs: np.ndarray, numbers: Mapping[int, Number]
) -> tuple[np.ndarray, np.ndarray]:
    """Columns (d,), and their values (m, d) in some rows where none is missing, wild or constant.

    The columns with the most holes are left out, as far as it takes to keep enough rows.
    """
    rows = np.random.default_rng(0).choice(len(inputs), min(len(inputs), _SAMPLE), replace=False)
    columns = np.array(list(numbers), dtype=int)
    sample = inputs[np.ix_(np.sort(rows), columns)].astype(np.float64)
    low, high = ([getattr(code, end) for code in numbers.values()] for end in ("low", "high"))
    usable = (low <= sample) & (sample <= high)

    order = np.argsort(-usable.sum(0), kind="stable")
    complete = np.logical_and.accumulate(usable[:, order], axis=1)
    count = (complete.sum(0) >= 50 + 2 * np.arange(len(columns))).sum()
    if not count:
        return columns[:0], sample[:, :0]
    kept = np.sort(order[:count])
    sample = sample[np.ix_(complete[:, count - 1], kept)]
    varies = np.ptp(sample, axis=0) > 0
    return columns[kept[varies]], sample[:, varies]
