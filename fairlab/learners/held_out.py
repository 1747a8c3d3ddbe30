"""A learner's figures on validation or test rows, whatever the batches and ranks."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DistributedSampler

from fairlab.datamodule.batch import Batch
from fairlab.evaluation.metrics import Fairness, balanced_accuracy, group_recall
from fairlab.learners.objective import cross_entropy
from fairlab.models.classifier import by_class
from fairlab.surgery import ranks


class HeldOutMetrics:
    """Sums up a `module`'s loss, decisions and guesses at the group over one `loader`."""

    def __init__(self, module: Any, loader: Any) -> None:
        self._groups, names = module.groups, [str(group) for group in range(module.groups)]
        self._fairness = Fairness(names, module.classes).to(module.device)
        self._loss = torch.zeros((), device=module.device)  # summed over the rows
        self._recalls: list[Tensor] = []
        self._rows_left = _real_rows(loader)

    def update(self, batch: Batch, scores: Tensor, guess: Tensor | None) -> None:
        """Count a batch, given its scores (n,) and any guesses at its groups (n,)."""
        if self._rows_left is not None:  # leave out the repeats that pad this rank's share
            real = slice(self._rows_left)
            self._rows_left = max(self._rows_left - len(scores), 0)
            batch, scores = batch.pick(real), scores[real]
            guess = None if guess is None else guess[real]
        self._fairness.update(by_class(scores).argmax(1), batch.label, batch.group, batch.weight)
        losses = cross_entropy(scores, batch.label)
        self._loss += (losses if batch.weight is None else losses * batch.weight).sum()
        if guess is not None:
            self._recalls.append(group_recall(guess, batch.group, self._groups))

    def compute(self, names: tuple[str, ...]) -> dict[str, float | None]:
        """The loss, the named figures and the group head's accuracy, over all ranks."""
        figures, rows = self._fairness.compute(), self._fairness.counts.sum()
        loss, rows = ranks.total(torch.stack([self._loss, rows.float()])).tolist()
        point = {"loss": loss / rows if rows else None} | {name: figures[name] for name in names}
        if self._recalls:
            recalls = ranks.total(torch.stack(self._recalls).sum(0))
            point["adversary"] = balanced_accuracy(recalls.cpu().numpy())
        return point


def _real_rows(loader: Any) -> int | None:
    """How many of this rank's rows count, where a sampler pads the ranks' shares with repeats."""
    sampler: Any = getattr(loader, "sampler", None)
    if not isinstance(sampler, DistributedSampler):
        return None
    return len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
