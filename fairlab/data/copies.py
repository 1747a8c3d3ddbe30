"""Finds the rows that are copies of each other, and tells them from rows that are equal by chance.

Two respondents of a short survey often give the same answers, and are two people all the same.
Where that happens, rows that differ in a single column are common too, and their number says how
many equal rows to expect. Copies have no such neighbours.
"""

import numpy as np

MOST_BY_CHANCE = 1 / 3  # of the repeats taken for copies, the share that chance might explain
_SAMPLE_CELLS, _BLOCK_CELLS = 1_000_000, 32_768


def find_people(
    inputs: np.ndarray, group: np.ndarray | None = None, person: np.ndarray | None = None
) -> np.ndarray:
    """(n,) numbers from 0, shared by rows that are copies or have the same `person`.

    `inputs` is (n, columns) numbers, `group` is (n,) numbers, and `person` is any (n,) names.
    """
    copies = find_copies(inputs, group)
    return join(copies) if person is None else join(copies, np.asarray(person))


def find_copies(inputs: np.ndarray, group: np.ndarray | None = None) -> np.ndarray:
    """(n,) for each row, the first row that it is a copy of, or else its own index.

    Labels play no part: a model recognises a row that it has seen, whoever labelled it.
    """
    own = np.arange(len(inputs))
    if are_plainly_distinct(inputs):
        return own
    arrays = (inputs,) if group is None else (inputs, group)
    _, first, kind, count = np.unique(
        row_hashes(*arrays), return_index=True, return_inverse=True, return_counts=True
    )
    if count.max() == 1:
        return own
    # `first` is in the order of the hashes, so its start is a random sample.
    sample, repeated = (
        np.column_stack([array[rows] for array in arrays])
        for rows in (first[: max(_SAMPLE_CELLS // (inputs.shape[1] + 1), 1000)], first[count > 1])
    )
    is_copied = np.zeros(len(first), dtype=bool)
    is_copied[count > 1] = _beyond_chance(_bits(repeated), _bits(sample), len(first))
    return np.where(is_copied[kind], first[kind], own)


def are_plainly_distinct(inputs: np.ndarray) -> bool:
    """Whether the first few columns tell all rows apart, as they do in many a large table."""
    return bool(np.diff(np.sort(row_hashes(inputs[:, :8]))).all())


def join(*names: np.ndarray) -> np.ndarray:
    """(n,) numbers from 0, shared by rows that any of the (n,) `names` link, directly or not."""
    joined, *others = map(numbered, names)
    size = len(joined)
    for other in others:
        if other.max() + 1 < size:
            from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

            links = coo_array((np.ones(size), (joined, size + other)), shape=(2 * size, 2 * size))
            joined = csgraph.connected_components(links, directed=False)[1][joined]
    return joined.astype(np.int64)


def numbered(names: np.ndarray) -> np.ndarray:
    """(n,) each name's place among the sorted distinct ones."""
    if names.dtype.kind == "i" and (names[1:] > names[:-1]).all():  # the usual case: no repeats
        return np.arange(len(names))
    return np.unique(names, return_inverse=True)[1]


def row_hashes(*arrays: np.ndarray) -> np.ndarray:
    """(n,) uint64, equal where rows hold the same numbers in all the (n,) or (n, k) `arrays`."""
    hashes = np.empty(len(arrays[0]), dtype=np.uint64)
    step = _BLOCK_CELLS // max(sum(array[:1].size for array in arrays), 1) + 1
    for start in range(0, len(hashes), step):
        block = np.column_stack([array[start : start + step] for array in arrays])
        hashes[start : start + step] = _scrambled(_bits(block)).sum(axis=1)
    return hashes


def _beyond_chance(repeated: np.ndarray, sample: np.ndarray, distinct: int) -> np.ndarray:
    """(r,) which of the (r, k) repeated rows are copies, given a `sample` of the `distinct` rows.

    As in Benjamini and Hochberg's procedure, rows are taken from the least likely on, for as long
    as the repeats seen among them far outnumber those expected.
    """
    scale = distinct / len(sample)
    likelihood, of_sample = _log_likelihoods(sample, repeated, sample)
    by_likelihood = np.argsort(of_sample)
    by_chance = np.cumsum(_expected_twins(sample)[by_likelihood], axis=0).max(axis=1) * scale**2
    order = np.argsort(likelihood)
    rarer = np.searchsorted(of_sample[by_likelihood], likelihood[order], side="right")
    expected, seen = np.append(0, by_chance)[rarer], np.arange(1, len(order) + 1)
    allowance = min(
        by_chance[-1], 5
    )  # where many rows are equal anyway, a few rare ones may be too
    limit = likelihood[order][expected + allowance <= MOST_BY_CHANCE * seen].max(initial=-np.inf)
    return (likelihood <= limit) & (likelihood + np.log(distinct) < np.log(2))


def _log_likelihoods(sample: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """Of each table's rows, were the columns independent. Rows of nothing are common anywhere."""
    totals = [np.zeros(len(table)) for table in tables]
    for place, column in enumerate(sample.T):
        values, counts = np.unique(column, return_counts=True)
        counts[np.isin(values, _bits(np.array([0, np.nan])))] = len(sample)
        for total, table in zip(totals, tables, strict=True):
            at = np.searchsorted(values, table[:, place]).clip(max=len(values) - 1)
            total += np.log(np.where(values[at] == table[:, place], counts[at], 1) / len(sample))
    return totals


def _expected_twins(rows: np.ndarray) -> np.ndarray:
    """(m, k) the equal rows to expect, going by the rows that differ in that column alone."""
    cells = _scrambled(rows)
    whole, expected = cells.sum(axis=1), np.empty(rows.shape)
    for place, column in enumerate(cells.T):
        neighbours, same = frequencies(whole - column) - 1, frequencies(column)
        expected[:, place] = neighbours * same / np.maximum(len(rows) - same, 1)
    return expected


def frequencies(values: np.ndarray) -> np.ndarray:
    """(n,) how many of the (n,) values are equal to each."""
    index = numbered(values)
    return np.bincount(index)[index]


def _bits(values: np.ndarray) -> np.ndarray:
    """As uint64, with one pattern for both zeros and one for every NaN."""
    values = np.add(values, 0.0, dtype=np.float64)
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """(n, k) a hash of each cell with its column, by the steps of SplitMix64."""
    mixed = bits + np.arange(1, bits.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
