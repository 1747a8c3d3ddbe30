"""Least-squares concept erasure (Belrose et al. 2023) on a trained network's features."""

from typing import Any

import torch
from torch import Tensor, nn

from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.fitting.linear import fit_linear
from fairlab.learners.base import Learner
from fairlab.models.classifier import Classifier

_FAINT = 1e-10  # a direction with less than this share of the largest variance is rounding error


class Leace(Learner):
    """Trains on the label, gives all groups' features one mean, and fits the head to those.

    The eraser is affine, so it becomes part of the narrowing layer. Without `narrow` that layer
    keeps the width, and is the identity until training ends.
    """

    shapes_features = True

    def __init__(
        self,
        backbone: nn.Module,
        width: int | None = None,
        *,
        narrow: int | None = None,
        **options: Any,
    ) -> None:
        full = width or getattr(backbone, "width", None)
        super().__init__(backbone, width, narrow=narrow or full, **options)
        if narrow is None:
            layer = self.model.backbone.layer.requires_grad_(False)
            nn.init.eye_(layer.weight), nn.init.zeros_(layer.bias)

    @torch.no_grad()
    def finish(self, member: Classifier, rows: Batch) -> None:
        if not rows.inputs.isfinite().all():
            raise InputError("Training diverged. Lower the learning rate.")
        layer: Any = member.backbone.layer
        matrix, shift = leace(rows.inputs, rows.group, self.groups)
        layer.weight.copy_(matrix @ layer.weight.double())
        layer.bias.copy_(matrix @ layer.bias.double() + shift)
        erased = (rows.inputs.double() @ matrix.T + shift).float()
        head = fit_linear(erased, lambda logits: self.objective(logits, rows), self.classes)
        member.set_head(torch.from_numpy(head.path[-1]))


def leace(features: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """The matrix (k, k) and shift (k,) that move features (n, k) least and equate groups' means.

    With W the whitening matrix and P the projection onto the whitened features' covariance with
    the one-hot group, the eraser is x - pinv(W) P W (x - mean) (their Equation 1).
    """
    mean = features.double().mean(0)
    centred = features.double() - mean
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    varies = variances > _FAINT * variances[-1]
    spreads, axes = variances[varies].sqrt(), axes[:, varies]
    whiten, unwhiten = (axes / spreads).T, axes * spreads
    cross = whiten @ centred.T @ nn.functional.one_hot(group, groups).double()
    removed = unwhiten @ cross @ torch.linalg.pinv(cross, rtol=_FAINT**0.5) @ whiten
    return torch.eye(len(mean), device=mean.device) - removed, removed @ mean
