"""Group distributionally robust optimisation (Sagawa, Koh, Hashimoto and Liang 2020)."""

from typing import Any

import torch
from torch import Tensor

from fairlab.datamodule.batch import Batch
from fairlab.learners.base import Learner
from fairlab.learners.objective import cross_entropy, shares, sums_by
from fairlab.models.classifier import Classifier
from fairlab.surgery import ranks
from fairlab.surgery.stepper import Losses


class GroupDRO(Learner):
    """The paper's Algorithm 1, in which a cell is a group and a label. Each batch does:

    q[c] = q[c] * exp(step_size * loss[c]), rescaled to sum to 1
    descend the sum of q[c] * loss[c]
    """

    log_q: Tensor  # (groups * classes,)
    compares_sources = True

    def __init__(self, *arguments: Any, step_size: float = 0.01, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.step_size = step_size
        self.register_buffer("log_q", torch.zeros(self.groups * self.classes))

    def losses(self, member: Classifier, batch: Batch) -> Losses:
        each = cross_entropy(member.logits(member.backbone(batch.inputs)), batch.label)
        cell, counts = self.classes * batch.group + batch.label.long(), member.counts.flatten()
        means = shares(*sums_by(each, cell, len(counts), batch.weight))
        # A cell counts by its rows here over those that it has in an average batch. Otherwise a
        # rare cell, which many batches lack, would seem to have a low loss.
        rows = sums_by(each, cell, len(counts))[1]
        by_cell = means * shares(rows, len(cell) * counts / counts.sum())
        self.log_q += self.step_size * ranks.average(by_cell.detach().clone())
        return {"worst_group": (self.log_q.softmax(0) * by_cell).sum()}
