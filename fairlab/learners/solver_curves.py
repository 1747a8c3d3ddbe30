"""The curves of a model that was fitted to all of its rows at once."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch

from fairlab.data.records import Records
from fairlab.datamodule.batch import Batch
from fairlab.evaluation.metrics import log_loss, summarise
from fairlab.fitting.confusion import tally
from fairlab.fitting.fair_model import FairModel
from fairlab.models.classifier import as_outputs

if TYPE_CHECKING:
    from fairlab.learners.base import Learner

_LADDER = sorted({first * 2**power for first in (1, 3) for power in range(16)})  # 1, 2, 3, 4, 6...
_WORK, _FEWEST_ROWS = 2_000_000, 1000  # the rows times the rounds that a point may take


def points(
    learner: "Learner", model: FairModel, train: Records, validation: Records | None
) -> Iterator[tuple[int, dict[str, float | None]]]:
    """Some rounds with their figures. The last has the finished model's validation figures."""
    last = model.rounds
    most = max(_WORK // (last * len(model.scorers)), _FEWEST_ROWS)
    train = train[:: -(-len(train) // most)]
    batch = Batch.of_records(train).to(learner.device)
    for rounds in [*(step for step in _LADDER if step < last), last]:
        logits = torch.as_tensor(as_outputs(model.logits(train.inputs, rounds)))
        terms = learner.objective(logits.to(batch.label), batch).terms()
        point = {f"train/{name}": term.item() for name, term in terms.items()}
        figures: dict[str, float | None] = {"train/loss": sum(point.values()), **point}
        if validation and rounds < last:
            some = validation[:: -(-len(validation) // most)]
            figures |= _validated(model.logits(some.inputs, rounds), some)
        elif validation:
            finished = learner.model.without_torch()
            figures |= _validated(
                finished.logits_and_scores(validation.inputs, validation.group)[1], validation
            )
        yield rounds, figures


def _validated(scores: np.ndarray, rows: Records) -> dict[str, float | None]:
    figures = summarise(tally(scores.argmax(1), rows), rows.schema.groups)
    shown = {f"val/{name}": figures[name] for name in ("accuracy", "dp_gap", "eo_gap")}
    return {"val/loss": log_loss(scores, rows)} | shown
