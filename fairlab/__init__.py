"""Fair classifiers from conflicting objectives and untrusted data sources."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairlab.assess.measure import measure_fairness
    from fairlab.datamodule.module import FairDataModule
    from fairlab.estimators.eraser import Eraser
    from fairlab.estimators.fair_classifier import FairClassifier
    from fairlab.estimators.filters import ConsensusFilter, FleaFilter
    from fairlab.estimators.representations import measure_leakage, neighbours_kept
    from fairlab.learners.degendering import Degendering
    from fairlab.models.saved import load
    from fairlab.surgery import GradientSurgery

__all__ = [
    "ConsensusFilter",
    "Degendering",
    "Eraser",
    "FairClassifier",
    "FairDataModule",
    "FleaFilter",
    "GradientSurgery",
    "load",
    "measure_fairness",
    "measure_leakage",
    "neighbours_kept",
]

_MODULES = {
    "ConsensusFilter": "estimators.filters",
    "Degendering": "learners.degendering",
    "Eraser": "estimators.eraser",
    "FairClassifier": "estimators.fair_classifier",
    "FairDataModule": "datamodule.module",
    "FleaFilter": "estimators.filters",
    "GradientSurgery": "surgery",
    "load": "models.saved",
    "measure_fairness": "assess.measure",
    "measure_leakage": "estimators.representations",
    "neighbours_kept": "estimators.representations",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `import fairlab` loads no torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'fairlab' has no attribute {name!r}")
    return getattr(import_module(f"fairlab.{_MODULES[name]}"), name)
