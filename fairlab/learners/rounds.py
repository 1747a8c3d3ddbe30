"""The curves of cross-fitted models, by boosting round."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairlab.data.records import Records
from fairlab.fitting.bagging import Bag

_ROWS = 1000  # the training loss is measured on a sample of at most this many rows


class Rounds(Sequence[dict[str, float]]):
    """The `Fit` of a bag of models.

    It is its own sequence of `losses`, so that a round's loss is computed only if it is asked for.
    """

    def __init__(self, bag: Bag, train: Records) -> None:
        self.bag, self.rows = bag, train[:: math.ceil(len(train) / _ROWS)]
        self.clock = "round" if bag.has_trees else "iteration"

    @property
    def losses(self) -> Sequence[dict[str, float]]:
        return self

    def __len__(self) -> int:
        return self.bag.rounds + 1

    def __getitem__(self, round_: Any) -> Any:
        logits = self.bag.staged(self.rows.inputs, [range(len(self))[round_]])[0]
        losses = np.logaddexp(0, (1 - 2 * self.rows.label) * logits)
        return {"task": float(np.average(losses, weights=self.rows.weight))}

    def staged(self, inputs: Tensor, iterations: Sequence[int]) -> Tensor:
        return torch.from_numpy(self.bag.staged(inputs.cpu().numpy(), iterations)).to(inputs.device)
