"""Fresh classifiers that try to read the protected group from frozen features.

A probe takes m distinct `points` (m, width), their `mass` (m, groups) and `queries` (q, width).
`mass[i, g]` is the share of group g's training rows that sit at point i, so every group weighs
the same. It yields group probabilities (q, groups) once for each setting that it tries.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Probe = Callable[[Tensor, Tensor, Tensor], Iterator[Tensor]]

NEIGHBOURS = (1, 4, 16, 64, 256)
MAX_REFERENCES = 12_000  # the neighbour search samples this many points from a larger set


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
        value = cross_entropy(model(points), mass, reduction="sum") / mass.shape[1]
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
    steps = 30 + min(width, 512) // 2
    for rate in (0.6, 0.6, 0.3, 0.1, 0.03):
        optimizer.param_groups[0]["lr"] = rate / hidden
        for batch in torch.multinomial(weight, steps * 256, replacement=True).view(steps, -1):
            optimizer.zero_grad()
            cross_entropy(model(points[batch]), target[batch]).backward()
            optimizer.step()
        yield model(queries).detach().softmax(1)


def knn(points: Tensor, mass: Tensor, queries: Tensor) -> Iterator[Tensor]:
    """Votes of the nearest points. With one neighbour it looks repeated rows up in a table."""
    if len(points) > MAX_REFERENCES:
        kept = torch.multinomial(mass.sum(1), MAX_REFERENCES)
        points, mass = points[kept], mass[kept]
    mass = mass / mass.sum(0).clamp_min(1e-12)
    most = min(NEIGHBOURS[-1], len(points))
    # Single precision can't tell close neighbours apart in |p|^2 - 2 p.q.
    points, queries = points.double(), queries.double()
    norms = points.square().sum(1)
    nearest = queries.new_empty(len(queries), most, dtype=torch.long)
    for block, found in zip(queries.split(256), nearest.split(256), strict=True):
        found.copy_(torch.addmm(norms, block, points.T, alpha=-2).topk(most, largest=False).indices)
    for count in NEIGHBOURS:
        votes = torch.cat([mass[found[:, :count]].sum(1) for found in nearest.split(4096)])
        yield votes / votes.sum(1, keepdim=True)


PROBES: dict[str, Probe] = {"linear": linear, "mlp": mlp, "knn": knn}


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
