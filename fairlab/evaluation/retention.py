"""Measures how much of its other content a representation has kept."""

import numpy as np
import torch
from torch import Tensor

NEIGHBOURS = 10
MAX_ROWS = 3_000  # neighbours are sought among this many of a group's rows, evenly spaced
RIDGES = (1e-4, 1e-3, 1e-2, 0.1, 1.0)


def shared_neighbours(before: Tensor, after: Tensor, group: np.ndarray) -> float | None:
    """The share of each row's nearest neighbours within its group that stay so, or None."""
    shares, sizes = [], []
    for rows in (np.flatnonzero(group == own) for own in np.unique(group)):
        if len(rows) > NEIGHBOURS + 1:
            some = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).astype(int)]
            old, new = _nearest(before[some]), _nearest(after[some])
            shares.append(float((old[:, :, None] == new[:, None]).any(2).double().mean()))
            sizes.append(len(rows))
    return float(np.average(shares, weights=sizes)) if sizes else None


def _nearest(points: Tensor) -> Tensor:
    """Each point's neighbours (n, NEIGHBOURS). Of equally distant ones, the first count."""
    points = points.double() - points.double().mean(0)
    distances = torch.cdist(points, points).square()
    order = torch.arange(len(points), device=points.device)
    distances += 1e-12 * distances.mean() * order
    return distances.fill_diagonal_(torch.inf).topk(NEIGHBOURS, largest=False).indices


def attribute_auc(
    train: np.ndarray, train_values: np.ndarray, test: np.ndarray, test_values: np.ndarray
) -> float | None:
    """The mean test AUC of ridge regressions from features (n, width) to attributes (n, k)."""
    from sklearn.linear_model import RidgeCV  # slow to import
    from sklearn.metrics import roc_auc_score

    varies = test_values.any(0) & ~test_values.all(0)
    if not varies.any():
        return None
    train, test = train.astype(np.float64), test.astype(np.float64)
    unit = len(train) * max(train.var(0).mean(), 1e-12)
    ridge = RidgeCV(unit * np.array(RIDGES)).fit(train, train_values.astype(float))
    scores = ridge.predict(test).reshape(len(test), -1)
    return float(roc_auc_score(test_values[:, varies], scores[:, varies]))


def rank(features: np.ndarray) -> int:
    """The number of directions in which single-precision features vary by more than rounding."""
    features = features[:: len(features) // 20_000 + 1].astype(np.float64)
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(features, rowvar=False, bias=True)))
    return int((variances > 1e-10 * np.square(features).sum(1).mean()).sum())
