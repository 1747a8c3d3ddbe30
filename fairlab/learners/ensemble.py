"""One classifier for each loader, which together decide by the median of their scores."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import Logger
from torch import Tensor, nn

from fairlab.data.records import Column, Records
from fairlab.datamodule.batch import Batch
from fairlab.datamodule.module import FairDataModule
from fairlab.defenses.consensus import consensus
from fairlab.defenses.consensus.sources import FEWEST_VOTERS
from fairlab.errors import InputError
from fairlab.fitting.fair_model import FairModel, fit_median
from fairlab.fitting.goal import Goal
from fairlab.learners.base import Learner
from fairlab.learners.dataloaders import batch_weight, features_of, training_loaders
from fairlab.learners.fair_module import replayed
from fairlab.learners.network_rule import Scored, decider_for, unmemorised
from fairlab.learners.objective import Objective
from fairlab.models.classifier import Classifier, Committee, median
from fairlab.seeds import stream
from fairlab.surgery.stepper import named


class Ensemble(Learner):
    """Trains the `learner`'s classifier, and one on each further backbone, by its method.

    A bound on the gap is one rule on their median, from the sources that consensus would keep.
    The other options, such as the optimizer, are those of `Learner`.
    """

    def __init__(self, learner: Learner, backbones: Iterable[nn.Module], **options: Any) -> None:
        if learner.shapes_features or learner.compares_sources:
            raise InputError(f"{type(learner).__name__} needs all sources in one model.")
        first, groups = learner.model, learner.groups
        classes = options["classes"] = learner.classes
        others = [
            Classifier(other, groups, first.width, first.narrow, classes) for other in backbones
        ]
        options["groups"] = groups
        super().__init__(Committee([learner.model, *others]), **options)
        learner.group_head = None
        self.goal: Goal = getattr(learner, "goal", Goal())
        self.has_one_rule = self.goal.max_gap is not None and not self.goal.of_sample
        self._pool: Records | None = None  # the sources as they were read, if they are known
        self.learner, self.is_solved = learner, learner.is_solved
        self.cuda_graphs &= learner.replays

    @replayed
    def descend(self, batches: list[Batch]) -> None:
        losses, terms = [], []
        loaders = training_loaders(self.trainer, len(self.members))
        for member, batch, loader in zip(self.members, batches, loaders, strict=True):
            own = named(self.learner.losses(member, batch))
            losses.append({name: loss * batch_weight(batch, loader) for name, loss in own.items()})
            terms.append(own if self.learner.own_losses else self.learner.terms)
        means = {name: value / len(terms) for name, value in _sums(terms).items()}
        self.surgery.step(self, _sums(losses), report=means)

    def objective(self, logits: Tensor, batch: Batch) -> Objective:
        return self.learner.objective(logits, batch)

    def solve(self, data: FairDataModule, loggers: Iterable[Logger] = ()) -> None:
        self._pool = data.pool
        super().solve(data, loggers)

    def fit_rows(self, rows: Records, members: Sequence[np.ndarray]) -> FairModel:
        learner: Any = self.learner
        if self.has_one_rule:
            is_trusted, rng = self._trusted(rows, members), stream(self.seed, "folds")
            return fit_median(rows, members, is_trusted, learner.recipe(rows), self.goal, rng)
        fits = [learner.fit_rows(rows[own], ()) for own in members]
        return FairModel([fit.scorers[0] for fit in fits], None, [fit.decider for fit in fits])

    @torch.no_grad()
    def finish_all(self, loaders: list[Any]) -> None:
        if not self.has_one_rule:
            return super().finish_all(loaders)

        def score(loader: Any) -> Scored:
            rows = features_of(
                self, Classifier(_FeaturesAndMedian(self.members), 0).to(self.device), loader
            )
            features, logits = rows.inputs.tensor_split([self.head.in_features], 1)
            return replace(rows, inputs=features), logits.squeeze(1)

        parts, logits = zip(*map(score, loaders), strict=True)
        train = Batch.concatenate(parts), torch.cat(logits)
        batch, chosen = unmemorised(self, self.goal, train, score)
        rows, data = (
            batch.records(self.groups, self.classes),
            getattr(self.trainer, "datamodule", None),
        )
        self._pool = data.pool if isinstance(data, FairDataModule) else None
        ends = np.cumsum([len(part.label) for part in parts])[:-1]
        kept = self._trusted(rows, np.split(rows.row, ends) if batch is train[0] else [rows.row])
        self.model.decider = decider_for(self, rows[kept], chosen[kept], self.goal)

    def _trusted(self, rows: Records, members: Sequence[np.ndarray]) -> np.ndarray:
        """The mask (n,) of the rows to set the rule on. Anyone's loaders are a source each."""
        if (pool := self._pool) is None:
            source = np.repeat(np.arange(len(members)), list(map(len, members)))
            columns = rows.schema.columns or (Column(""),) * rows.inputs.shape[1]
            schema = replace(rows.schema, sources=tuple(map(str, range(len(members)))))
            pool = rows = rows.replace(source=source, schema=replace(schema, columns=columns))
        if len(pool.schema.sources) < FEWEST_VOTERS:
            return np.ones(len(rows), dtype=bool)
        return np.isin(rows.source, consensus(pool).kept)

    def finish(self, member: Classifier, rows: Batch) -> None:
        self.learner.finish(member, rows)

    @property
    def finishes(self) -> bool:
        return self.learner.finishes

    def _as_batch(self, batch: Any) -> Any:
        if isinstance(batch, list) and isinstance(batch[0], Batch | list | tuple):
            return [Batch.of(part, self.groups) for part in batch]
        return super()._as_batch(batch)


class _FeaturesAndMedian(nn.ModuleList):
    """The first member's features, and the median of all members' logits as the last columns."""

    width = 1

    def forward(self, inputs: Tensor) -> Tensor:
        members: Any = self
        logits = median([member.logits(member.backbone(inputs)) for member in members])
        return torch.column_stack([members[0].backbone(inputs), logits])


def _sums(parts: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.stack([part[name] for part in parts]).sum() for name in parts[0]}
