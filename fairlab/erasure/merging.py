"""The step that merges nearby rows, for features that take too few values to be mixed otherwise.

No smooth map hides a value that occurs in one group alone. So the rows are cut in two again and
again, each group at its own median, and a row is replaced by the mean of the cell that it ends in.
Every cell then holds about the same share of each group.
"""

import numpy as np
import torch
from torch import Tensor

from fairlab.erasure.fitted import Fitted
from fairlab.erasure.guess import Belief

LEADING = 32  # the coordinates in which cells are cut
DEPTH = 10  # the most cuts on the way to a cell
MIN_ROWS = 8  # a cell is cut only if the smaller groups have this many rows in it, on average
LEVELS = np.linspace(0.3, 0.7, 21)  # where equal rows lie on the median, these quantiles are tried
MAX_IMBALANCE = 0.4  # see `_thresholds`
_TIE = 1e-4  # values this close may be one value, rounded differently


class MergeCells(Fitted):
    """A tree in which node i has the children 2i + 1 and 2i + 2. Unfitted, it is the identity."""

    directions: Tensor  # (2^DEPTH - 1, leading) of each node's cut
    thresholds: Tensor  # (2^DEPTH - 1, groups) infinite where a node is not cut
    cell: Tensor  # (2^DEPTH,) each leaf's row in `means`
    means: Tensor  # (cells, k)

    def fit(self, z: Tensor, belief: Belief) -> None:
        points, group = z.cpu().numpy(), belief.membership.argmax(1).cpu().numpy()
        leading, nodes = points[:, :LEADING], 2**DEPTH - 1
        sizes = np.bincount(group, minlength=belief.membership.shape[1])
        directions = np.zeros((nodes, leading.shape[1]))
        thresholds = np.full((nodes, len(sizes)), np.inf)
        members = [np.arange(len(z))]
        for node in range(nodes):
            rows = members[node]
            is_right = np.zeros(len(rows), dtype=bool)
            if np.sort(np.bincount(group[rows], minlength=len(sizes)))[:-1].mean() >= MIN_ROWS:
                directions[node] = np.linalg.eigh(np.atleast_2d(np.cov(leading[rows].T)))[1][:, -1]
                along = leading[rows] @ directions[node]
                thresholds[node] = _thresholds(along, group[rows], sizes)
                is_right = along > thresholds[node, group[rows]]
            members += [rows[~is_right], rows[is_right]]
        leaves = members[nodes:]
        self.directions, self.thresholds = z.new_tensor(directions), z.new_tensor(thresholds)
        self.cell = torch.tensor([len(rows) > 0 for rows in leaves], device=z.device).cumsum(0) - 1
        self.means = z.new_tensor(np.stack([points[rows].mean(0) for rows in leaves if len(rows)]))

    def forward(self, z: Tensor, belief: Belief) -> Tensor:
        """(n, k) -> (n, k). The gradient passes as if nothing were merged."""
        if not len(self.means):
            return z
        leading, group = z.detach()[:, : self.directions.shape[1]], belief.membership.argmax(1)
        node = torch.zeros_like(group)
        for _ in range(len(self.directions).bit_length()):
            along = (leading * self.directions[node]).sum(1)
            node = 2 * node + 1 + (along > self.thresholds[node, group])
        return self.means[self.cell[node - len(self.directions)].long()] + (z - z.detach())


def _thresholds(along: np.ndarray, group: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(groups,) where to cut a cell's rows (n,), or infinity if every cut would reveal the group.

    A cut's imbalance is how much the groups' shares in the two halves differ, relative to the cell.
    A group with too few rows in the cell to have a median follows the others.
    """
    counts = np.bincount(group, minlength=len(sizes))
    counted = np.flatnonzero(counts >= MIN_ROWS / 2)
    cuts, left = np.empty((2, len(counted), len(LEVELS)))
    for place, own in enumerate(counted):
        values = np.sort(along[group == own])
        gaps = np.flatnonzero(np.diff(values) > _TIE) + 1
        if not len(gaps):
            return np.full(len(sizes), np.inf)
        below = gaps[np.abs(gaps[:, None] - LEVELS * len(values)).argmin(0)]
        cuts[place], left[place] = (values[below - 1] + values[below]) / 2, below / sizes[own]
    whole = (counts[counted] / sizes[counted])[:, None]
    imbalance = (np.ptp(left, axis=0) + np.ptp(whole - left, axis=0)) / whole.mean()
    best = (imbalance + 0.1 * np.abs(LEVELS - 0.5)).argmin()
    if imbalance[best] > MAX_IMBALANCE:
        return np.full(len(sizes), np.inf)
    thresholds = np.full(len(sizes), cuts[:, best].mean())
    thresholds[counted] = cuts[:, best]
    return thresholds
