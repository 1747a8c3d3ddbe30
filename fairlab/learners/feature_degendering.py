"""`Degendering` with the surgery at the features, which takes one backward pass and not two."""

from typing import Any

from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.learners.degendering import Degendering
from fairlab.surgery import FeatureSurgery


class FeatureDegendering(Degendering):
    """Joins the two gradients at the features, which is another method and not a faster PCGrad."""

    surgery: FeatureSurgery

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.surgery = FeatureSurgery(self.surgery.weighting, seed=self.seed)

    def _against_group(self, features: Tensor, task: Tensor, batch: Batch) -> tuple[Tensor, dict]:
        return super()._against_group(self.surgery.at(features), task, batch)
