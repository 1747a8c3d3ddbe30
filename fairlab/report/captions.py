"""Phrases that let a table or a figure stand alone in a paper."""

import math
from collections.abc import Sequence

from fairlab.report.blocks import INCOMPLETE
from fairlab.report.comparisons import Suite
from fairlab.report.measures import ACCURACY
from fairlab.report.runs import Run
from fairlab.report.studies import grouped
from fairlab.report.wording import count, listing

NO_SCORE = "n/a"
BEATS_MAJORITY = ", among the methods that beat the majority baseline"
SCORED_APART = "Each run is scored on the sources that it kept, so methods can't be compared."


def condition(suite: Suite) -> str:
    """The suite's title as a clause to append, such as ", under flip label". No attack gives ""."""
    phrase = suite.title[0].lower() + suite.title[1:]
    if len(suite.adversaries) > 1:
        return f", in the {phrase}"
    return "" if suite.adversaries[0].name == "identity" else f", {phrase}"


def about_scores(suites: Sequence[Suite], *, bold: bool, worst_case: bool = True) -> str:
    """The note of a table of scores."""
    runs = [run for suite in suites for run in suite.runs]
    seeds = _seeds(suites)
    how = f"as mean ± standard deviation over {seeds}" if seeds != "one seed" else "from one seed"
    notes = [f"In percent, {how}."]
    if bold:
        aside = ", the oracle aside" if any(run.is_oracle for run in runs) else ""
        aside += BEATS_MAJORITY * any((s.is_candidate != s.competes).any() for s in suites)
        notes.append(f"The best {'score' if seeds == 'one seed' else 'mean'} is bold{aside}.")
    if any(suite.is_patchy for suite in suites):
        worse = worst_case and len(suites[0].adversaries) > 1
        doubt = ", so the true worst case may be worse" if worse else ""
        notes.append(f"{INCOMPLETE} Some runs have no score{doubt}.")
    return _joined(*notes, sources_note(suites), _caveats(runs))


def about_figure(suites: Sequence[Suite], spread: str) -> str:
    """The note of a figure, in which `spread` names the marks for the standard deviation."""
    runs = [run for suite in suites for run in suite.runs]
    seeds = _seeds(suites)
    notes = [f"Means over {seeds}; {spread} reach one standard deviation."]
    if seeds == "one seed":
        notes = ["From one seed."]
    if any(suite.is_patchy for suite in suites):
        notes.append("A hollow marker lacks some of its runs.")
    return _joined(*notes, _majority(suites), sources_note(suites), _caveats(runs))


def sources_note(suites: Sequence[Suite]) -> str:
    """A sentence on how many sources the adversary controls. It is empty if none attacks."""
    attacked = (r for s in suites for r in s.runs if r.result and r.adversary.name != "identity")
    sizes = {(len(run.get("sources.names")), len(run.get("sources.corrupted"))) for run in attacked}
    if not sizes:
        return ""
    shares = listing((f"{some} of {total}" for total, some in sorted(sizes)), "or")
    return f"The adversary controls {shares} sources."


def _caveats(runs: Sequence[Run]) -> str:
    caveats = []
    if any(run.get("dataset.generated") for run in runs):
        caveats.append("The data is generated.")
    if any(run.result.get("test_dropped") for run in runs):
        caveats.append(SCORED_APART)
    return " ".join(caveats)


def _majority(suites: Sequence[Suite]) -> str:
    """A sentence that gives each dataset's majority baseline."""
    scored = (suite for suite in suites if not math.isnan(suite.majority))
    levels = {}
    for name, own in grouped(scored, lambda suite: suite.runs[0].study.family).items():
        low, high = (f"{pick(suite.majority for suite in own):.1f}%" for pick in (min, max))
        levels[name] = low if low == high else f"{low} to {high}"
    said = [f"{level} on {name}" if len(levels) > 1 else level for name, level in levels.items()]
    return f"The majority baseline is {listing(said)}." if said else ""


def _seeds(suites: Sequence[Suite]) -> str:
    """How many seeds the methods have scores for, such as "3 seeds" or "2 to 3 seeds"."""
    counts = {int(seeds) for suite in suites for seeds in suite.summary(ACCURACY).seeds} - {0}
    if len(counts) > 1:
        return f"{min(counts)} to {max(counts)} seeds"
    return count(max(counts, default=1), "seed")


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
