"""The maximum mean discrepancy between the groups' features (Gretton et al. 2012), as a loss.

It is computed afresh on each batch. So unlike a trained head, it doesn't lag behind the backbone.
"""

import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.learners.objective import shares

_RIDGE = 1e-4  # the least share of the mean variance that whitening adds to every direction
_TINY = 1e-12


def degender_loss(
    features: Tensor, task: Tensor, batch: Batch, groups: int
) -> tuple[Tensor, Tensor]:
    """The loss to descend, and the squared MMD of the features (n, k) that it is a multiple of.

    At the whitened features, its gradient is as long as that of the `task`'s loss. That one is
    short while the logits are all alike, so this loss can't keep the task from being learnt.
    """
    with torch.autocast(features.device.type, enabled=False):
        white, root = whitened(features.float())
        discrepancy = squared_mmd(white, batch.group, groups, batch.weight)
        (of_task,) = torch.autograd.grad(task, features, retain_graph=True)
        (of_own,) = torch.autograd.grad(discrepancy, white, retain_graph=True)
        scale = (of_task.float() @ root.detach()).norm() / of_own.norm().clamp(min=_TINY)
        return scale * discrepancy, discrepancy


def whitened(features: Tensor) -> tuple[Tensor, Tensor]:
    """Features (n, k) of unit covariance, and the (k, k) root R with centred = white @ R.T.

    Shrinking a direction then hides nothing. The ridge grows in small batches, since any k + 1
    rows would otherwise end up equally far apart.
    """
    rows, width = features.shape
    centred = features - features.mean(0)
    covariance = centred.T @ centred / rows
    ridge = (_RIDGE + width / rows**2) * covariance.diagonal().mean() + _TINY
    covariance = covariance + ridge * torch.eye(width, device=features.device)
    root = torch.linalg.cholesky_ex(covariance).L  # `cholesky` would make the host wait for a GPU
    return torch.linalg.solve_triangular(root, centred.T, upper=False).T, root


def squared_mmd(points: Tensor, group: Tensor, groups: int, weight: Tensor | None = None) -> Tensor:
    """The unbiased estimate for points (n, k), averaged over the pairs of groups.

    The kernel is exp(-d) + exp(-d / 4), where d is the squared distance divided by k. A group
    with fewer than two rows is left out, and without a pair the result is 0.
    """
    products = points @ points.T / points.shape[1]
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    kernel = (-distances).exp() + (-distances / 4).exp()

    member = (group[:, None] == torch.arange(groups, device=group.device)).to(points.dtype)
    member = member if weight is None else member * weight[:, None].to(points.dtype)
    others = 1 - torch.eye(len(points), device=points.device, dtype=points.dtype)
    pairs = member.T @ others @ member  # (groups, groups): no row is paired with itself
    means = shares(member.T @ (kernel * others) @ member, pairs)

    by_pair = means.diagonal()[:, None] + means.diagonal() - 2 * means
    has_two = pairs.diagonal() > 0
    counted = (has_two[:, None] & has_two).triu(1)
    return shares((by_pair * counted).sum(), counted.sum())
