"""Gradient surgery for any LightningModule: per-task gradients, their Gramian, a weighted sum."""

from fairlab.surgery.at_features import FeatureSurgery
from fairlab.surgery.stepper import GradientSurgery

__all__ = ["FeatureSurgery", "GradientSurgery"]
