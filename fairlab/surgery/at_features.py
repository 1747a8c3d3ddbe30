"""Surgery on the gradients at the shared features, which takes a single backward pass."""

from collections.abc import Sequence

import torch
from lightning import LightningModule
from torch import Tensor

from fairlab.errors import InputError
from fairlab.surgery import ranks
from fairlab.surgery.gradients import Gradients
from fairlab.surgery.jacobian import Jacobian
from fairlab.surgery.stepper import GradientSurgery, loss_scale
from fairlab.surgery.weightings import Weighting, pcgrad, total, unwrapped


class FeatureSurgery(GradientSurgery):
    """Combines the losses' gradients at the shared features, and runs backward once from there.

    This is not PCGrad made faster. Gradients that agree at the features can conflict at the
    parameters, and the other way round, so the two methods take different steps.
    """

    def __init__(self, weighting: Weighting = pcgrad, *, seed: int = 0) -> None:
        super().__init__([], weighting, seed=seed)
        self._features: Tensor | None = None
        self._tasks = 0

    def can_replay(self, module: LightningModule) -> bool:
        """Here the weighting is part of backward, so it must need nothing from the host."""
        on_device = unwrapped(self.weighting) in (pcgrad, total) and self._tasks <= 2
        return on_device and super().can_replay(module)

    def at(self, features: Tensor) -> Tensor:
        """Mark the tensor that the next step's losses are computed from, and return it."""
        self._features = features
        return features

    def backward(
        self, module: LightningModule, losses: Sequence[Tensor]
    ) -> tuple[Gradients, Tensor]:
        """Each batch has features of its own, so each is weighted alone and has a Gramian."""
        features, self._features = self._features, None
        if features is None or not features.requires_grad:
            raise InputError("Before each step, pass features that have a gradient through `at`.")
        scale, self._tasks = loss_scale(module), len(losses)
        with torch.autocast(module.device.type, enabled=False):
            rows = [_gradient(loss * scale, features) for loss in losses]
            jacobian = Jacobian.of(torch.stack(rows).flatten(1))
            # The ranks hold different columns of one Jacobian, each of a mean over its own rows.
            gramian = ranks.average(jacobian.gramian(scale)) / module.trainer.world_size
            combined = jacobian.combine(self.weigh(module, gramian))
        with features.register_hook(lambda gradient: combined.view(gradient.shape).to(gradient)):
            return self.gather(module, losses, shared=[]), gramian.float()


def _gradient(loss: Tensor, features: Tensor) -> Tensor:
    if not loss.requires_grad:
        return torch.zeros_like(features)
    return torch.autograd.grad(loss, features, retain_graph=True, materialize_grads=True)[0]
