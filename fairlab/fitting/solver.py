"""Minimises many small problems at once, each a smooth loss plus the size of one smooth gap.

The method is BFGS. The kink of |gap| is not smoothed over: each step minimises a model that
keeps it, as in sequential quadratic programming, so a gap that belongs at zero lands there.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import vecdot

from fairlab.errors import Notice
from fairlab.fitting.inverses import Dense, Factored, inverted

Evaluate = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""(problems (A,), their weights (A, d)) -> loss and gap (A, 2), and their gradients (A, 2, d)."""

MAX_ITERATIONS = 300
_TINY = 1e-20
_NEARLY_DONE = 100  # times the tolerance
_SHORTEST_STEP = 1e-6  # below this, rounding in float32 hides any further decrease


def minimise(
    evaluate: Evaluate,
    start: Tensor,
    curvature: Tensor,
    *,
    tolerance: float,
    max_iterations: int | None = None,
) -> Tensor:
    """The weights (P, d) that minimise loss + |gap|, given rough Hessians `curvature` (P, d, d).

    One `curvature` (d, d) may serve all problems, which then hold no matrix of their own.

    A problem is done, and costs nothing further, once a full step promises a decrease of less
    than `tolerance`. It also ends if rounding hides the promised decrease, or after
    `MAX_ITERATIONS`, with a `Notice` if it was far from done. A caller that wants only a rough
    solution says so with `max_iterations`, and gets no notice.
    """
    solution, left = start.clone(), start.new_zeros(len(start))
    last = MAX_ITERATIONS if max_iterations is None else max_iterations
    active, weights = torch.arange(len(start), device=start.device), start
    inverse = inverted(curvature, len(start))
    values, gradients = evaluate(active, weights)
    length, price = start.new_ones(len(start)), start.new_zeros(len(start))

    for iteration in range(last + 1):
        direction, multiplier = _direction(values, gradients, inverse.times(gradients))
        # Charging more for the gap than its multiplier calls for would only reject good steps.
        price = torch.maximum(price, 2 * multiplier.abs()).clamp(max=1)
        predicted = values + vecdot(gradients, direction[:, None])
        promise = _merit(values, price) - _merit(predicted, price)

        solution[active], left[active] = weights, promise
        unsolved = ((promise > tolerance) & (length > _SHORTEST_STEP)).nonzero()[:, 0]
        if not len(unsolved) or iteration == last:
            break
        if len(unsolved) < 0.9 * len(active):  # copying the matrices pays only now and then
            state, inverse = (active, weights, values, gradients, length, price), inverse[unsolved]
            active, weights, values, gradients, length, price = (s[unsolved] for s in state)
            direction, multiplier, promise = (s[unsolved] for s in (direction, multiplier, promise))

        step = length[:, None] * direction
        new_values, new_gradients = evaluate(active, weights + step)
        better = _merit(new_values, price) <= _merit(values, price) - 1e-4 * length * promise
        change = new_gradients - gradients
        _update(inverse, step, change[:, 0] + multiplier[:, None] * change[:, 1])
        weights = torch.where(better[:, None], weights + step, weights)
        values = torch.where(better[:, None], new_values, values)
        gradients = torch.where(better[:, None, None], new_gradients, gradients)
        length = torch.where(better, (4 * length).clamp(max=1), length / 4)

    if max_iterations is None and not (left <= _NEARLY_DONE * tolerance).all():
        message = (
            "The solver stopped before a linear fit had converged, so results may be worse than "
            "the method's. Try a smaller fairness weight, or fewer columns."
        )
        warnings.warn(message, Notice, stacklevel=2)
    return solution


def whitener(moments: Tensor, least: float = 1e-5) -> Tensor:
    """The map (d, rank) to coordinates where the second `moments` (d, d) are the identity.

    Constant-zero and collinear columns, which no fit can determine, drop out: all directions whose
    variance is below `least` of the columns'. The default suits moments summed in float32.
    """
    moments = moments.double()
    scale = moments.diagonal().clamp(min=_TINY).rsqrt()
    variances, axes = torch.linalg.eigh(scale[:, None] * moments * scale)
    real = variances > least
    return (scale[:, None] * axes[:, real] * variances[real].rsqrt()).float()


def _merit(values: Tensor, price: Tensor) -> Tensor:
    return values[:, 0] + price * values[:, 1].abs()


def _direction(values: Tensor, gradients: Tensor, scaled: Tensor) -> tuple[Tensor, Tensor]:
    """The minimiser of quadratic loss + |linear gap|, and the gap's multiplier in [-1, 1]."""
    along_loss, along_gap = vecdot(scaled, gradients[:, 1:]).unbind(1)
    multiplier = ((values[:, 1] - along_loss) / along_gap.clamp(min=_TINY)).clamp(-1, 1)
    return -scaled[:, 0] - multiplier[:, None] * scaled[:, 1], multiplier


def _update(inverse: Dense | Factored, step: Tensor, change: Tensor) -> None:
    """BFGS's update of the inverse Hessians, in place, where a step met positive curvature."""
    bend = vecdot(step, change)[:, None]
    usable = bend.isfinite() & (bend > 1e-12)
    step = torch.where(usable, step / bend, 0)
    change = torch.where(usable, change, 0)
    mapped = inverse.times(change[:, None])[:, 0]
    half = (bend.nan_to_num(0, 0, 0) + vecdot(change, mapped)[:, None]) / 2 * step - mapped
    inverse.add(step, half)
