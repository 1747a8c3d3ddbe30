"""What a report measures, always in percent, and the sentences that define it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fairlab.report.runs import Run
from fairlab.report.wording import listing


@dataclass(frozen=True)
class Measure:
    key: str  # in result.json
    name: str  # as it stands inside a sentence
    sign: int  # 1 where more is better, and -1 where less is
    complement: bool = False  # whether it is 100 minus the stored figure
    one_bit: bool | None = None  # for a leakage, whether it is that of a single bit; else None

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def is_leakage(self) -> bool:
        return self.one_bit is not None

    @property
    def field(self) -> str:
        """The key without its section, such as "dp_gap"."""
        return self.key.partition(".")[2]

    def of(self, run: Run) -> float:
        """The run's figure in percent, or NaN if it has none of this kind."""
        value = run.get(self.key)
        is_other_kind = self.is_leakage and self.one_bit != (run.get("leakage.width") == 1)
        if value is None or is_other_kind:
            return np.nan
        return 100 - 100 * value if self.complement else 100 * value


ACCURACY = Measure("test.accuracy", "accuracy", 1)
MAJORITY = Measure("test.majority_accuracy", "majority baseline", 1)
# A single bit can hardly reveal more than the decision does, so it competes with no wide vector.
LEAKAGE = Measure("leakage.worst", "leakage", -1, one_bit=False)
BIT_LEAKAGE = Measure("leakage.worst", "one-bit leakage", -1, one_bit=True)
GAPS = {
    "demographic_parity": Measure("test.dp_gap", "parity gap", -1),
    "equal_opportunity": Measure("test.equal_opportunity_gap", "equal-opportunity gap", -1),
    "equalized_odds": Measure("test.eo_gap", "equalized-odds gap", -1),
}
_RATES = {
    "demographic_parity": "positive rate",
    "equal_opportunity": "true positive rate",
    "equalized_odds": "true or false positive rate",
}


def fairness(constraint: str) -> Measure:
    """The FLEA paper's way to state a gap."""
    name = "fairness" if constraint == "demographic_parity" else f"fairness ({constraint})"
    return Measure(GAPS[constraint].key, name.replace("_", " "), 1, complement=True)


def measured(measures: Iterable[Measure], runs: Sequence[Run]) -> list[Measure]:
    """The measures for which some run has a figure."""
    return [m for m in measures if any(not np.isnan(m.of(run)) for run in runs)]


def define(measures: Iterable[Measure], runs: Sequence[Run]) -> list[str]:
    """A definition for each measure that needs one."""
    done = [run for run in runs if run.result]
    return [
        _define_leakage(measure, done) if measure.is_leakage else _define_gap(measure, done)
        for measure in measured(measures, done)
        if measure != ACCURACY
    ]


def chance(runs: Iterable[Run]) -> list[float]:
    """The distinct levels of chance of the runs' probes, in percent and from the lowest."""
    return sorted({100 * level for run in runs if (level := run.get("leakage.chance"))})


def _define_gap(measure: Measure, runs: Sequence[Run]) -> str:
    gap = GAPS[runs[0].constraint].name
    subject = f"Fairness is 100 minus the {gap}," if measure.complement else f"The {gap} is"
    groups = {tuple(run.get("test.groups") or ()) for run in runs}
    between = "the groups"
    if len(groups) == 1 and len(names := groups.pop()) > 1:
        between += f" {listing(names)}" if len(names) == 2 else f", of which there are {len(names)}"
    return (
        f"{subject} the largest difference in the {_RATES[runs[0].constraint]} between {between}."
    )


def _define_leakage(measure: Measure, runs: Sequence[Run]) -> str:
    probed = [run for run in runs if not np.isnan(measure.of(run))]
    families: dict[int, dict[str, None]] = defaultdict(dict)  # by width, as ordered sets
    for run in probed:
        families[run.get("leakage.width")][run.method.family] = None
    if measure.one_bit:
        source = (
            f"the single bit of {listing(families[1])}, and is not comparable with a wider one's"
        )
    else:
        several = len(families) > 1
        widths = (f"{w} for {listing(names)}" if several else w for w, names in families.items())
        source = f"a representation of width {'; '.join(map(str, widths))}"
    levels = listing([f"{level:.3g}%" for level in chance(probed)] or ["unknown"], "or")
    is_paired = any(run.get("leakage.pair") and len(run.get("test.groups")) > 2 for run in probed)
    pair = ", for the two groups that are easiest to tell apart" if is_paired else ""
    return (
        f"{measure.title} is the best fresh probe's balanced accuracy in reading the group from "
        f"{source}{pair}. Chance is {levels}."
    )
