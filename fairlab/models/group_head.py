"""The head that tries to read the protected group from a backbone's features."""

import torch
from torch import Tensor, nn


class GroupHead(nn.Sequential):
    group_weights: Tensor

    def __init__(self, width: int, groups: int) -> None:
        super().__init__(nn.Linear(width, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, groups))
        self.register_buffer("group_weights", torch.ones(groups))
        self.is_trained = False

    def forward(self, features: Tensor) -> Tensor:
        """(n, width) -> logits (n, groups)."""
        self.is_trained |= self.training and torch.is_grad_enabled()
        return super().forward(features)

    def balance(self, sizes: Tensor) -> None:
        """Make groups of these `sizes` (groups,) weigh the same, with weights that average 1."""
        self.group_weights.copy_(sizes.sum() / (sizes.count_nonzero() * sizes.clamp(min=1)))

    def loss(self, features: Tensor, group: Tensor) -> Tensor:
        """Cross-entropy in which every group weighs the same.

        The weights come from the whole training set, so small batches add up to a large one.
        """
        losses = nn.functional.cross_entropy(self(features), group, reduction="none")
        return (self.group_weights[group] * losses).mean()


def scale_gradient(x: Tensor, factor: float) -> Tensor:
    """The value of `x`, through which gradients flow back multiplied by `factor`."""
    return x.detach() + factor * (x - x.detach())
