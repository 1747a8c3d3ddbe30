"""The machinery under FLEA's distances: one matrix product a source serves all of its pairs."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, cat
from torch.linalg import vecdot

from fairlab.defenses.whitened_rows import SourceRows, Statistic, WhitenedSources, measure
from fairlab.fitting.solver import minimise

_HESSIAN_BUDGET = 2**24  # numbers in the Hessians of the pairs that are solved together
_WIDE = 128  # columns, above which inverting a Hessian for each pair costs more than it saves

PairObjective = Callable[[Sequence[SourceRows], Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(all sources' rows, first sources (A,), second sources (A,), weights (A, d)) -> as `Evaluate`."""


def compare(
    sources: WhitenedSources,
    pairs: Tensor,
    objectives: Sequence[PairObjective],
    statistic: Statistic,
    tolerance: float,
) -> Tensor:
    """Fit a classifier to each of `pairs` (P, 2) for each objective, and take their `statistic`.

    Entry (s, t) of the result (2, N, N) is the statistic on s, and then on t.
    """
    count, width, _ = sources.moments.shape
    matrix = sources.moments.new_zeros(2, count, count)
    is_wide = width > _WIDE
    for chunk in pairs.to(matrix.device).split(_HESSIAN_BUDGET // (width * min(width, _WIDE))):
        s, t = chunk.T
        if is_wide:
            curvature = sources.moments.mean(0) / 4
        else:
            curvature = sources.moments[s].add_(sources.moments[t]).div_(8)
        if sources.ridge is not None:
            curvature += sources.ridge
        start = matrix.new_zeros(len(chunk), width)
        for fold in sources.folds:
            losses = (partial(_penalised, f, fold.fitted, sources.ridge, s, t) for f in objectives)
            weights = cat([minimise(f, start, curvature, tolerance=tolerance) for f in losses], 1)
            for side, source in zip(matrix, (s, t), strict=True):
                side[s, t] += measure(fold.measured, statistic, source, weights)[0]
    return matrix


def _penalised(
    objective: PairObjective,
    rows: Sequence[SourceRows],
    ridge: Tensor | None,
    s: Tensor,
    t: Tensor,
    active: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor]:
    values, slopes = objective(rows, s[active], t[active], weights)
    if ridge is not None:
        pull = weights @ ridge
        values[:, 0] += vecdot(pull, weights) / 2
        slopes[:, 0] += pull
    return values, slopes
