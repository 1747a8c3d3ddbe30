"""The worst case over adversaries, its spread over seeds, and paired differences in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fairlab.report.measures import ACCURACY, GAPS, MAJORITY, Measure
from fairlab.report.naming import Label
from fairlab.report.runs import Run


class Spread(NamedTuple):
    """Statistics over seeds. The deviation divides by n, as the FLEA paper's does."""

    mean: np.ndarray
    deviation: np.ndarray  # NaN for a single seed
    seeds: np.ndarray

    @property
    def margin(self) -> np.ndarray:
        """Half of Student's 95% interval for the mean."""
        freedom = np.maximum(self.seeds - 1, 1)
        return stdtrit(freedom, 0.975) * self.deviation / np.sqrt(freedom)


def over_seeds(values: np.ndarray) -> Spread:
    """The statistics of `values` (..., seeds), in which NaN stands for a seed without a score."""
    seeds = (~np.isnan(values)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, axis=-1) / seeds
        variance = np.nansum((values - mean[..., None]) ** 2, axis=-1) / seeds
    return Spread(mean, np.where(seeds > 1, np.sqrt(variance), np.nan), seeds)


@dataclass(frozen=True)
class Suite:
    """The runs of one study under one set of adversaries, unfinished runs included."""

    title: str
    runs: Sequence[Run]

    @cached_property
    def methods(self) -> list[Label]:
        return list(dict.fromkeys(run.method for run in self.runs))

    @cached_property
    def adversaries(self) -> list[Label]:
        return sorted({run.adversary for run in self.runs}, key=lambda label: label.order)

    @cached_property
    def is_candidate(self) -> np.ndarray:
        """Which methods (methods,) a user could choose: no oracle, and none that lacks a score."""
        oracles = {run.method for run in self.runs if run.is_oracle}
        return self.is_complete & [method not in oracles for method in self.methods]

    @cached_property
    def competes(self) -> np.ndarray:
        """Which methods (methods,) can be named best. A constant decision is fair for nothing."""
        return self.is_candidate & self.beats_majority(self.summary(ACCURACY).mean)

    def beats_majority(self, accuracy: np.ndarray) -> np.ndarray:
        """Which of these accuracies lie above the majority baseline, as both are printed."""
        return accuracy.round(1) > np.round(self.majority, 1)

    @cached_property
    def is_complete(self) -> np.ndarray:
        """Which methods (methods,) have every score under every adversary, for all their seeds."""
        planned = ~np.isnan(self.cube([0.0] * len(self.runs))).all(axis=1)
        return (self._complete_seeds | ~planned).all(axis=1)

    @cached_property
    def lacks(self) -> np.ndarray:
        """Where (methods, adversaries) the run of some seed has not finished."""
        return np.nansum(self.cube([not run.result for run in self.runs]), axis=2) > 0

    @cached_property
    def is_patchy(self) -> bool:
        """Whether some method has scores, but not all that it should have."""
        return bool((self.summary(ACCURACY).seeds * ~self.is_complete).any())

    @cached_property
    def majority(self) -> float:
        """The mean accuracy of always deciding for the commoner label."""
        return float(over_seeds(self.scores(MAJORITY).ravel()).mean)

    def cube(self, values: Sequence[float]) -> np.ndarray:
        """One value for each run, as (methods, adversaries, seeds) with NaN where there is none."""
        cube = np.full(self._places.max(axis=1) + 1, np.nan)
        cube[*self._places] = values
        return cube

    def scores(self, measure: Measure) -> np.ndarray:
        return self.cube([measure.of(run) for run in self.runs])

    def worst(self, measure: Measure) -> np.ndarray:
        """Each method's worst score over the adversaries, for each seed: (methods, seeds)."""
        return (np.fmin if measure.sign > 0 else np.fmax).reduce(self.scores(measure), axis=1)

    def summary(self, measure: Measure) -> Spread:
        """The FLEA paper's statistic (methods,): each seed's worst case, averaged over seeds."""
        return over_seeds(self.worst(measure))

    def differences(self, measure: Measure, against: Sequence[int]) -> Spread:
        """Each method's worst case minus that of the method whose index `against` gives for it.

        Only the seeds for which both have all their scores count.
        """
        worst = np.where(self._complete_seeds, self.worst(measure), np.nan)
        return over_seeds(worst - worst[list(against)])

    def partners(self, baseline: str, by: Sequence[Measure]) -> list[int]:
        """For each method, the index of the method that it is compared with.

        That is the baseline at the same swept value, or else at the value where it does best `by`
        the first measure, with the others to break ties. If the baseline's family is the only one,
        all are compared with its first member. If the suite lacks the baseline, each method is its
        own partner.
        """
        members = [i for i, m in enumerate(self.methods) if baseline in (m.family, str(m))]
        if not members:
            return list(range(len(self.methods)))
        if len(members) == len(self.methods):
            return members[:1] * len(members)
        places = {self.methods[index].axes: index for index in members}
        losses = [np.nan_to_num(-m.sign * self.summary(m).mean, nan=np.inf) for m in by]
        best = min(
            members,
            key=lambda i: (
                not self.competes[i],
                not self.is_complete[i],
                *(loss[i] for loss in losses),
            ),
        )
        return [places.get(method.axes, best) for method in self.methods]

    @cached_property
    def _complete_seeds(self) -> np.ndarray:
        scores = self.scores(ACCURACY) + self.scores(GAPS[self.runs[0].constraint])
        return ~np.isnan(scores).any(axis=1)

    @cached_property
    def _places(self) -> np.ndarray:
        """The indices (3, runs) of each run's method, adversary and seed."""
        axes = self.methods, self.adversaries, sorted({run.seed for run in self.runs})
        method, adversary, seed = ({item: i for i, item in enumerate(axis)} for axis in axes)
        places = [(method[r.method], adversary[r.adversary], seed[r.seed]) for r in self.runs]
        return np.array(places).T
