"""The quick probe by which the eraser checks its own work."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

NEIGHBOURS = (1, 4, 16)
LEADING = 64  # the coordinates in which neighbours are sought
MAX_ROWS, MAX_QUERIES = 10_000, 2_000  # the groups share these rows equally
STANDARD_ERRORS = 1.5  # taken off each score, so that a few rows raise no alarm


def quick_leakage(z: Tensor, group: np.ndarray, person: np.ndarray) -> float:
    """How well nearest neighbours tell two groups apart at the least, as a balanced accuracy.

    `z` (n, k) holds principal components. A row is always guessed from the rows of other people.
    """
    order = torch.randperm(len(z)).numpy()
    members = [order[group[order] == own] for own in range(group.max() + 1)]
    rows, asked = (
        np.concatenate([own[: most // len(members) + 1] for own in members])
        for most in (MAX_ROWS, MAX_QUERIES)
    )
    rows = order[np.isin(order, rows)]  # shuffled, or ties would favour the first group
    z, truth = z[:, :LEADING].cpu().double(), one_hot(torch.tensor(group).long()).double()
    z = z / z.square().mean(0).sqrt().clamp_min(1e-12)
    points, ballots, nearest = z[rows], truth[rows] / truth[rows].sum(0), []
    for block in np.array_split(asked, len(asked) // 256 + 1):
        distances = torch.addmm(points.square().sum(1), z[block], points.T, alpha=-2)
        distances.masked_fill_(torch.tensor(person[block, None] == person[rows]), torch.inf)
        distances, found = distances.topk(min(NEIGHBOURS[-1], len(rows)), largest=False)
        nearest.append(ballots[found] * distances.isfinite()[..., None])

    people = np.bincount(np.unique([group[asked], person[asked]], axis=1)[0])
    margin = STANDARD_ERRORS * torch.tensor(np.sqrt(1 / people + 1 / people[:, None]) / 4)
    votes = (torch.cat(nearest)[:, :count].sum(1) for count in NEIGHBOURS)
    return max(float((_pair_accuracies(own, truth[asked]) - margin).max()) for own in votes)


def _pair_accuracies(votes: Tensor, truth: Tensor) -> Tensor:
    """Balanced accuracies (groups, groups) from `votes` and the one-hot `truth` (n, groups)."""
    wins = (1 + ((votes * truth).sum(1, keepdim=True) - votes).sign()) / 2
    recall = (truth / truth.sum(0)).T @ wins
    return (recall + recall.T) / 2
