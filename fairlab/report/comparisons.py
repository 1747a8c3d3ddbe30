"""The worst case over adversaries, its spread over seeds, and paired differences in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd
from scipy.special import stdtrit

from fairlab.report.measures import ACCURACY, LEAKAGE, Measure
from fairlab.report.wording import few

SCORES = ["accuracy", "fairness", "gap", "leakage"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Runs, unfinished ones included, whose methods are compared wherever they share a `point`.

    A point is an adversary, a study, or a value of the swept setting `axis`. The runs of a study or
    a suite as a whole have a single one. A suite is the adversaries of one worst case.
    """

    runs: pd.DataFrame
    axis: str = ""

    @cached_property
    def first(self) -> Any:
        """The first run, which stands for all in what they share: study, suite and criterion."""
        return self.runs.iloc[0]

    @cached_property
    def suites(self) -> list[Self]:
        """A study's runs under the FLEA paper's adversaries, and those under any others."""
        return [type(self)(own) for _, own in self.runs.groupby("is_other_attack")]

    @cached_property
    def by_adversary(self) -> Self:
        """A suite with a point for each adversary. Who can't win the suite can't win there."""
        is_eligible = self.runs.method.map(self.summary.candidate)
        runs = self.runs.assign(point=self.runs.adversary, eligible=is_eligible)
        return type(self)(runs, "adversary")

    @cached_property
    def threat(self) -> str:
        """What its scores stand for, such as "under flip label"."""
        first, *more = adversaries = sorted(self.runs.adversary.unique())
        if not more:
            return f"{'with' if first.name == 'identity' else 'under'} {first.spoken}"
        whom = f"{len(adversaries)} adversaries"
        if self.first.is_other_attack:
            whom = (
                f"{len(adversaries)} other adversaries ({few(one.spoken for one in adversaries)})"
            )
        elif self.first.has_papers_attacks:
            whom = f"the FLEA paper's {whom}"
        return f"in the worst case over {whom}"

    @property
    def clause(self) -> str:
        """The threat as a clause to append to a title, unless it goes without saying."""
        is_plain = self.axis == "adversary" or self.threat == "with no attack"
        return "" if is_plain else f", {self.threat}"

    @cached_property
    def points(self) -> list[Any]:
        return sorted(self.runs.point.unique())

    @cached_property
    def methods(self) -> list[Any]:
        return list(self.runs.method.unique())

    @cached_property
    def measures(self) -> list[Measure]:
        return [ACCURACY, self.first.criterion, *[LEAKAGE] * bool(self.runs.leakage.count())]

    @cached_property
    def worst(self) -> pd.DataFrame:
        """Each score's worst value over the adversaries, by point, method and seed.

        A row is `complete` if it is scored under every adversary.
        """
        seeds = self.runs.groupby(["point", "method", "seed"], sort=False)
        lowest, highest = seeds[["accuracy", "fairness"]].min(), seeds[["gap", "leakage"]].max()
        adversaries = self.runs.groupby("point", sort=False).adversary.nunique()
        complete = seeds.scored.sum() == lowest.index.get_level_values("point").map(adversaries)
        return pd.concat([lowest, highest, complete.rename("complete")], axis=1)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The FLEA paper's statistic, indexed by method, with a row for each of its points.

        A measure's column is the mean of the seeds' worst cases, and its `_std` divides by n.
        A `candidate` is complete, no oracle, and scored on the same rows as the others. It
        `competes` for being named best if it also `beats_majority`, as both are printed, since a
        constant decision is fair for nothing.
        """
        methods = self.worst.groupby(["point", "method"], sort=False)
        scores, complete = methods[SCORES], methods.complete.all()
        seeds = scores.count()
        spread = scores.std(ddof=0).where(seeds > 1).add_suffix("_std")
        found = pd.concat([scores.mean(), spread, complete, seeds.accuracy.rename("seeds")], axis=1)
        levels = self.runs.groupby("point", sort=False)[["majority", "chance"]].mean()
        found = found.reset_index("point").join(levels, on="point")
        found["beats_majority"] = found.accuracy.round(1) > found.majority.round(1)
        found["candidate"] = found.complete & found.index.isin(self.runs.method[self.runs.eligible])
        found["competes"] = found.candidate & found.beats_majority
        return found

    @cached_property
    def ranked_by(self) -> Measure:
        """What makes a method the fairest: leakage if several have one, and otherwise the gap."""
        return LEAKAGE if self.summary.leakage.count() > 1 else self.first.criterion

    @cached_property
    def baselines(self) -> dict[Any, Any]:
        """The method that each of a suite's methods is compared with, if the baseline is there.

        That is the baseline at the same swept value, or else at the value where it does best. If
        the baseline's family is the only one, all are compared with its first member.
        """
        members = [m for m in self.methods if self.first.baseline in (m.family, str(m))]
        if len(members) in (0, len(self.methods)):
            return dict.fromkeys(members, self.methods[0])
        by = {"competes": False, "complete": False}
        by |= {m.column: m.sign < 0 for m in (self.ranked_by, self.first.criterion)}
        best = self.summary.loc[members].sort_values([*by], ascending=[*by.values()]).index[0]
        alike = {member.axes: member for member in members}
        return {method: alike.get(method.axes, best) for method in self.methods}

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A suite's differences from the baseline, for the methods that can be paired with it."""
        found = self.paired({m: other for m, other in self.baselines.items() if m != other})
        return found[(found.seeds > 0) & (not self.first.scored_apart)]

    def paired(self, against: dict[Any, Any]) -> pd.DataFrame:
        """Each method's worst case minus that of the method that it is set `against`.

        Only the seeds for which both are complete count. A measure's column is the mean, and its
        `_margin` is half of Student's 95% interval.
        """
        own = self.worst.loc[self.worst.complete, SCORES].droplevel("point")
        other = own.reindex([(against.get(method), seed) for method, seed in own.index])
        methods = (own - other.to_numpy()).groupby("method", sort=False)
        seeds = methods.count()
        margins = (stdtrit(seeds - 1, 0.975) * methods.sem()).add_suffix("_margin")
        found = pd.concat([methods.mean(), margins, seeds.accuracy.rename("seeds")], axis=1)
        return found.reindex(list(against)).assign(baseline=list(against.values()))
