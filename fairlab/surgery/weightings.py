"""Weightings: from the (tasks, tasks) Gramian of the gradients to their (tasks,) weights."""

from collections.abc import Callable

import torch
from torch import Tensor

Weighting = Callable[[Tensor], Tensor]


def pcgrad(gramian: Tensor) -> Tensor:
    """PCGrad (Yu et al. 2020, Algorithm 1). Each task i meets the others in random order:

        g_i' = g_i
        for each other task j:
            if g_i' . g_j < 0:
                g_i' = g_i' - (g_i' . g_j) / |g_j|^2 * g_j
        update = the sum of all g_i'

    Every g_i' is a weighted sum of the original gradients, so only those weights are computed, from
    `gramian[i, j]` = g_i . g_j. With two tasks the order plays no part.
    """
    g = torch.eye(len(gramian), dtype=gramian.dtype, device=gramian.device)
    projected = g  # row i is g_i'
    for j in meeting_order(len(gramian), gramian.device).T:  # j[i] is the task that i meets now
        dot, squared_norm = (projected * gramian[j]).sum(dim=1), gramian.diagonal()[j]
        conflicts = (dot < 0) & (squared_norm > 0)
        projected = projected - torch.where(conflicts, dot / squared_norm, 0)[:, None] * g[j]
    return projected.sum(dim=0)


def total(gramian: Tensor) -> Tensor:
    """The plain sum."""
    return gramian.new_ones(len(gramian))


def meeting_order(tasks: int, device: torch.device | str = "cpu") -> Tensor:
    """The other tasks for each task (tasks, tasks - 1), shuffled by the CPU's global generator."""
    if tasks == 2:  # nothing to shuffle, and so nothing to send from the host
        return torch.arange(1, -1, -1, device=device)[:, None]
    order = torch.rand(tasks, tasks).fill_diagonal_(2).argsort(dim=1)[:, :-1]
    return order.to(device, non_blocking=True)


def unwrapped(weighting: Weighting) -> Weighting:
    """The function itself, since a run's settings give it as a `partial`."""
    return getattr(weighting, "func", weighting)
