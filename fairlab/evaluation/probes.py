"""Fresh classifiers that try to read the protected group from frozen features.

A probe takes m distinct `points` (m, width), their `mass` (m, groups) and `queries` (q, width).
`mass[i, g]` is the weight of group g's training rows that sit at point i, and all weights sum
to 1. It yields group probabilities (q, groups) once for each setting that it tries.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Probe = Callable[[Tensor, Tensor, Tensor], Iterator[Tensor]]

TUNING_SHARE = 0.15  # a probe's setting is chosen on this share of the training people
FULL_WEIGHT = 200  # groups of at least this many rows weigh the same, and smaller ones less
NEIGHBOURS = (1, 4, 16, 64, 256)
MAX_REFERENCES = 12_000  # the neighbour search samples this many points from a larger set
MAX_KERNEL_POINTS = 4_000


def linear(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Logistic regression, with a strong ridge penalty and then a weak one."""
    model = nn.Linear(points.shape[1], mass.shape[1], device=points.device)
    for ridge in (1e-2, 1e-4):
        _fit_logistic(model, points, mass, ridge)
        yield model(queries).detach().softmax(1)


def _fit_logistic(model: nn.Linear, points: Tensor, mass: Tensor, ridge: float) -> None:
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=20, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = cross_entropy(model(points), mass, reduction="sum")
        value = value + ridge * model.weight.square().sum()
        value.backward()
        return value.detach()

    optimizer.step(loss)


