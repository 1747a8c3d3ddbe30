"""Batch norm's statistics, measured for the weights as they are (Wu and Johnson 2021).

The running averages that training leaves belong to the weights of earlier steps. While the
learning rate is high that shifts every score, often all to one side of the threshold.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def learnt_norms(backbone: nn.Module) -> list[_BatchNorm]:
    """The batch norms that training updates, which a frozen network's are not."""
    was_training = backbone.training
    norms = [m for m in backbone.train().modules() if isinstance(m, _BatchNorm) and m.training]
    backbone.train(was_training)
    return norms


@torch.no_grad()
def measure_statistics(backbone: nn.Module, batches: Iterable[Tensor]) -> None:
    """Set the learnt norms' statistics to their means over `batches` of inputs, without dropout."""
    norms, was_training = learnt_norms(backbone), backbone.training
    momenta = [norm.momentum for norm in norms]
    backbone.eval()
    for seen, inputs in enumerate(batches, start=1):
        for norm in norms:
            norm.training, norm.momentum = True, 1 / seen
        backbone(inputs)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
    backbone.train(was_training)
