"""Fresh classifiers that try to read the protected group from frozen features.

A probe takes m distinct `points` (m, width) and their `mass` (m, groups). `mass[i, g]` is the
weight of group g's training rows that sit at point i, and all weights sum to 1. It returns a
guesser, which answers once for each setting that the probe tried.
"""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fairlab.data.splits import deal_folds

# Queries (q, width) -> the groups' probabilities (q, groups) at each setting
Guesser = Callable[[Tensor], list[np.ndarray]]

TUNING_FOLDS = 7  # a probe's setting is chosen on one of so many folds of the training people
FULL_WEIGHT = 200  # groups of at least this many rows weigh the same, and smaller ones less
NEIGHBOURS = (1, 4, 16, 64, 256)
MAX_REFERENCES = 12_000  # the neighbour search samples this many points from a larger set
MAX_KERNEL_POINTS = 4_000


def linear(points: Tensor, mass: Tensor) -> Guesser:
    """Logistic regression, with a strong ridge penalty and then a weak one."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import
    from sklearn.linear_model import LogisticRegression

    rows, fits = _weighted_rows(points, mass), []
    model = LogisticRegression(max_iter=20, warm_start=True)
    for ridge in (1e-2, 1e-4):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits.append(deepcopy(model.set_params(C=1 / ridge / len(rows[0])).fit(*rows)))
    return lambda queries: [fit.predict_proba(queries.cpu().numpy()) for fit in fits]


def mlp(points: Tensor, mass: Tensor) -> Guesser:
    """Two hidden layers, read out at four stages of training.

    Wider features get a wider first layer, and more weight decay.
    """
    width = points.shape[1]
    hidden = min(max(width, 64), 256)
    model = nn.Sequential(
        nn.Linear(width, hidden),
        nn.ReLU(),
        nn.Linear(hidden, 64),
        nn.ReLU(),
        nn.Linear(64, mass.shape[1]),
    ).to(points.device)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.3 * hidden / 64, fused=True)
    weight = mass.sum(1)
    target = mass / weight[:, None]
    batch_size = min(len(points), 256)
    steps = min(30 + min(width, 128) // 2, 4 + len(points) // 32)
    stages = []
    for rate in (0.6, 0.6, 0.3, 0.06):
        optimizer.param_groups[0]["lr"] = rate / (64 * hidden) ** 0.5
        for batch in torch.multinomial(weight, steps * batch_size, True).view(steps, -1):
            optimizer.zero_grad()
            cross_entropy(model(points.index_select(0, batch)), target[batch]).backward()
            optimizer.step()
        stages.append(deepcopy(model).requires_grad_(False))
    return lambda queries: [stage(queries).softmax(1).cpu().numpy() for stage in stages]


def knn(points: Tensor, mass: Tensor) -> Guesser:
    """Votes of the nearest points. With one neighbour it looks repeated rows up in a table."""
    points, mass = _at_most(MAX_REFERENCES, points, mass)
    # Single precision can't tell close neighbours apart in |p|^2 - 2 p.q.
    points, most = points.double(), min(NEIGHBOURS[-1], len(points))
    norms = points.square().sum(1)
    scratch = points.new_empty(256, len(points))  # fresh memory costs more than the product

    def guess(queries: Tensor) -> list[np.ndarray]:
        blocks = queries.double().split(256)
        each = (torch.addmm(norms, b, points.T, alpha=-2, out=scratch[: len(b)]) for b in blocks)
        ballots = (mass[distances.topk(most, largest=False).indices] for distances in each)
        votes = torch.cat([torch.stack([b[:, :k].sum(1) for k in NEIGHBOURS]) for b in ballots], 1)
        return list((votes / votes.sum(2, keepdim=True)).cpu().numpy())

    return guess


def trees(points: Tensor, mass: Tensor) -> Guesser:
    """Gradient-boosted trees, read out after every tenth."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    # Binned here, since scikit-learn's weighted quantiles take longer than its trees.
    ordered = torch.as_tensor(np.sort(points.T.cpu().numpy()))
    edges = ordered[:, torch.arange(32) * len(points) // 32].contiguous()

    def binned(rows: Tensor) -> Tensor:
        return torch.searchsorted(edges, rows.T.cpu().contiguous(), right=True).T

    rows = _weighted_rows(binned(points), mass)
    model = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=10 * min(1 + len(rows[0]) // 200, 6),
        max_leaf_nodes=15,
        min_samples_leaf=min(1 + len(rows[0]) // 20, 20),
        l2_regularization=1.0,
        max_bins=33,
        early_stopping=False,
        random_state=0,
    ).fit(*rows)
    return lambda queries: list(islice(model.staged_predict_proba(binned(queries)), 9, None, 10))


def quadratic(points: Tensor, mass: Tensor) -> Guesser:
    """Kernel ridge regression on all products of two features.

    It adds up many faint differences in covariance, such as those that an eraser leaves behind.
    """
    points, mass = _at_most(MAX_KERNEL_POINTS, points, mass)

    def kernel(rows: Tensor) -> Tensor:
        return (rows / points.shape[1] @ points.T).add_(0.3).square_()

    weight, prior = mass.sum(1), mass.sum(0)
    gram = kernel(points)
    gram.diagonal().mul_(1 + 1e-4).add_(1 / (len(points) * weight))
    factor, failed = torch.linalg.cholesky_ex(gram.T)  # by column, as LAPACK reads it
    half = torch.linalg.solve_triangular(factor, mass / weight[:, None] - prior, upper=False)
    dual = torch.linalg.solve_triangular(factor.T, half, upper=True)

    def guess(queries: Tensor) -> list[np.ndarray]:
        scores = torch.cat([kernel(block) @ dual for block in queries.split(256)])
        if failed:  # wild outliers can overwhelm single precision
            scores = torch.zeros_like(scores)
        # Away from the points the scores drift to the largest group, so only their order is used.
        scores -= scores.sort(0).values[(len(scores) - 1) // 2]
        return [(prior * scores.softmax(1)).cpu().numpy()]

    return guess


def _weighted_rows(points: Tensor, mass: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, their groups, and their weights of mean 1, as scikit-learn's `fit` takes them."""
    point, group = mass.nonzero().cpu().T
    weight = len(point) * mass.cpu()[point, group]
    return points.cpu()[point].numpy(), group.numpy(), weight.numpy()


def _at_most(count: int, points: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
    """A sample of the points, in which each group weighs what it did."""
    if len(points) <= count:
        return points, mass
    kept = torch.multinomial(mass.sum(1), count)
    return points[kept], mass[kept] * mass.sum(0) / mass[kept].sum(0).clamp_min(1e-12)


PROBES = {probe.__name__: probe for probe in (linear, mlp, knn, trees, quadratic)}


def views(points: Tensor, *others: Tensor) -> Iterator[list[Tensor]]:
    """All sets standardised, then whitened, so that no signal can hide by being small."""
    spread, mean = torch.std_mean(points.double(), 0, correction=0)
    spread = torch.where(spread > 0, spread, 1.0)
    sets = [((rows - mean) / spread).clamp(-1e6, 1e6) for rows in (points, *others)]
    yield [rows.float() for rows in sets]

    variance, axes = torch.linalg.eigh(sets[0].T @ sets[0] / len(points))
    real = variance > 1e-12 * variance[-1]  # the rest is single precision's rounding
    if points.shape[1] > 1 and real.any():
        whiten = axes[:, real] / variance[real].sqrt()
        yield [(rows @ whiten).float() for rows in sets]


@torch.inference_mode(False)
@torch.enable_grad()
def guess_groups(
    features: np.ndarray,
    group: np.ndarray,
    person: np.ndarray,
    queries: np.ndarray,
    *,
    groups: int,
    rng: np.random.Generator,
    device: torch.device,
) -> np.ndarray:
    """Train every probe on `features` (n, width), and apply it to `queries` (q, width).

    The result (probes, q, groups) is proportional to each query's likelihood in each group.
    A probe's view and setting are chosen on some of the training people.
    """
    likelihoods = np.zeros((len(PROBES), len(queries), groups), np.float32)
    present, group = np.unique(group, return_inverse=True)
    if len(present) < 2:
        return likelihoods
    tuning = deal_folds(person, TUNING_FOLDS, rng, [group]) == 0
    tuning &= np.isin(group, group[~tuning])  # every group keeps rows to fit on
    judged = tuning if tuning.any() else ~tuning
    points, point = _distinct(features[~tuning])
    (tuners, tuner), (queries, query) = _distinct(features[judged]), _distinct(queries)

    prior = np.bincount(group).clip(max=FULL_WEIGHT)
    prior = prior / prior.sum()
    mass = np.zeros((len(points), len(present)))
    np.add.at(mass, (point, group[~tuning]), _weights(group[~tuning], prior))

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=device)

    spaces = list(views(tensor(points), tensor(tuners), tensor(queries)))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(rng.integers(2**62))
        for found, probe in zip(likelihoods, PROBES.values(), strict=True):
            rated = []
            # Trees split on the columns as they are, and whitening would smear those.
            for fitting, judging, asked in spaces[:1] if probe is trees else spaces:
                guess = probe(fitting, tensor(mass))
                for setting, probabilities in enumerate(guess(judging)):
                    skill = _correlation(probabilities[tuner], group[judged], prior)
                    rated.append((skill, guess, asked, setting))
            _, guess, asked, setting = max(rated, key=lambda each: each[0])
            found[:, present] = guess(asked)[setting][query] / prior
    return likelihoods


def _distinct(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows (m, width), and which of them each row is (n,)."""
    rows = np.ascontiguousarray(features).view(f"V{features[0].nbytes}").ravel()
    _, first, index = np.unique(rows, return_index=True, return_inverse=True)
    return features[first], index


def _weights(group: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Row weights (n,) under which each group weighs its prior."""
    return prior[group] / np.bincount(group)[group]


def _correlation(probabilities: np.ndarray, group: np.ndarray, prior: np.ndarray) -> float:
    """The correlation of a probe's probabilities with the true groups, up to a constant factor.

    Unlike a loss, it doesn't favour a probe whose probabilities are timid.
    """
    weight = _weights(group, prior)
    centred = probabilities - weight @ probabilities / max(weight.sum(), 1e-12)
    spread = np.sqrt(weight @ np.square(centred).sum(1))
    return weight @ centred[np.arange(len(group)), group] / (spread + 1e-6)
