"""The machinery under FLEA's distances: one matrix product a source serves all of its pairs."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor
from torch.linalg import vecdot

from fairlab.defenses.whitened_rows import Rows, Sources, Statistic, measure
from fairlab.fitting.solver import minimise

_HESSIAN_BUDGET = 2**24  # numbers in the Hessians of the pairs that are solved together
_WIDE = 128  # columns, above which inverting a Hessian for each pair costs more than it saves

PairObjective = Callable[[Sequence[Rows], Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(all sources' rows, first sources (A,), second sources (A,), weights (A, d)) -> as `Evaluate`."""


def compare(
    sources: Sources,
    pairs: Tensor,
    objective: PairObjective,
    statistic: Statistic,
    tolerance: float,
) -> Tensor:
    """Fit a classifier to each of `pairs` (P, 2), and take `statistic` of it on both sources.

    Entry (s, t) of the result (N, N) is the statistic's size on s less its size on t.
    """
    count, width, _ = sources.moments.shape
    matrix = sources.moments.new_zeros(count, count)
    is_wide = width > _WIDE
    for chunk in pairs.to(matrix.device).split(_HESSIAN_BUDGET // (width * min(width, _WIDE))):
        s, t = chunk.T
        if is_wide:
            curvature = sources.moments.mean(0) / 4
        else:
            curvature = sources.moments[s].add_(sources.moments[t]).div_(8)
        if sources.ridge is not None:
            curvature += sources.ridge
        on_s, on_t = matrix.new_zeros(2, len(chunk))
        for fold in sources.folds:
            evaluate = partial(_penalised, partial(objective, fold.fitted), sources.ridge, s, t)
            start = matrix.new_zeros(len(chunk), width)
            weights = minimise(evaluate, start, curvature, tolerance=tolerance)
            on_s += measure(fold.measured, statistic, s, weights)[0]
            on_t += measure(fold.measured, statistic, t, weights)[0]
        matrix[s, t] = on_s.abs() - on_t.abs()
    return matrix


def _penalised(
    objective: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]],
    ridge: Tensor | None,
    s: Tensor,
    t: Tensor,
    active: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor]:
    values, slopes = objective(s[active], t[active], weights)
    if ridge is not None:
        pull = weights @ ridge
        values[:, 0] += vecdot(pull, weights) / 2
        slopes[:, 0] += pull
    return values, slopes
