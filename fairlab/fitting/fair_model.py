"""A table's model with its rule, as the learners and FairClassifier both fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import CrossFit, Family, Folds, Given, Scorer, fit
from fairlab.fitting.decider import Decider, with_group_as_label
from fairlab.fitting.goal import Goal
from fairlab.fitting.logistic import Logistic, fit_logistic
from fairlab.store.plain import storable

# The shares of a linear model that a blend may have. Trees give many rows nearly the same score,
# and no threshold can split those, so under a bound every model gets at least the first.
_SHARES = 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0
_ROWS_A_WEIGHT, _FEWEST_ROWS = 30, 10_000  # a blend's linear model learns from no more rows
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
        own = inputs.inputs if isinstance(inputs, Given) else inputs
        return logits, self.decider.scores(scores, own, group) if self.decider else scores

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


@dataclass(frozen=True)
class Recipe:
    """Which model to fit: a linear one, a `flexible` one, or with `or_linear` their best blend.

    Inputs are a table's columns if the rows' schema names any, and are features otherwise.
    """

    flexible: Family | None = None
    or_linear: bool = False
    linear: Family = fit_logistic

    def cross_fit(self, rows: Records, folds: Folds, goal: Goal) -> CrossFit:
        if self.flexible is None and not rows.schema.columns:
            return CrossFit.of(self.linear, rows, folds)
        if self.flexible is None:
            return _linear_part(rows, folds, np.inf)
        fitted = CrossFit.of(self.flexible, rows, folds)
        if not self.or_linear and goal.max_gap is None:
            return fitted
        shares = _SHARES if self.or_linear else _SHARES[:1]
        return fitted.blended(
            _linear_part(_own(rows), folds, _ROWS_A_WEIGHT), shares, rows[folds.held_out]
        )

    def for_groups(self) -> "Recipe":
        if self.flexible is None:
            return Recipe()
        trees = self.flexible if isinstance(self.flexible, Boosting) else Boosting()
        return Recipe(trees.for_groups(), or_linear=True)


def fit_model(rows: Records, recipe: Recipe, goal: Goal, rng: np.random.Generator) -> FairModel:
    """Fit the model, and set the rule on its held-out scores, or on its own under `of_sample`."""
    rows, folds = _for_goal(rows, goal), Folds.deal(rows, rng)
    if (
        goal.of_sample and not rows.schema.columns and not recipe.flexible
    ):  # nothing needs the folds' models
        scorer = fit(recipe.linear, rows)
    else:
        scorer = (fitted := recipe.cross_fit(rows, folds, goal)).model
    logits = (
        FairModel([scorer]).logits(rows.inputs) if goal.of_sample else fitted.aligned(rows, folds)
    )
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
    fits = [recipe.cross_fit(rows[own], folds[own], goal) for own in members]
    by_fold = list(map(FairModel, zip(*(fitted.by_fold for fitted in fits), strict=True)))
    rows, folds = rows[is_trusted], folds[is_trusted]
    model = FairModel([fitted.model for fitted in fits])
    logits = CrossFit(model, by_fold, folds.logits(by_fold, rows)).aligned(rows, folds)
    return replace(model, decider=fit_decider(logits, rows, goal, folds, recipe.for_groups()))


def fit_decider(
    logits: np.ndarray, rows: Records, goal: Goal, folds: Folds, group_recipe: Recipe
) -> Decider:
    """From the logits of the rows that `folds` holds out, or under `of_sample` of all rows."""

    def estimate_group() -> tuple[Scorer, np.ndarray]:
        own = with_group_as_label(_own(rows), goal.constraint)
        model = (fitted := group_recipe.cross_fit(own, folds, goal)).model
        return model, model.logits(own.inputs) if goal.of_sample else fitted.aligned(own, folds)

    judged = _own(rows) if goal.of_sample else _own(rows)[folds.held_out]
    return Decider.fit(logits, judged, goal, estimate_group)


def _for_goal(rows: Records, goal: Goal) -> Records:
    """The rows, with their monotone columns marked."""
    goal.check(rows.schema)
    marked = zip(rows.schema.columns, goal.signs(rows.schema).tolist(), strict=True)
    columns = tuple(replace(column, monotone=sign) for column, sign in marked)
    return rows.replace(schema=replace(rows.schema, columns=columns))


def _own(rows: Records) -> Records:
    return rows.replace(inputs=rows.inputs.inputs) if isinstance(rows.inputs, Given) else rows


def _linear_part(rows: Records, folds: Folds, rows_a_weight: float) -> CrossFit:
    """A logistic regression that reads what trees read. It learns from the rows that it needs."""
    if not rows.schema.columns:
        return CrossFit.of(fit_logistic, rows, folds)
    encoder = Encoder.fit(rows, with_group=False)
    share = max(rows_a_weight * (encoder.width + 1), _FEWEST_ROWS) / len(rows)
    taken = np.random.default_rng(0).random(len(rows)) < share
    needed = taken | folds.held_out
    features = (rows := rows[needed]).replace(inputs=encoder.features(rows.inputs))
    signs = np.zeros(encoder.width + 1)  # a number is the first of its column's features
    starts = np.cumsum([0, *(code.width for code in encoder.codes[:-1])])
    np.add.at(signs, starts, [column.monotone for column in rows.schema.columns])
    family = partial(fit_logistic, signs=signs[:-1])
    fitted = CrossFit.of(family, features, folds[needed], taken[needed])
    model, *by_fold = (
        replace(part, encoder=encoder) if isinstance(part, Logistic) else part
        for part in (fitted.model, *fitted.by_fold)
    )
    return CrossFit(model, by_fold, fitted.logits)
