"""Sorts a sweep's runs into studies, within which methods can be compared."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from fairlab.errors import InputError, suggest
from fairlab.report.comparisons import Suite
from fairlab.report.measures import (
    ACCURACY,
    BIT_LEAKAGE,
    GAPS,
    LEAKAGE,
    Measure,
    fairness,
    measured,
)
from fairlab.report.naming import PAPER_ADVERSARIES, Label
from fairlab.report.runs import Run
from fairlab.report.wording import MOST_NAMED, listing, spoken, under

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by their key, in the order in which the keys first appear."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@dataclass(frozen=True)
class Study:
    """The runs that faced the same data, threat and criterion, and so can be compared."""

    label: Label
    runs: Sequence[Run]
    baseline: str  # a method, or a family of them
    unmoved: Sequence[Label] = ()  # methods that their swept setting did not change

    @cached_property
    def done(self) -> list[Run]:
        return [run for run in self.runs if run.status == "ok"]

    @cached_property
    def has_trade_off(self) -> bool:
        return any(run.method.axes for run in self.runs)

    @cached_property
    def gap(self) -> Measure:
        """The constrained gap. A study under the published protocol states it as the paper does."""
        first = self.runs[0]
        as_published = first.choices.get("protocol") == "published" and not self.has_trade_off
        return fairness(first.constraint) if as_published else GAPS[first.constraint]

    @cached_property
    def leakages(self) -> list[Measure]:
        """The kinds of leakage that were measured."""
        return measured([LEAKAGE, BIT_LEAKAGE], self.done)

    @property
    def measures(self) -> list[Measure]:
        return [ACCURACY, self.gap, *self.leakages]

    def ranked_by(self, suite: Suite) -> Measure:
        """What makes a method the fairest: leakage if several have one, and otherwise the gap."""
        has_leakages = LEAKAGE in self.measures and (suite.summary(LEAKAGE).seeds > 0).sum() > 1
        return LEAKAGE if has_leakages else self.gap

    def partners(self, suite: Suite) -> list[int]:
        """For each of the suite's methods, the index of the baseline that it is compared with."""
        return suite.partners(self.baseline, by=(self.ranked_by(suite), self.gap))

    @cached_property
    def is_scored_apart(self) -> bool:
        """Whether runs were tested on the sources that they kept, and so on different rows."""
        return any(run.result.get("test_dropped") for run in self.done)

    @cached_property
    def suites(self) -> list[Suite]:
        """The runs under the FLEA paper's adversaries, and those under any others.

        Where all of the paper's ran at full strength, the weakened ones count among the others, so
        that the first suite's worst case is the paper's statistic.
        """
        published = {run.adversary for run in self.runs if run.faced_a_published_attack}
        has_all = len(published) == len(PAPER_ADVERSARIES)

        def is_the_papers(run: Run) -> bool:
            if has_all:
                return run.adversary in published
            return run.adversary.name in PAPER_ADVERSARIES

        parts = grouped(self.runs, is_the_papers)
        phrases = {
            True: "the FLEA paper's {count} adversaries" if has_all else "{count} adversaries",
            False: "{count} other adversaries{names}" if published else "{count} adversaries",
        }
        return [_suite(parts[key], phrase) for key, phrase in phrases.items() if key in parts]


def find_studies(runs: Sequence[Run], baseline: str | None = None) -> list[Study]:
    """Without a `baseline`, each study's is its first method that has a result."""
    counted = [run for run in runs if run.status not in ("repeated", "refused")]
    known = dict.fromkeys(name for r in counted for name in (r.method.family, str(r.method)))
    if baseline is not None and baseline not in known:
        raise InputError(f"No method is called {baseline!r}. {suggest(baseline, known)}")
    studies = []
    for label, own in grouped(counted, lambda run: run.study).items():
        own, unmoved = _without_idle_settings(own)
        first = next((run for run in own if run.result), own[0]).method.family
        studies.append(Study(label, own, baseline or first, unmoved))
    return studies


def with_suites(studies: Iterable[Study]) -> list[tuple[Study, Suite]]:
    return [(study, suite) for study in studies for suite in study.suites]


def _suite(runs: Sequence[Run], phrase: str) -> Suite:
    """`phrase` describes the adversaries in the title, given their count and their names."""
    adversaries = sorted({run.adversary for run in runs}, key=lambda label: label.order)
    if (count := len(adversaries)) > 1:
        named = list(map(spoken, adversaries))
        if count > MOST_NAMED:
            named[MOST_NAMED - 1 :] = [f"{count - MOST_NAMED + 1} more"]
        whom = phrase.format(count=count, names=f" ({listing(named)})")
        return Suite(f"Worst case over {whom}", runs)
    return Suite(under(*adversaries), runs)


def _without_idle_settings(runs: Sequence[Run]) -> tuple[list[Run], list[Label]]:
    """The runs to show, and the methods whose scores were the same at every swept value.

    A grid gives every method every value, also one that ignores it. Such a method is shown once.
    """
    kept, unmoved = [], []
    for own in grouped(runs, lambda run: run.method.family).values():
        cells = grouped(own, lambda run: (run.adversary, run.seed)).values()
        if all(len(cell) > 1 and all(_agree(run, cell[0]) for run in cell) for cell in cells):
            unmoved.append(own[0].method)
            own = [replace(cell[0], method=replace(own[0].method, axes=())) for cell in cells]
        kept += own
    return kept, unmoved


def _agree(one: Run, other: Run) -> bool:
    scores = "test", "leakage"
    return bool(one.result) and all(one.result.get(s) == other.result.get(s) for s in scores)
