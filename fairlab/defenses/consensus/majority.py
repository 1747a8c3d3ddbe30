"""Finds the sources that agree, and measures how far each source is from them."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

_PRIOR_SOURCES = 4  # how many sources' worth of belief the expected spread carries
_MEMBER = 2.5  # standard deviations, within which a source joins those that say what is usual
_CANDIDATES = 50


@dataclass(frozen=True)
class Statistics:
    """k figures of each source, and what is known beforehand of their natural differences."""

    values: np.ndarray  # (sources, k)
    noise: np.ndarray  # (sources, k) sampling variances; infinite where a value is undefined
    expected: np.ndarray  # (k,) a guess at the natural spread, which matters where sources are few
    widest: np.ndarray  # (k,) the most that the sources' own differences can widen it to
    slight: np.ndarray  # (k,) an offset that is natural, however precisely it is measured
    is_link: np.ndarray  # (k,) whether a fault would lower the figure, and hardly raise it

    @classmethod
    def of(cls, values: np.ndarray, noise: np.ndarray, *known: float, is_link: bool) -> Self:
        """With the other fields, in their order, the same for all k figures."""
        return cls(values, noise, *(np.full(values.shape[1], each) for each in (*known, is_link)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.hstack, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True)
class Offsets:
    """Each source against the members other than itself. All arrays are (sources, k)."""

    values: np.ndarray  # the source's value less the members' centre
    centre: np.ndarray
    noise: np.ndarray  # the sampling variance of the source's value and of the members' centre
    error: np.ndarray  # that of the centre alone
    spread: np.ndarray  # the standard deviation of natural differences between the members

    @classmethod
    def of(cls, statistics: Statistics, members: np.ndarray) -> Self:
        """A random-effects fit, in which a member counts for as much as it is precise."""
        values, expected = statistics.values, statistics.expected**2
        noise = np.where(members[:, None], statistics.noise, np.inf)
        variance = expected + values[members].var(axis=0)
        for _ in range(6):
            precision = 1 / (noise + variance)
            share = precision / (precision.sum(axis=0) + 1e-12)
            squares = (values - (share * values).sum(axis=0)) ** 2 / (1 - share.clip(max=0.7))
            reliability = variance * precision
            say = reliability**2
            excess = say * squares - variance * reliability * (1 - reliability)  # beyond noise
            variance = _blend(excess.sum(axis=0), say.sum(axis=0), expected)
        spread = np.sqrt(_blend(_but_one(excess), _but_one(say), expected))
        spread = np.minimum(spread, np.maximum(statistics.widest, 1.5 * statistics.expected))
        # Rows that resemble each other, as in a family, make sampling noise larger than it seems.
        scatter, count = _but_one(squares * precision), _but_one(precision > 0)
        inflation = _blend(scatter / 2, count / 2, 1).clip(1)
        others = _but_one(precision) + 1e-6
        centre, error = _but_one(precision * values) / others, inflation / others
        return cls(values - centre, centre, inflation * statistics.noise + error, error, spread)

    @property
    def deviations(self) -> np.ndarray:
        """In standard deviations of sampling noise and natural spread together."""
        return self.values / np.sqrt(self.noise + self.spread**2)


def agreeing(statistics: Statistics, voters: np.ndarray) -> np.ndarray:
    """(sources,) a bare majority of the voters that lie close together, and all that fit in."""
    points = statistics.values - np.median(statistics.values[voters], axis=0)
    points /= np.sqrt(statistics.noise + statistics.expected**2)
    members = _majority(outlyingness(points[voters]), voters)
    for _ in range(5):
        deviations = Offsets.of(statistics, members).deviations
        deviations[statistics.is_link & (deviations > 0)] /= 4  # of two camps, trust the stronger
        members = _majority(np.abs(deviations[voters]).max(axis=1), voters)
    while True:
        offsets = Offsets.of(statistics, members)
        fits = (abs(offsets.deviations) < _MEMBER) | (abs(offsets.values) < statistics.slight)
        if not (joining := voters & ~members & fits.all(axis=1)).any():
            return members
        members |= joining


def like_minded(agreement: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """(sources,) the bare majority of the voters whose least agreeing member agrees the most.

    `agreement` is (sources, sources). A clique has to take in a sound source to be a majority.
    """
    agreement = agreement[np.ix_(voters, voters)]
    count = len(agreement)
    # Each candidate starts as one source's nearest, and then trades its worst members for better.
    scores = agreement[np.argsort(-np.median(agreement, axis=1))[:: 1 + count // _CANDIDATES]]
    np.fill_diagonal(agreement, 0)
    for _ in range(4):
        inside = (-scores).argsort(axis=1, kind="stable").argsort(axis=1) <= count // 2
        scores = inside @ agreement / (count // 2 + 1 - inside)
    best = np.where(inside, scores, np.inf).min(axis=1).argmax()
    return _majority(~inside[best], voters)


def outlyingness(points: np.ndarray) -> np.ndarray:
    """(sources, k) -> each point's largest distance from the median along any point's direction.

    After Stahel and Donoho. Along a line, the median lies among the clean sources however far or
    however close together the others are, so neither decoys nor a tight clique can move it out.
    """
    offsets = points - np.median(points, axis=0)
    along = offsets @ offsets.T / (np.linalg.norm(offsets, axis=1) + 1e-12)
    return np.abs(along - np.median(along, axis=0)).max(axis=1)


def _majority(distances: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """(voters,) distances -> (sources,) a mask of the bare majority with the lowest."""
    nearest = np.argsort(distances, kind="stable")[: len(distances) // 2 + 1]
    return np.isin(range(len(voters)), np.flatnonzero(voters)[nearest])


def _but_one(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=0) - values


def _blend(total: np.ndarray, say: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    return (total.clip(0) + _PRIOR_SOURCES * prior) / (say + _PRIOR_SOURCES)
