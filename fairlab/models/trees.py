"""Gradient-boosted trees as the model of a run."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from fairlab.fitting.boosting import Boosting


class BoostedTrees(nn.Identity):
    """Says that a classifier is to be trees. A learner grows them, and the classifier holds them.

    Args:
        inputs: The number of columns.
        categories: The columns that hold the codes of a category. NaN is a missing value.
        or_linear: Whether a logistic regression is blended in, by the share that validates best.
        boosting: The fields of `Boosting`.
    """

    reads = "tables"
    is_solved = True
    is_trees = True  # it reads a table's columns unencoded, and has no gradients

    def __init__(
        self,
        inputs: int,
        categories: Sequence[int] = (),
        or_linear: bool = False,
        **boosting: Any,
    ) -> None:
        super().__init__()
        self.width, self.categories, self.or_linear = inputs, tuple(categories), or_linear
        self.boosting = Boosting(**boosting)
