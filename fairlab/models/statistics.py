"""Batch norm's statistics, measured for the weights as they are (Wu and Johnson 2021).

The running averages that training leaves belong to the weights of earlier steps. While the
learning rate is high that shifts every score, often all to one side of the threshold.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from fairlab.models.classifier import evaluating

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d | nn.SyncBatchNorm


@torch.no_grad()
def measure_statistics(backbone: nn.Module, batches: Iterable[Tensor]) -> None:
    """Set the norms' statistics to their means over `batches`, without dropout.

    Only norms in training mode count, which frozen ones never are. Without any, no batch is read.
    """
    momenta = {m: m.momentum for m in backbone.modules() if isinstance(m, BatchNorm) and m.training}
    if not momenta:
        return
    with evaluating(backbone):
        for seen, inputs in enumerate(batches, start=1):
            for norm in momenta:
                norm.training, norm.momentum = True, 1 / seen
            backbone(inputs)
    for norm, momentum in momenta.items():
        norm.momentum = momentum
