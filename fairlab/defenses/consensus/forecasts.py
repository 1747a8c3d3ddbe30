"""What the other sources would say of a source's rows: their labels, or their groups.

The trusted sources fit a linear rule together, each with one vote. It sorts a source's rows into
bins, and the chance in each bin is the rate that the trusted sources have there. The source that
is judged takes part in neither step.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, logit

from fairlab.defenses.consensus.centred_inputs import CentredInputs
from fairlab.defenses.consensus.sources import Sources

BINS = 48
RANK_SPREAD = 12**-0.5  # the standard deviation of a rank between 0 and 1
_REACH = 4.0  # standard deviations of a score, on either side, that the bins cover
_BIN_PRIOR = 2  # people, who pull the chance in a thinly filled bin towards the overall rate
_RIDGE, _RIDGE_ROWS = 0.003, 80


@dataclass(frozen=True)
class Forecast:
    """For t classes. Of two, the second stands for both."""

    classes: list[int]
    marks: list[np.ndarray]  # for each source (n, t), whether a row is of the class
    bins: list[np.ndarray]  # for each source (n, t)
    people: np.ndarray  # (sources, t, BINS)
    hits: np.ndarray  # (sources, t, BINS) those of the class
    chance: np.ndarray  # (sources, t, BINS) their share among the other trusted sources
    lift: np.ndarray  # (sources, t) how far the level of a source's inputs should raise its rates

    def chances(self, source: int) -> np.ndarray:
        """(n, t) for each row of a source."""
        return self.chance[source][range(len(self.classes)), self.bins[source]]

    def levelled(self) -> Self:
        """With each source's odds scaled so that it is expected to have the hits that it has."""
        odds = logit(self.chance.clip(1e-3, 1 - 1e-3))
        for _ in range(6):  # Newton's method
            chance = expit(odds)
            missing = (self.hits - self.people * chance).sum(axis=2, keepdims=True)
            slope = (self.people * chance * (1 - chance)).sum(axis=2, keepdims=True)
            odds += np.clip(missing / slope, -1, 1)
        return replace(self, chance=expit(odds))

    def contrast(self, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(sources,) how much higher the `hits` rank than the rest, and that figure's variance.

        For two classes it is the AUC less 1/2, over `RANK_SPREAD`. For many it is a mean over the
        classes, with chances in place of ranks, since most rows are plainly not of a given class.
        """
        total = self.people.sum(axis=2)
        shares = self.people / total[..., None]
        ranks = (shares.cumsum(axis=2) - shares / 2 - 0.5) / RANK_SPREAD
        if len(self.classes) > 1:
            ranks = self.chance - (shares * self.chance).sum(axis=2, keepdims=True)
            ranks /= np.sqrt((shares * ranks**2).sum(axis=2).mean(axis=1))[:, None, None] + 1e-9
        evenness, say = ((h.sum(2) * (1 - h.sum(2) / total)).round(6) for h in (hits, self.hits))
        each = (hits * ranks).sum(axis=2) / np.where(evenness > 0, evenness, np.inf)
        whole = say.sum(axis=1).clip(1e-9)
        noise = np.where(whole > 1e-9, 1 / whole, np.inf)
        if len(self.classes) > 1:  # one class's hits are among another's rest
            noise *= 1 + 1 / (whole**2 / (say**2).sum(axis=1).clip(1e-18) - 1).clip(1)
        return (say * each).sum(axis=1) / whole, noise

    def least_likely(self, source: int) -> np.ndarray:
        """The places of the rows whose class the inputs speak against, the least likely first."""
        chances, marks = self.chances(source), self.marks[source]
        if len(self.classes) == 1:
            chances, marks = np.hstack([1 - chances, chances]), np.hstack([~marks, marks])
        order = np.argsort(chances[marks], kind="stable")
        return order[(chances < chances.mean(axis=0))[marks][order]]


@dataclass(frozen=True)
class Forecaster:
    sources: Sources
    design: CentredInputs
    classes: list[int]
    marks: list[np.ndarray]
    width: int  # how many of the design's features it reads

    @classmethod
    def of_labels(cls, sources: Sources, design: CentredInputs) -> Self:
        """From the inputs."""
        count = len(sources.records.schema.label_levels)
        return cls(sources, design, *_marks(sources, sources.records.label, count), design.inputs)

    @classmethod
    def of_groups(cls, sources: Sources, design: CentredInputs) -> Self:
        """From the inputs and the label."""
        count, width = len(sources.records.schema.groups), len(design.covariance)
        return cls(sources, design, *_marks(sources, sources.records.group, count), width)

    @cached_property
    def moments(self) -> np.ndarray:
        """(sources, width, t) the covariances of the classes with the features."""

        def moment(source: int) -> np.ndarray:
            share = self.sources.weight[self.sources.rows[source]] / self.sources.sizes[source]
            marks = self.marks[source]
            return self.design.blocks[source].sums((marks - share @ marks) * share[:, None])

        return np.array([moment(source)[: self.width] for source in range(len(self.sources))])

    @cached_property
    def _root(self) -> np.ndarray:
        ridge = _RIDGE + _RIDGE_ROWS / self.sources.sizes.sum()
        within = self.design.covariance[: self.width, : self.width]
        return np.linalg.cholesky(within + ridge * np.eye(self.width))

    @cached_property
    def _whitened(self) -> np.ndarray:
        return self._solve(self.moments, "N")

    @cached_property
    def _rules(self) -> np.ndarray:
        return self._solve(self._whitened, "T")

    def _solve(self, values: np.ndarray, trans: str) -> np.ndarray:
        flat = np.hstack(list(values))
        solved = solve_triangular(self._root, flat, lower=True, trans=trans) if flat.size else flat
        return np.array(np.hsplit(solved, len(values)))

    def directions(self) -> np.ndarray:
        """(sources, k) unit vectors, which are close where two sources would fit the same rule."""
        flat = self._whitened.reshape(len(self.sources), -1)
        return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-12)

    def forecast(self, trusted: np.ndarray) -> Forecast:
        sizes = self.sources.sizes
        say = trusted * np.minimum(sizes, np.median(sizes[trusted]))
        rules = _of_the_others(self._rules, say)
        spreads = np.sqrt(
            np.einsum("sdt,sdt->st", rules, _of_the_others(self.moments, say)).clip(1e-12)
        )
        means = self.design.means[:, : self.width]
        lift = np.einsum("sd,sdt->st", means - _of_the_others(means, say), rules)
        rules = np.pad(rules, [(0, 0), (0, len(self.design.covariance) - self.width), (0, 0)])

        bins = [
            _binned(b.times(r), s)
            for b, r, s in zip(self.design.blocks, rules, spreads, strict=True)
        ]
        weights = (self.sources.weight[rows] for rows in self.sources.rows)
        people, hits = np.stack(list(map(tally, bins, self.marks, weights)), axis=1)
        rates = hits.sum(axis=2, keepdims=True) / sizes[:, None, None]
        shares = people / sizes[:, None, None]
        # Each source's own rate is taken out, or a bin that one source fills would show only that.
        excess = _of_the_others(hits / sizes[:, None, None] - rates * shares, say)
        excess /= _of_the_others(shares, say) + _BIN_PRIOR / say.sum()
        chance = _of_the_others(rates, say) + excess
        return Forecast(self.classes, self.marks, bins, people, hits, chance.clip(0, 1), lift)


def tally(bins: np.ndarray, marks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(n, t), (n, t) and (n,) -> (2, t, BINS): all people, and those of the class."""
    count = bins.shape[1]
    cells = (2 * (bins + BINS * np.arange(count)) + marks).ravel()
    sums = np.bincount(cells, np.repeat(weight, count), 2 * count * BINS).reshape(count, BINS, 2)
    return np.stack([sums.sum(axis=2), sums[..., 1]])


def _marks(sources: Sources, values: np.ndarray, count: int) -> tuple[list[int], list[np.ndarray]]:
    classes = [1] if count == 2 else list(range(count))
    return classes, [values[rows, None] == classes for rows in sources.rows]


def _of_the_others(values: np.ndarray, say: np.ndarray) -> np.ndarray:
    """(sources, ...) for each source, the weighted mean of all the others' values."""
    say = say.reshape(-1, *[1] * (values.ndim - 1))
    return ((say * values).sum(axis=0) - say * values) / (say.sum() - say)


def _binned(scores: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Among many classes, what counts is how far one leads the best of the rest."""
    if scores.shape[1] > 1:
        second, best = np.hsplit(np.partition(scores, -2, axis=1)[:, -2:], 2)
        scores, spread = scores - np.where(scores == best, second, best), spread.max()
    return np.clip((scores / spread / _REACH + 1) * BINS / 2, 0, BINS - 1).astype(np.uint8)
