"""Finds the swept numbers along which a sweep's scores make a curve."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairlab.report.comparisons import Spread, Suite
from fairlab.report.measures import Measure
from fairlab.report.naming import Label, short
from fairlab.report.runs import Run
from fairlab.report.studies import Study, grouped
from fairlab.report.wording import under

_AXIS_NAMES = {
    "sources.count": "the number of sources",
    "sources.corrupted": "the number of corrupted sources",
    "adversary.strength": "the attack's strength",
    "fairness.weight": "the fairness weight",
    "fairness.max_gap": "the gap allowed",
    "optimizer.lr": "the learning rate",
    "trainer.max_epochs": "the number of epochs",
}


@dataclass(frozen=True)
class Series:
    """Suites that differ in one number only."""

    subject: str  # what they have in common
    axis: str
    points: dict[float, Suite]
    study: Study  # that of the first point

    @property
    def axis_name(self) -> str:
        return _AXIS_NAMES.get(self.axis, f"the {short(self.axis)}".replace("_", " "))

    @cached_property
    def runs(self) -> list[Run]:
        return [run for suite in self.points.values() for run in suite.runs]

    @cached_property
    def methods(self) -> list[Label]:
        return list(dict.fromkeys(m for suite in self.points.values() for m in suite.methods))

    def summary(self, measure: Measure) -> Spread:
        """The worst case over seeds, in arrays (methods, points)."""
        spreads = [suite.summary(measure) for suite in self.points.values()]
        return Spread(*(self.aligned(part) for part in zip(*spreads, strict=True)))

    def aligned(self, values: Iterable[np.ndarray]) -> np.ndarray:
        """One array for each point, by that point's own methods, as a table (methods, points)."""
        table = np.full((len(self.methods), len(self.points)), np.nan)
        for point, (suite, column) in enumerate(zip(self.points.values(), values, strict=True)):
            table[list(map(self.methods.index, suite.methods)), point] = column
        return table


def across_studies(studies: Sequence[Study]) -> list[Series]:
    """A series for each swept number of a family of studies, at each value of the others."""
    lines: dict[tuple, dict[float, tuple[Study, Suite]]] = defaultdict(dict)
    for study in studies:
        for axis, value in study.label.axes:
            rest = replace(study.label, axes=tuple(a for a in study.label.axes if a[0] != axis))
            for suite in study.suites:
                lines[axis, rest, tuple(suite.adversaries)][value] = study, suite
    found = []
    for (axis, rest, _), line in lines.items():
        if len(line) > 1:
            studies_along, suites = zip(*(line[value] for value in sorted(line)), strict=True)
            points = dict(zip(sorted(line), suites, strict=True))
            found.append(Series(str(rest), axis, points, studies_along[0]))
    return found


def across_attacks(study: Study) -> list[Series]:
    """A series for each adversary with a swept number, such as its strength."""
    swept = (run for run in study.runs if run.adversary.axes)
    found = []
    for runs in grouped(swept, lambda run: run.adversary.family).values():
        title = under(replace(runs[0].adversary, axes=()))
        points = grouped(runs, lambda run: run.adversary.axes[0][1])
        suites = {value: Suite(title, points[value]) for value in sorted(points)}
        found.append(Series(str(study.label), runs[0].adversary.axes[0][0], suites, study))
    return found


def across_settings(study: Study, suite: Suite) -> list[Series]:
    """A series for each swept number of the methods. Those without one stand at every value."""
    fixed = [run for run in suite.runs if not run.method.axes]
    swept = (run for run in suite.runs if run.method.axes)
    found = []
    for axis, runs in grouped(swept, lambda run: run.method.axes[0][0]).items():
        points = {}
        for value, own in sorted(grouped(runs, lambda run: run.method.axes[0][1]).items()):
            own = [replace(run, method=replace(run.method, axes=())) for run in own]
            points[value] = Suite(suite.title, own + fixed)
        found.append(Series(str(study.label), axis, points, study))
    return found
