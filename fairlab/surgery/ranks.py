"""Exchanges tensors between the ranks of a distributed run. With one rank, nothing happens.

DistributedDataParallel can't do this for surgery, since it expects one backward pass a step.
"""

import torch
from torch import Tensor, distributed, nn


def count() -> int:
    """The number of ranks."""
    is_distributed = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if is_distributed else 1


def average(values: Tensor) -> Tensor:
    """Replace `values` by their mean over the ranks."""
    if count() > 1:
        distributed.all_reduce(values.div_(count()))
    return values


def total(values: Tensor) -> Tensor:
    """Replace `values` by their sum over the ranks."""
    if count() > 1:
        distributed.all_reduce(values)
    return values


def gathered(values: Tensor) -> Tensor:
    """All ranks' `values` (n, ...), one after another. The ranks may differ in n."""
    if count() == 1:
        return values
    parts = [values] * count()
    distributed.all_gather_object(parts, values.cpu())
    return torch.cat(parts).to(values.device)


def share_buffers(module: nn.Module) -> None:
    """Give every rank the first one's buffers, such as batch norm's running statistics."""
    if count() == 1:
        return
    for dtype in dict.fromkeys(buffer.dtype for buffer in module.buffers()):
        buffers = [buffer for buffer in module.buffers() if buffer.dtype == dtype]
        flat = torch.cat([buffer.flatten() for buffer in buffers])
        distributed.broadcast(flat, src=0)
        for buffer, part in zip(buffers, flat.split([b.numel() for b in buffers]), strict=True):
            buffer.copy_(part.view(buffer.shape))