def mlp(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Two hidden layers, read out at five stages of training. Wider features get a larger one."""
    width = points.shape[1]
    hidden = min(max(width, 64), 256)
    model = nn.Sequential(
        nn.Linear(width, hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden),
        nn.ReLU(),
        nn.Linear(hidden, mass.shape[1]),
    ).to(points.device)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.3, fused=True)
    weight = mass.sum(1)
    target = mass / weight[:, None]
    batch_size = min(len(points), 256)
    steps = min(30 + min(width, 512) // 2, 4 + len(points) // 32)
    for rate in (0.6, 0.6, 0.3, 0.1, 0.03):
        optimizer.param_groups[0]["lr"] = rate / hidden
        for batch in torch.multinomial(weight, steps * batch_size, True).view(steps, -1):
            optimizer.zero_grad()
            cross_entropy(model(points[batch]), target[batch]).backward()
            optimizer.step()
        yield model(queries).detach().softmax(1)


def knn(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Votes of the nearest points. With one neighbour it looks repeated rows up in a table."""
    points, mass = _at_most(MAX_REFERENCES, points, mass)
    most = min(NEIGHBOURS[-1], len(points))
    # Single precision can't tell close neighbours apart in |p|^2 - 2 p.q.
    points, queries = points.double(), queries.double()
    norms = points.square().sum(1)
    nearest = queries.new_empty(len(queries), most, dtype=torch.long)
    scratch = queries.new_empty(256, len(points))  # fresh memory costs more than the product
    for block, found in zip(queries.split(256), nearest.split(256), strict=True):
        distances = torch.addmm(norms, block, points.T, alpha=-2, out=scratch[: len(block)])
        found.copy_(distances.topk(most, largest=False).indices)
    for count in NEIGHBOURS:
        votes = torch.cat([mass[found[:, :count]].sum(1) for found in nearest.split(4096)])
        yield votes / votes.sum(1, keepdim=True)


def trees(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Gradient-boosted trees, read out after every tenth."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    # Binned here, since scikit-learn's weighted quantiles take longer than its trees.
    edges = points.sort(0).values[[len(points) * step // 32 for step in range(32)]].T.contiguous()
    points, queries = (
        torch.searchsorted(edges, rows.T.contiguous(), right=True).T for rows in (points, queries)
    )
    point, group = mass.nonzero().cpu().T
    rounds = 10 * min(1 + len(point) // 200, 6)
    model = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=rounds,
        max_leaf_nodes=15,
        min_samples_leaf=min(1 + len(point) // 20, 20),
        l2_regularization=1.0,
        max_bins=33,
        early_stopping=False,
        random_state=0,
    )
    weight = len(point) * mass.cpu()[point, group]
    model.fit(points.cpu()[point].numpy(), group.numpy(), sample_weight=weight.numpy())
    for probabilities in islice(model.staged_predict_proba(queries.cpu().numpy()), 9, None, 10):
        yield torch.as_tensor(probabilities)


def quadratic(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Kernel ridge regression on all products of two features.

    It adds up many faint differences in covariance, such as those that an eraser leaves behind.
    """
    points, mass = _at_most(MAX_KERNEL_POINTS, points, mass)

    def kernel(rows: Tensor) -> Tensor:
        return (rows @ points.T).div_(points.shape[1]).add_(0.3).square_()

    weight, prior = mass.sum(1), mass.sum(0)
    gram = kernel(points)
    gram.diagonal().mul_(1 + 1e-4).add_(1 / (len(points) * weight))
    factor, failed = torch.linalg.cholesky_ex(gram)
    dual = torch.cholesky_solve(mass / weight[:, None] - prior, factor)
    scores = torch.cat([kernel(block) @ dual for block in queries.split(256)])
    if failed:  # wild outliers can overwhelm single precision
        scores = torch.zeros_like(scores)
    # Away from the points the scores drift toward the largest group, so only their order is used.
    yield prior * (scores - scores.sort(0).values[(len(scores) - 1) // 2]).softmax(1)


def _at_most(count: int, points: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
    """A sample of the points, in which each group weighs what it did."""
    if len(points) <= count:
        return points, mass
    kept = torch.multinomial(mass.sum(1), count)
    return points[kept], mass[kept] * mass.sum(0) / mass[kept].sum(0).clamp_min(1e-12)


PROBES: dict[str, Probe] = {probe.__name__: probe for probe in (linear, mlp, knn, trees, quadratic)}


def views(points: Tensor, queries: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Both sets standardised, then whitened, so that no signal can hide by being small."""
    points, queries = points.double(), queries.double()
    spread, mean = torch.std_mean(points, 0, correction=0)
    spread = torch.where(spread > 0, spread, 1.0)
    points, queries = (points - mean) / spread, ((queries - mean) / spread).clamp(-1e6, 1e6)
    yield points.float(), queries.float()

    variance, axes = torch.linalg.eigh(points.T @ points / len(points))
    real = variance > 1e-12 * variance[-1]  # the rest is single precision's rounding
    if points.shape[1] > 1 and real.any():
        whiten = axes[:, real] / variance[real].sqrt()
        yield (points @ whiten).float(), (queries @ whiten).float()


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
    tuning = _tuning_rows(group, person, rng)
    points, point = _distinct(features[~tuning])
    queries, query = _distinct(np.concatenate([features[tuning], queries]))
    tuning_query, query = np.split(query, [tuning.sum()])

    prior = np.bincount(group).clip(max=FULL_WEIGHT)
    prior = prior / prior.sum()
    mass = np.zeros((len(points), len(present)))
    np.add.at(mass, (point, group[~tuning]), _weights(group[~tuning], prior))

    def skill(probabilities: np.ndarray) -> float:
        return _correlation(probabilities[tuning_query], group[tuning], prior)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=device)

    spaces = list(views(tensor(points), tensor(queries)))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(rng.integers(2**62))
        for found, probe in zip(likelihoods, PROBES.values(), strict=True):
            # Trees split on the columns as they are, and whitening would smear those.
            tried = spaces[:1] if probe is trees else spaces
            guesses = (p.cpu().numpy() for x, q in tried for p in probe(x, tensor(mass), q))
            found[:, present] = max(guesses, key=skill)[query] / prior
    return likelihoods


def _tuning_rows(group: np.ndarray, person: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask of whole people that leaves every group rows to fit on."""
    people = rng.permutation(np.unique(person))
    tuning = np.isin(person, people[: round(TUNING_SHARE * len(people))])
    return tuning & np.isin(group, group[~tuning])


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
