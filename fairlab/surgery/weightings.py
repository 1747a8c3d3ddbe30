"""Weightings: from the (tasks, tasks) Gramian of the gradients to their (tasks,) weights."""

from collections.abc import Callable

import torch
from torch import Tensor

Weighting = Callable[[Tensor], Tensor]


def total(gramian: Tensor) -> Tensor:
    """The plain sum."""
    return gramian.new_ones(len(gramian))


def pcgrad(gramian: Tensor) -> Tensor:
    """PCGrad (Yu et al. 2020, Algorithm 1), in the coordinates that the gradients span.

    Task i's gradient meets the others in random order and loses its component along each one
    that it conflicts with. The results are added. With two tasks the order plays no part.
    """
    tasks = len(gramian)
    own = torch.eye(tasks, dtype=gramian.dtype, device=gramian.device)
    projected = own  # row i: task i's gradient so far, as weights on the original gradients
    for j in meeting_order(tasks, gramian.device).T:
        dot = (projected * gramian[j]).sum(dim=1)
        squared_norm = gramian.diagonal()[j]
        overlap = torch.where((dot < 0) & (squared_norm > 0), dot / squared_norm, 0)
        projected = projected - overlap[:, None] * own[j]
    return projected.sum(dim=0)


def meeting_order(tasks: int, device: torch.device | str = "cpu") -> Tensor:
    """(tasks, tasks - 1): row i lists the other tasks, shuffled by the CPU's global generator."""
    if tasks == 2:  # nothing to shuffle, and so nothing to send from the host
        return torch.arange(1, -1, -1, device=device)[:, None]
    order = torch.rand(tasks, tasks).fill_diagonal_(2).argsort(dim=1)[:, :-1]
    return order.to(device, non_blocking=True)
