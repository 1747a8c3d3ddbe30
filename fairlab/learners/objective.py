"""The pieces that a learner's `Objective` is made of."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fairlab.datamodule.batch import Batch
from fairlab.fitting.linear import Objective as Objective


def cross_entropy(logits: Tensor, label: Tensor) -> Tensor:
    """Each row's, for one logit a row or one for each class."""
    if logits.ndim == label.ndim:
        return binary_cross_entropy_with_logits(logits, label, reduction="none")
    is_true = label[:, None] == torch.arange(logits.shape[1], device=label.device)
    return -(logits.log_softmax(1) * is_true).sum(1)  # torch's own is not deterministic on a GPU


def mean_cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    losses = cross_entropy(logits, batch.label)
    return (losses if batch.weight is None else losses * batch.weight).mean()


def sums_by(
    values: Tensor, cell: Tensor, cells: int, weight: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The weighted sum of `values` (n,) and of the rows in each cell, both (cells,)."""
    values = values.double()  # a running float32 sum of many rows loses digits
    weight = torch.ones_like(values) if weight is None else weight.double()
    sums = values.new_zeros(cells).index_add(0, cell, weight * values)
    counts = values.new_zeros(cells).index_add(0, cell, weight)
    return sums.float(), counts.float()


def shares(sums: Tensor, counts: Tensor) -> Tensor:
    """`sums / counts`, and 0 for a cell without rows."""
    return sums / counts.where(counts > 0, 1)


def balanced_mean(values: Tensor, cell: Tensor, cells: int, weight: Tensor | None = None) -> Tensor:
    """The mean of the cells' means, over the cells that have rows."""
    sums, counts = sums_by(values, cell, cells, weight)
    return shares(sums, counts).sum() / (counts > 0).sum()
