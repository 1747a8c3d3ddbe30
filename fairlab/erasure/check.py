"""Two quick probes by which the eraser checks its own work."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fairlab.data.splits import deal_folds

NEIGHBOURS = (1, 4, 16)
LEADING = 64  # the coordinates in which neighbours are sought
BINS, MAX_COLUMNS = 32, 512  # of the histograms
MAX_ROWS, MAX_QUERIES = 10_000, 2_000  # the groups share these rows equally
STANDARD_ERRORS = 1.5  # taken off each score, so that a few rows raise no alarm


def quick_leakage(z: Tensor, axes: Tensor, group: np.ndarray, person: np.ndarray) -> float:
    """How well the probes tell two groups apart at the least, as a balanced accuracy.

    The features are `z` (n, k) along their principal `axes` (width, k). A row is always guessed
    from the rows of other people.
    """
    order = torch.randperm(len(z)).numpy()
    members = [order[group[order] == own] for own in range(group.max() + 1)]
    rows, asked = (
        np.concatenate([own[: most // len(members) + 1] for own in members])
        for most in (MAX_ROWS, MAX_QUERIES)
    )
    rows = order[np.isin(order, rows)]  # shuffled, or ties would favour the first group
    queries = torch.tensor(np.flatnonzero(np.isin(rows, asked)))
    z, who = z[rows].cpu(), torch.tensor(np.unique(person[rows], return_inverse=True)[1])
    truth = one_hot(torch.tensor(group[rows]).long()).double()
    columns = axes[:: len(axes) // MAX_COLUMNS + 1].cpu() @ z.T
    votes = [*_neighbours(z, truth, who, queries), *_histograms(columns, truth, who, queries)]

    people = np.bincount(np.unique([group[asked], person[asked]], axis=1)[0]).clip(min=1)
    margin = STANDARD_ERRORS * torch.tensor(np.sqrt(1 / people + 1 / people[:, None]) / 4)
    return max(float((_pair_accuracies(own, truth[queries]) - margin).max()) for own in votes)


def _neighbours(z: Tensor, truth: Tensor, person: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Votes (queries, groups) of the nearest rows after whitening, for each of `NEIGHBOURS`."""
    z = z[:, :LEADING].double()
    z = z / z.square().mean(0).sqrt().clamp_min(1e-12)
    norms, nearest = z.square().sum(1), []
    for block in queries.split(256):
        distances = torch.addmm(norms, z[block], z.T, alpha=-2)
        distances.masked_fill_(person[block, None] == person, torch.inf)
        distances, found = distances.topk(min(NEIGHBOURS[-1], len(z)), largest=False)
        nearest.append(truth[found] * distances.isfinite()[..., None])
    ballots = torch.cat(nearest) / truth.sum(0).clamp_min(1)
    return (ballots[:, :count].sum(1) for count in NEIGHBOURS)


def _histograms(
    columns: Tensor, truth: Tensor, person: Tensor, queries: Tensor
) -> Iterator[Tensor]:
    """Votes (queries, groups) of naive Bayes on `columns` (width, n), learnt on half the people.

    It finds a unit that is constant in one group, which distances over all units hardly show.
    """
    sample = columns[:, :1000].sort(1).values
    edges = sample[:, torch.arange(1, BINS) * sample.shape[1] // BINS].contiguous()
    bins = torch.searchsorted(edges, columns) + BINS * torch.arange(len(columns))[:, None]
    group, groups = truth.argmax(1), truth.shape[1]
    half = torch.as_tensor(deal_folds(person.numpy(), 2, np.random.default_rng(0)))
    places = 2 * (groups * bins + group) + half
    counts = places.flatten().bincount(minlength=2 * groups * BINS * len(columns))
    counts = counts.view(len(columns), BINS, groups, 2) + 1.0
    likelihood = (counts / counts.sum(1, keepdim=True)).log().flatten(0, 1)
    yield likelihood[bins[:, queries], :, 1 - half[queries]].sum(0).double()


def _pair_accuracies(votes: Tensor, truth: Tensor) -> Tensor:
    """Balanced accuracies (groups, groups) from `votes` and the one-hot `truth` (n, groups)."""
    wins = (1 + ((votes * truth).sum(1, keepdim=True) - votes).sign()) / 2
    recall = (truth / truth.sum(0).clamp_min(1)).T @ wins
    return (recall + recall.T) / 2
