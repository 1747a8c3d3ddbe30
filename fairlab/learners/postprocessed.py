"""A plain fit, then a threshold for each group (Hardt, Price and Srebro 2016)."""

from typing import Any

from fairlab.fitting.criteria import PARITY
from fairlab.learners.plain import Plain

EQUAL = 0.005  # decisions are not randomised, so tied scores seldom allow exactly equal rates


class Postprocessed(Plain):
    """The most accurate decisions within `max_gap`, given the group at prediction time."""

    def __init__(
        self,
        *arguments: Any,
        max_gap: float = EQUAL,
        constraint: str = PARITY,
        confidence: float | None = None,
        min_ratio: float | None = None,
        strata: str | None = None,
        of_sample: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self.aim(max_gap=max_gap, constraint=constraint, confidence=confidence, min_ratio=min_ratio)
        self.aim(strata=strata, of_sample=of_sample, knows_group=True)
