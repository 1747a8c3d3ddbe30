"""Fits a linear model to all of its rows at once, under any objective on its logits."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fairlab.fitting.design import Design
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.solver import minimise
from fairlab.fitting.sparse_rows import SparseRows

TOLERANCE = 1e-7


class Objective(NamedTuple):
    """loss + |gap| + penalty, each a scalar.

    The gap stands apart so that the linear solver can treat its kink exactly. The penalty, which
    is any smooth fairness term, stands apart so that it gets a curve of its own.
    """

    loss: Tensor
    gap: Tensor | None = None
    penalty: Tensor | None = None

    def smooth(self) -> Tensor:
        return self.loss if self.penalty is None else self.loss + self.penalty

    def total(self) -> Tensor:
        return self.smooth() if self.gap is None else self.smooth() + self.gap.abs()

    def terms(self) -> dict[str, Tensor]:
        """The parts of the total, by the names of their curves."""
        task = self.loss.detach()
        if self.gap is None and self.penalty is None:
            return {"task": task}
        return {"task": task, "fairness": self.total().detach() - task}


def fit_linear(
    inputs: Tensor | SparseRows, objective: Callable[[Tensor], Objective], classes: int = 2
) -> Logistic:
    """The model of `inputs` (n, width) whose logits, (n,) or (n, classes), minimise `objective`."""
    solver = LinearSolver(inputs, classes)
    solver.minimise(objective)
    return solver.fit()


class LinearSolver:
    """Minimises one objective after another on the same inputs, each from where the last ended."""

    def __init__(self, inputs: Tensor | SparseRows, classes: int = 2) -> None:
        self.design = Design.of(inputs)
        self.shape = (len(self.design.to_model), *[classes] * (classes > 2))
        self.weights = self.design.to_model.new_zeros(self.shape).flatten()  # in its coordinates
        self._path: list[Tensor] = []

    def logits(self) -> Tensor:
        """Under the present weights."""
        return self.design.matrix @ self.weights.view(self.shape)

    def minimise(self, objective: Callable[[Tensor], Objective], **options: int) -> None:
        matrix, lowest = self.design.matrix, torch.inf

        @torch.enable_grad()
        def evaluate(_: Tensor, tried: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal lowest
            logits = (matrix @ tried.view(self.shape)).requires_grad_()
            found = objective(logits)
            values, slopes = tried.new_zeros(1, 2), tried.new_zeros(1, 2, tried.shape[1])
            for i, term in enumerate([found.smooth(), found.gap]):
                if term is not None:
                    values[0, i] = term.detach()
                    (by_row,) = torch.autograd.grad(term, logits, retain_graph=True)
                    slopes[0, i] = (by_row.t() @ matrix).t().flatten()
            if (value := found.total().item()) < lowest:
                lowest = value
                self._path.append(tried[0])
            return values, slopes

        # The identity times about p(1 - p).
        curvature = torch.eye(len(self.weights), device=self.weights.device)[None] / 6
        start = self.weights[None]
        self.weights = minimise(evaluate, start, curvature, tolerance=TOLERANCE, **options)[0]

    def fit(self) -> Logistic:
        """The model under the present weights, with those of the steps that led there."""
        path = torch.stack([*self._path[1:-1], self.weights]).unflatten(1, (self.shape[0], -1))
        steps = (self.design.to_model @ path).cpu().numpy()
        return Logistic(steps if self.shape[1:] else steps * [0, 1])
