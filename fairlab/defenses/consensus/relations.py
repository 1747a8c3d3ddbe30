"""Measures in each source how labels, groups and inputs go together, against the majority.

Every statistic is what a source shows less what its own inputs lead the others to expect, so a
source with another population still comes out near zero. The unit is the standard deviation of
one row, which gives a statistic of n people a variance near 1 / n.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairlab.defenses.consensus.centred_inputs import CentredInputs
from fairlab.defenses.consensus.findings import limit
from fairlab.defenses.consensus.forecasts import Forecast, Forecaster
from fairlab.defenses.consensus.majority import Offsets, Statistics, agreeing, like_minded
from fairlab.defenses.consensus.sources import Sources

_LEAST_SPREAD, _MOST_SPREAD = 0.02, 0.12  # that is expected between sources, going by their inputs
_EXPECTED_LINK, _WIDEST_LINK = 0.12, 0.15  # natural spreads, as shares of the usual link
_SLIGHT_LINKS = 0.25, 0.08  # such shares too: for labels, and for groups
_WIDEST_GAP, _SLIGHT_GAP = 0.2, 0.1
_LIKELY_LOSS = 0.12  # the standard deviation of that share, before a source's rows are seen
_FAR = 4.0  # standard deviations, beyond which a source has no say in the second round's rules
_ALIKE, _DIVERSE = 0.04, 0.14  # how far sources' inputs lie apart: see `_remoteness`
_OTHER_MIX = 0.05, 0.12  # how far their shares of a group do, on Anscombe's scale
_REVERSED_ERRORS, _REVERSED_LINK = 3.3, 0.15  # the second is an AUC of 0.46
_MARGIN = 0.4  # how much further a limit lies among diverse sources
_VAGUE = 0.3, 0.22  # standard errors: among like sources, and among diverse ones


@dataclass(frozen=True)
class Link:
    """How closely a source's classes follow the others' forecast of them."""

    forecast: Forecast
    seen: np.ndarray  # (sources,) as `Forecast.contrast` gives it
    noise: np.ndarray  # (sources,) its sampling variance
    offsets: Offsets  # (sources, 1)

    @property
    def usual(self) -> np.ndarray:
        """(sources,) what `seen` would be in a sound source with the same inputs."""
        return self.seen - self.offsets.values[:, 0]

    @property
    def likely_loss(self) -> np.ndarray:
        """(sources,) the share of the link that is lost, drawn towards 0 where rows are few."""
        usual = self.usual.clip(0)
        return (usual - self.seen) * usual / (usual**2 + self.noise / _LIKELY_LOSS**2)


@dataclass(frozen=True)
class Relations:
    members: np.ndarray  # (sources,) the voters that agree
    variety: float  # 0 where the sources look like samples of one population, and at most 1
    is_remote: np.ndarray  # (sources,) whether a source's inputs are those of other people
    population_shift: np.ndarray  # (sources,) see `_population_shift`
    labels: Link
    groups: Link | None = None
    gaps: Offsets | None = None  # (sources, groups x classes) a group's rate against the rest's

    @classmethod
    def of(cls, sources: Sources) -> Self:
        """A bare majority fits the first rules, and all that are not far from it the second."""
        design, records = CentredInputs.of(sources), sources.records
        classes, groups = len(records.schema.label_levels), len(records.schema.groups)
        forecasters = [Forecaster.of(sources, design, records.label, classes, design.inputs)]
        if groups > 1:  # which are forecast from the label too
            width = len(design.covariance)
            forecasters.append(Forecaster.of(sources, design, records.group, groups, width))
        trusted = like_minded(np.sum([f.agreement() for f in forecasters], 0), sources.voters)
        for _ in range(2):
            remoteness = _remoteness(sources, design, trusted)
            diversity = np.median(remoteness[trusted])
            variety = float(np.interp(diversity, (_ALIKE, _DIVERSE), (0, 1)))
            spread = min(np.hypot(_LEAST_SPREAD, diversity / 2), _MOST_SPREAD)
            forecasts = [forecaster.forecast(trusted) for forecaster in forecasters]
            parts = [
                _link(forecast, trusted, spread, variety, slight)
                for forecast, slight in zip(forecasts, _SLIGHT_LINKS, strict=False)
            ]
            parts += [_gaps(sources, forecasts[0], other, spread) for other in forecasts[1:]]
            joined = Statistics.joined(parts)
            is_reversed = reversal(*forecasts[0].contrast(forecasts[0].hits)) > 1
            voters = sources.voters & (trusted | ~is_reversed)
            members = agreeing(joined, voters)
            distance = np.abs(Offsets.of(joined, members).deviations).max(axis=1)
            trusted = members | (voters & (distance < _FAR))
        offsets = [Offsets.of(part, members) for part in parts]
        links = [Link(f, *f.contrast(f.hits), offsets[i]) for i, f in enumerate(forecasts)]
        population_shift = _population_shift(sources, remoteness)
        found = cls(members, variety, remoteness > _ALIKE, population_shift, links[0])
        return found if len(links) == 1 else replace(found, groups=links[1], gaps=offsets[2])

    def grave(self, risk: float, tests: int) -> float:
        """The deviation that shows a relation to be broken. Real populations have long tails."""
        return limit(risk, tests) * (1 + _MARGIN * self.variety)

    def allowed(self, alike: float, diverse: float, other_people: float) -> np.ndarray:
        """(sources,) a limit that widens with the sources' variety, and with each one's shift."""
        usual = alike + self.variety * (diverse - alike)
        return usual + self.population_shift * (other_people - usual)

    def is_precise(self, noise: np.ndarray) -> np.ndarray:
        """Whether a statistic rests on enough rows to drop a source."""
        return np.sqrt(noise) < np.interp(self.variety, (0, 1), _VAGUE)

    def distances(self) -> np.ndarray:
        """(sources, sources) between the sources' deviations, for display."""
        parts = self.labels.offsets, self.groups and self.groups.offsets, self.gaps
        points = np.hstack([part.deviations for part in parts if part])
        squares = (products := points @ points.T).diagonal()
        return np.sqrt((squares + squares[:, None] - 2 * products).clip(0))


