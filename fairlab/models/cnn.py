"""The small convolutional backbone."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from fairlab.speed.fused_block import pooled_block


class CNN(nn.Module):
    """Blocks of 3x3 convolution, batch norm and ReLU, max-pooled between and averaged on top."""

    reads = "pictures"

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.width = channels[-1]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)  # the norm would cancel a bias
            for inputs, outputs in pairwise([3, *channels])
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(outputs) for outputs in channels)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, maps: Tensor) -> Tensor:
        """(n, 3, height, width) images in [0, 1], best channels-last -> (n, self.width)."""
        *pooled, (last_convolution, last_norm) = zip(self.convolutions, self.norms, strict=True)
        for convolution, norm in pooled:
            maps = pooled_block(maps, convolution, norm)
        maps = last_norm(last_convolution(maps)).relu_()
        return maps.permute(0, 2, 3, 1).mean(dim=(1, 2))  # so the gradient is channels-last too
