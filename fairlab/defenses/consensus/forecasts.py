"""What the other sources would say of a source's rows: their labels, or their groups.

The trusted sources fit a linear rule together, each with one vote. It sorts a source's rows into
bins, and the chance in each bin is the rate that the trusted sources have there. The source that
is judged takes part in neither step.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, logit

from fairlab.defenses.consensus.centred_inputs import Block, CentredInputs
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
    rows: list[np.ndarray]  # for each source (n,)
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

    def suspects(self, source: int) -> np.ndarray:
        """The rows whose class the inputs speak against, the least likely first."""
        chances, marks = self.chances(source), self.marks[source]
        if len(self.classes) == 1:
            chances, marks = np.hstack([1 - chances, chances]), np.hstack([~marks, marks])
        order = np.argsort(chances[marks], kind="stable")
        return self.rows[source][order[(chances < chances.mean(axis=0))[marks][order]]]


@dataclass(frozen=True)
class Forecaster:
    """The ridge regression that each source would fit alone. Their mean is a joint one."""

    sources: Sources
    design: CentredInputs
    classes: list[int]
    marks: list[np.ndarray]
    moments: np.ndarray  # (sources, d, t) the covariances of the classes with the features
    rules: np.ndarray  # (sources, d, t)

    @classmethod
    def of(
        cls, sources: Sources, design: CentredInputs, values: np.ndarray, count: int, width: int
    ) -> Self:
        """For the `values` (n,) of `count` classes, from the design's first `width` features."""
        classes = [1] if count == 2 else list(range(count))
        marks = [values[rows, None] == classes for rows in sources.rows]

        def moment(source: int) -> np.ndarray:
            share, own = sources.weight[sources.rows[source]] / sources.sizes[source], marks[source]
            return design.blocks[source].sums((own - share @ own) * share[:, None])

        moments = np.array(list(map(moment, range(len(sources)))))
        ridge, rules = _RIDGE + _RIDGE_ROWS / sources.sizes.sum(), np.zeros(moments.shape)
        root = cho_factor(design.covariance[:width, :width] + ridge * np.eye(width))
        solved = cho_solve(root, np.hstack(list(moments[:, :width])))
        rules[:, :width] = np.hsplit(solved, len(sources))
        return cls(sources, design, classes, marks, moments, rules)

    def agreement(self) -> np.ndarray:
        """(sources, sources) the correlation between the scores of each two sources' own rules."""
        products = np.tensordot(self.moments, self.rules, ((1, 2), (1, 2)))
        lengths = np.sqrt(products.diagonal()) + 1e-12
        return products / np.outer(lengths, lengths)

    def forecast(self, trusted: np.ndarray) -> Forecast:
        rows, sizes, means = self.sources.rows, self.sources.sizes, self.design.means
        say = trusted * np.minimum(sizes, np.median(sizes[trusted]))
        rules, moments = _of_the_others(self.rules, say), _of_the_others(self.moments, say)
        spreads = np.sqrt(np.einsum("sdt,sdt->st", rules, moments).clip(1e-12))
        lift = np.einsum("sd,sdt->st", means - _of_the_others(means, say), rules)

        bins = list(map(_binned, map(Block.times, self.design.blocks, rules), spreads))
        weights = (self.sources.weight[own] for own in rows)
        people, hits = np.stack(list(map(_tally, bins, self.marks, weights)), axis=1)
        rates = hits.sum(axis=2, keepdims=True) / sizes[:, None, None]
        shares = people / sizes[:, None, None]
        # Each source's own rate is taken out, or a bin that one source fills would show only that.
        excess = _of_the_others(hits / sizes[:, None, None] - rates * shares, say)
        excess /= _of_the_others(shares, say) + _BIN_PRIOR / say.sum()
        chance = (_of_the_others(rates, say) + excess).clip(0, 1)
        return Forecast(self.classes, rows, self.marks, bins, people, hits, chance, lift)


def _tally(bins: np.ndarray, marks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(n, t), (n, t) and (n,) -> (2, t, BINS): all people, and those of the class."""
    count = bins.shape[1]
    cells = (2 * (bins + BINS * np.arange(count)) + marks).ravel()
    sums = np.bincount(cells, np.repeat(weight, count), 2 * count * BINS).reshape(count, BINS, 2)
    return np.stack([sums.sum(axis=2), sums[..., 1]])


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
