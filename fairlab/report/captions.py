"""Phrases that let a table or a figure stand alone in a paper."""

from collections.abc import Iterable

import pandas as pd

from fairlab.report.blocks import INCOMPLETE
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import GAPS, LEAKAGE, Measure
from fairlab.report.wording import count, listing, span

BEATS_MAJORITY = ", among the methods that beat the majority baseline"
SCORED_APART = "Each run is scored on the sources that it kept, so methods can't be compared."


def about_scores(shown: Comparison, *, bold: bool) -> str:
    """The note of a table of scores."""
    seeds, summary = _seeds(shown), shown.summary
    how = f"as mean ± standard deviation over {seeds}" if seeds != "one seed" else "from one seed"
    notes = [f"In percent, {how}."]
    if bold:
        aside = ", the oracle aside" if (shown.runs.defense == "oracle").any() else ""
        aside += BEATS_MAJORITY if (summary.candidate != summary.competes).any() else ""
        notes.append(f"The best {'score' if seeds == 'one seed' else 'mean'} is bold{aside}.")
    if summary.seeds[~summary.complete].any():
        is_worst_case = shown.runs.groupby("point", sort=False).adversary.nunique().max() > 1
        doubt = ", so the true worst case may be worse" if is_worst_case else ""
        notes.append(f"{INCOMPLETE} Some runs have no score{doubt}.")
    return " ".join([*notes, *about_sources(shown.runs), *_caveats(shown.runs)])


def about_figure(shown: Comparison, spread: str) -> str:
    """The note of a figure, in which `spread` names the marks for the standard deviation."""
    seeds, summary = _seeds(shown), shown.summary
    notes = [f"Means over {seeds}; {spread} reach one standard deviation."]
    if seeds == "one seed":
        notes = ["From one seed."]
    if summary.seeds[~summary.complete].any():
        notes.append("A hollow marker lacks some of its runs.")
    datasets = {p: s.family for p, s in zip(shown.runs.point, shown.runs.study, strict=True)}
    levels = summary.majority.groupby(summary.point.map(datasets), sort=False)
    levels = levels.agg(["min", "max"]).dropna()
    if said := [
        span(f"{low:.1f}%", f"{high:.1f}%") + f" on {name}" * (len(levels) > 1)
        for name, low, high in levels.itertuples()
    ]:
        notes.append(f"The majority baseline is {listing(said)}.")
    return " ".join([*notes, *about_sources(shown.runs), *_caveats(shown.runs)])


def about_sources(runs: pd.DataFrame) -> list[str]:
    """A sentence on how many sources the adversary controls, if any attacks."""
    attacked = runs.sources[runs.finished & (runs.attack != "identity")]
    sizes = sorted({(len(sources["names"]), len(sources["corrupted"])) for sources in attacked})
    shares = [f"{some} of {total}" for total, some in sizes]
    return [f"The adversary controls {listing(shares, 'or')} sources."] if shares else []


def define(shown: Comparison, measures: Iterable[Measure] = ()) -> list[str]:
    """A definition for each of the measures, by default all with a figure, that needs one."""
    measures = measures or shown.measured
    gaps = [_define_gap(measure, shown.runs) for measure in measures if measure.rate]
    return [*gaps, _define_leakage(shown.runs)] if LEAKAGE in measures else gaps


def _define_gap(measure: Measure, runs: pd.DataFrame) -> str:
    gap, groups = GAPS[runs.constraint.iloc[0]], runs.groups[runs.finished]
    subject = f"The {gap.name} is" if measure == gap else f"Fairness is 100 minus the {gap.name},"
    between = "the groups"
    if len(kinds := set(map(tuple, groups))) == 1 and len(names := kinds.pop()) > 1:
        between += f" {listing(names)}" if len(names) == 2 else f", of which there are {len(names)}"
    if any("classes" in group for own in groups for group in own.values()):
        between += ", with each class in turn taken as the positive one"
    return f"{subject} the largest difference in the {gap.rate} between {between}."


def _define_leakage(runs: pd.DataFrame) -> str:
    probed = runs[runs.leakage.notna()]
    families = probed.groupby("width", sort=False).family.unique()
    widths = (
        f"{width:.0f}" + f" for {listing(names)}" * (len(families) > 1)
        for width, names in families.items()
    )
    levels = [f"{level:.3g}%" for level in sorted({*probed.chance.dropna()})] or ["unknown"]
    is_paired = (probed.probed_a_pair & (probed.groups.map(len) > 2)).any()
    pair = ", for the two groups that are easiest to tell apart" if is_paired else ""
    return (
        "Leakage is the best fresh probe's balanced accuracy in reading the group from a "
        f"representation of width {'; '.join(widths)}{pair}. Chance is {listing(levels, 'or')}."
    )


def _caveats(runs: pd.DataFrame) -> list[str]:
    caveats = {"generated": "The data is generated.", "scored_apart": SCORED_APART}
    return [text for column, text in caveats.items() if runs[column].any()]


def _seeds(shown: Comparison) -> str:
    """How many seeds the methods have scores for, such as "3 seeds" or "2 to 3 seeds"."""
    counts = set(shown.summary.seeds) - {0} or {1}
    return f"{min(counts)} to " * (len(counts) > 1) + count(max(counts), "seed")
