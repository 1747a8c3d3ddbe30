"""Phrases that let a table or a figure stand alone in a paper."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairlab.report.blocks import INCOMPLETE
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import GAPS, LEAKAGE, Measure
from fairlab.report.wording import listing, seed_range

BEATS_MAJORITY = ", among the methods that beat the majority baseline"
SCORED_APART = "Each run is scored on the sources that it kept, so methods can't be compared."


def captioned(
    shown: Comparison, name: str, title: str, *notes: str, defines: Sequence[Measure] | None = None
) -> dict[str, Any]:
    """The fields of a `Block` about these runs, which by default `defines` all their measures."""
    runs, defines = shown.runs, shown.measures if defines is None else defines
    definitions = [_define_gap(measure, runs) for measure in defines if measure.rate]
    attacked = runs.sources[runs.finished & (runs.attack != "identity")]
    sizes = sorted({(len(sources["names"]), len(sources["corrupted"])) for sources in attacked})
    if shares := [f"{some} of {total}" for total, some in sizes]:
        notes += (f"The adversary controls {listing(shares, 'or')} sources.",)
    caveats = {"generated": "The data is generated.", "scored_apart": SCORED_APART}
    return {
        "name": name,
        "title": title + shown.clause,
        "subject": str(shown.first.study) if runs.study.nunique() == 1 else "",
        "note": " ".join([*notes, *(text for key, text in caveats.items() if runs[key].any())]),
        "definitions": [*definitions, _define_leakage(runs)] if LEAKAGE in defines else definitions,
    }


def about_scores(shown: Comparison) -> str:
    """How to read a table of scores."""
    seeds, summary = seed_range(shown.summary.seeds), shown.summary
    how = f"as mean ± standard deviation over {seeds}" if seeds != "one seed" else "from one seed"
    notes = [f"In percent, {how}."]
    if summary.point[summary.competes].duplicated().any():
        aside = ", the oracle aside" if (shown.runs.defense == "oracle").any() else ""
        aside += BEATS_MAJORITY if (summary.candidate != summary.competes).any() else ""
        notes.append(f"The best {'score' if seeds == 'one seed' else 'mean'} is bold{aside}.")
    if summary.seeds[~summary.complete].any():
        doubt = ", so the true worst case may be worse" if "worst case" in shown.clause else ""
        notes.append(f"{INCOMPLETE} Some runs have no score{doubt}.")
    return " ".join(notes)


def about_figure(shown: Comparison, spread: str) -> str:
    """How to read a figure, in which `spread` names the marks for the standard deviation."""
    seeds, summary = seed_range(shown.summary.seeds), shown.summary
    note = f"Means over {seeds}; {spread} reach one standard deviation."
    lacking = " A hollow marker lacks some of its runs." * bool(
        summary.seeds[~summary.complete].any()
    )
    return ("From one seed." if seeds == "one seed" else note) + lacking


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
