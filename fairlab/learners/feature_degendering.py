"""`Degendering` with the surgery at the features, which takes one backward pass and not two."""

from typing import Any

from fairlab.datamodule.batch import Batch
from fairlab.learners.degendering import Degendering
from fairlab.learners.fair_module import replayed
from fairlab.surgery import FeatureSurgery


class FeatureDegendering(Degendering):
    """Joins the two gradients at the features, which is another method and not a faster PCGrad."""

    surgery: FeatureSurgery

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.surgery = FeatureSurgery(self.surgery.weighting, seed=self.seed)

    @replayed
    def training_step(self, batch: Batch) -> None:
        features = self.surgery.at(self.features(batch.inputs))
        task = self.objective(self.model.logits(features), batch).total()
        degender, curves = self._against_group(features, task, batch)
        self.surgery.step(self, [task, degender], report={"task": task, **curves})