def reversal(seen: np.ndarray, noise: np.ndarray, errors: float = 0) -> np.ndarray:
    """How far a link runs backwards, as a multiple of what no natural difference would explain."""
    return -seen / np.maximum(max(errors, _REVERSED_ERRORS) * np.sqrt(noise), _REVERSED_LINK)


def angle(hits: np.ndarray, people: np.ndarray) -> np.ndarray:
    """A rate on Anscombe's scale, where its variance is 1 / people whatever the rate is."""
    return 2 * np.arcsin(np.sqrt(np.clip((hits + 3 / 8) / (people + 3 / 4), 0, 1)))


def _link(
    forecast: Forecast, trusted: np.ndarray, spread: float, variety: float, slight: float
) -> Statistics:
    seen, noise = forecast.contrast(forecast.hits)
    expected, _ = forecast.contrast(forecast.people * forecast.chance)
    usual = np.median(expected[trusted])
    spread = max(spread, variety * _EXPECTED_LINK * usual)
    known = spread, _WIDEST_LINK * usual, slight * usual
    return Statistics.of((seen - expected)[:, None], noise[:, None], *known, is_link=True)


def _gaps(sources: Sources, labels: Forecast, groups: Forecast, spread: float) -> Statistics:
    """By how much a group's labels exceed the forecast, less the same for the rest."""
    labels = labels.levelled()

    def measure(source: int) -> np.ndarray:
        weight, member = sources.weight[sources.rows[source], None], groups.marks[source]
        marks, chances = labels.marks[source], labels.chances(source)
        sides = np.stack([(weight * member).T, (weight * ~member).T])  # (2, groups, n)
        people = sides.sum(axis=2, keepdims=True)
        own, rest = angle(sides @ marks, people) - angle(sides @ chances, people)
        is_defined = (people > 0).all(axis=0) & (marks != marks[0]).any(axis=0)
        noise = np.where(is_defined, (1 / people.clip(1e-9)).sum(axis=0), np.inf)
        return np.stack([(own - rest).ravel(), noise.ravel()])

    values, noise = np.stack(list(map(measure, range(len(sources)))), axis=1)
    return Statistics.of(values, noise, spread, _WIDEST_GAP, _SLIGHT_GAP, is_link=False)


def _remoteness(sources: Sources, design: CentredInputs, trusted: np.ndarray) -> np.ndarray:
    """(sources,) how far the inputs lie from the trusted mean beyond noise, in standard units."""
    variances = design.covariance.diagonal()[: design.inputs].clip(0)
    means, count = design.means[:, : design.inputs], trusted.sum()
    squares = np.minimum((means - means[trusted].mean(axis=0)) ** 2, variances).sum(axis=1)
    squares *= count / (count + np.where(trusted, -1, 1)) / (variances.sum() + 1e-9)
    return np.sqrt((squares - 1 / sources.sizes).clip(0))


def _population_shift(sources: Sources, remoteness: np.ndarray) -> np.ndarray:
    """(sources,) from 0 to 1: how plainly a source's groups are made up of other people.

    Its mix of groups must differ, or that of most sources. So must its inputs, which tampering
    with the groups would have left as they were.
    """
    people = sources.sizes[:, None]
    mix = angle(sources.cells.sum(axis=2), people)
    offsets = np.sqrt(((mix - sources.usual(mix)) ** 2 - 2 / people).clip(0)).max(axis=1)
    other_mix = np.interp(np.maximum(offsets, sources.usual(offsets)), _OTHER_MIX, (0, 1))
    return other_mix * np.interp(remoteness, (_ALIKE / 2, _ALIKE * 1.5), (0, 1))
