"""The machinery under FLEA's distances: one matrix product a source serves all of its pairs."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, cat, stack
from torch.linalg import vecdot

from fairlab.defenses.samples import Sample, Samples
from fairlab.fitting.products import Product
from fairlab.fitting.solver import minimise

_LOGIT_BUDGET = 2**19  # numbers in one block of logits
_HESSIAN_BUDGET = 2**26  # numbers in the Hessians of the pairs that are solved together
_WIDE = 128  # columns, above which inverting a Hessian for each pair costs more than it saves

Statistic = Callable[[Sample, Tensor], tuple[Tensor, ...]]
"""(a sample, weights (A, d)) -> sums over its rows, each with A as its first dimension."""

PairObjective = Callable[[list[Sample], Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(all samples, first sources (A,), second sources (A,), weights (A, d)) -> as `Evaluate`."""


def compare(
    sources: Samples,
    pairs: Tensor,
    objectives: Sequence[PairObjective],
    statistic: Statistic,
    tolerance: float,
) -> Tensor:
    """Fit a classifier to each of `pairs` (P, 2) for each objective, and take their `statistic`.

    Entry (s, t) of the result (2, N, N) is the statistic on s, and then on t.
    """

    def penalised(
        objective: PairObjective, samples: list[Sample], active: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        values, slopes = objective(samples, s[active], t[active], weights)
        if sources.ridge is not None:
            pull = weights @ sources.ridge
            values[:, 0] += vecdot(pull, weights) / 2
            slopes[:, 0] += pull
        return values, slopes

    count, width, _ = sources.moments.shape
    matrix = sources.moments.new_zeros(2, count, count)
    for chunk in pairs.to(matrix.device).split(_HESSIAN_BUDGET // (width * min(width, _WIDE))):
        s, t = chunk.T
        if width > _WIDE:
            curvature = sources.moments.mean(0) / 4
        else:
            curvature = sources.moments[s].add_(sources.moments[t]).div_(8)
        if sources.ridge is not None:
            curvature += sources.ridge
        start = matrix.new_zeros(len(chunk), width)
        for fitted, measured in sources.folds:
            losses = (partial(penalised, objective, fitted) for objective in objectives)
            weights = cat([minimise(f, start, curvature, tolerance=tolerance) for f in losses], 1)
            for side, source in zip(matrix, (s, t), strict=True):
                side[s, t] += measure(measured, statistic, source, weights)[0]
    return matrix


def measure(
    samples: list[Sample], statistic: Statistic, source: Tensor, weights: Tensor
) -> list[Tensor]:
    """`statistic` of each classifier in `weights` (A, d) on its own `source` (A,)."""
    order, counts = source.argsort(stable=True), source.bincount(minlength=len(samples)).tolist()
    results = [
        _in_blocks(statistic, sample, own)
        for sample, own in zip(samples, weights[order].split(counts), strict=True)
        if len(own)
    ]
    restore = order.argsort()
    return [cat(parts)[restore] for parts in zip(*results, strict=True)]


def _in_blocks(statistic: Statistic, sample: Sample, weights: Tensor) -> Sequence[Tensor]:
    size = max(_LOGIT_BUDGET // len(weights), 256)
    if len(sample.share) <= size:
        return statistic(sample, weights)
    if isinstance(sample.inputs, Product):  # which can't be cut, so the classifiers are
        few = weights.split(max(_LOGIT_BUDGET // len(sample.share), 8))
        return [cat(parts) for parts in zip(*(statistic(sample, w) for w in few), strict=True)]
    blocks = zip(*(field.split(size) for field in vars(sample).values()), strict=True)
    results = [statistic(Sample(*block), weights) for block in blocks]
    return [stack(parts).sum(0) for parts in zip(*results, strict=True)]
