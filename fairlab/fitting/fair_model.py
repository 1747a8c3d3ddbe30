"""A table's model with its rule, as the learners and FairClassifier both fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairlab.data.records import Records
from fairlab.fitting.cross_fitting import CrossFit, Folds, Scorer, fit
from fairlab.fitting.decider import Decider, with_group_as_label
from fairlab.fitting.goal import Goal
from fairlab.fitting.recipe import Recipe, own_inputs
from fairlab.store.stored_objects import storable

_CELLS = 2**22  # an ensemble's logits that are held at a time


@storable
@dataclass(frozen=True)
class FairModel:
    """One model or an ensemble's median, and the rule on it."""

    scorers: Sequence[Scorer]
    decider: Decider | None = None
    own_deciders: Sequence[Decider | None] = ()  # where each member was made fair on its own

    @property
    def rounds(self) -> int:
        return max(scorer.rounds for scorer in self.scorers)

    @property
    def needs_group(self) -> bool:
        return any(d and d.needs_group for d in (self.decider, *self.own_deciders))

    def logits(self, inputs: Any, rounds: int | None = None) -> np.ndarray:
        """(n, K), before any calibration or rule."""
        return self._median(inputs, lambda member, x, _: self.scorers[member].logits(x, rounds))

    def logits_and_scores(self, inputs: Any, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both (n, K). The highest score is the decision."""

        def decided(member: int, inputs: Any, rows: slice) -> np.ndarray:
            logits, decider = self.scorers[member].logits(inputs), self.own_deciders[member]
            return decider.scores(logits, inputs, group[rows]) if decider else logits

        scores = logits = self.logits(inputs)
        if any(self.own_deciders):
            scores = self._median(inputs, decided)
        if self.decider:
            scores = self.decider.scores(scores, own_inputs(inputs), group)
        return logits, scores

    def _median(self, inputs: Any, of_member: Any) -> np.ndarray:
        """Of an even number of members, it is the mean of the middle two."""
        if (count := len(self.scorers)) == 1:
            return np.asarray(of_member(0, inputs, slice(None)), np.float64)
        medians = []
        for start in range(0, inputs.shape[0], step := _CELLS // count):
            block = inputs[rows := slice(start, start + step)]
            votes = np.array([of_member(member, block, rows).T for member in range(count)]).T
            votes = np.ascontiguousarray(votes - votes.mean(1, keepdims=True), np.float32)
            votes.sort()  # `np.median` takes several times as long
            medians.append(votes[:, :, (count - 1) // 2 : count // 2 + 1].mean(2, np.float64))
        return np.concatenate(medians)


def fit_model(rows: Records, recipe: Recipe, goal: Goal, rng: np.random.Generator) -> FairModel:
    """Fit the model, and set the rule on its held-out scores, or on its own under `of_sample`."""
    rows, folds = _for_goal(rows, goal), Folds.deal(rows, rng)
    scorer, logits = _scorer_and_logits(rows, recipe, goal, folds)
    return FairModel([scorer], fit_decider(logits, rows, goal, folds, recipe.for_groups()))


def fit_median(
    rows: Records,
    members: Sequence[np.ndarray],
    is_trusted: np.ndarray,
    recipe: Recipe,
    goal: Goal,
    rng: np.random.Generator,
) -> FairModel:
    """A model for each set of rows in `members`, and one rule on their median's held-out scores.

    Pooled rows, unlike a median, don't withstand corrupted ones, so the rule reads trusted ones.
    """
    rows, folds = _for_goal(rows, goal), Folds.deal(rows, rng)
    fits = [recipe.cross_fit(rows[own], folds[own], is_bounded=True) for own in members]
    by_fold = list(map(FairModel, zip(*(fitted.by_fold for fitted in fits), strict=True)))
    rows, folds = rows[is_trusted], folds[is_trusted]
    model = FairModel([fitted.model for fitted in fits])
    logits = CrossFit(model, by_fold, folds.logits(by_fold, rows)).aligned(rows, folds)
    return replace(model, decider=fit_decider(logits, rows, goal, folds, recipe.for_groups()))


def fit_decider(
    logits: np.ndarray, rows: Records, goal: Goal, folds: Folds, group_recipe: Recipe
) -> Decider:
    """From the logits of the rows that `folds` holds out, or under `of_sample` of all rows."""
    rows = rows.replace(inputs=own_inputs(rows.inputs))

    def estimate_group() -> tuple[Scorer, np.ndarray]:
        labelled = with_group_as_label(rows, goal.constraint)
        return _scorer_and_logits(labelled, group_recipe, goal, folds)

    return Decider.fit(logits, rows[folds.held_out | goal.of_sample], goal, estimate_group)


def _scorer_and_logits(
    rows: Records, recipe: Recipe, goal: Goal, folds: Folds
) -> tuple[Scorer, np.ndarray]:
    """The model of all rows, and the logits on which a rule for it is to be set."""
    if goal.of_sample and recipe.flexible is None:  # nothing needs the folds' models
        scorer = fit(recipe.linear_family(rows), rows)
    else:
        scorer = (
            fitted := recipe.cross_fit(rows, folds, is_bounded=goal.max_gap is not None)
        ).model
    if goal.of_sample:
        return scorer, np.asarray(scorer.logits(rows.inputs), np.float64)
    return scorer, fitted.aligned(rows, folds)


def _for_goal(rows: Records, goal: Goal) -> Records:
    """The rows, with their monotone columns marked."""
    goal.check(rows.schema)
    marked = zip(rows.schema.columns, goal.signs(rows.schema).tolist(), strict=True)
    columns = tuple(replace(column, monotone=sign) for column, sign in marked)
    return rows.replace(schema=replace(rows.schema, columns=columns))
