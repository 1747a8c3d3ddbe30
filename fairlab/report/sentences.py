"""What a sweep found, in sentences."""

import re
from collections.abc import Iterator
from functools import partial

import pandas as pd

from fairlab.report.captions import SCORED_APART
from fairlab.report.comparisons import Comparison
from fairlab.report.measures import ACCURACY, LEAKAGE, Measure
from fairlab.report.naming import Label
from fairlab.report.paths import without_folders
from fairlab.report.wording import MOST_NAMED, count, few, listing


def scope(runs: pd.DataFrame) -> str:
    """The report's opening, which says what the sweep ran."""
    methods, data = few(runs.family), few(study.family for study in runs.study)
    attacks = {adversary.family for adversary in runs.adversary}
    threat = f" under {count(len(attacks), 'adversary', 'adversaries')}" * (attacks != {"identity"})
    seeds = count(runs.seed.nunique(), "seed")
    return f"This sweep runs {methods} on {data}{threat}, with {seeds}.{_older(runs)}"


def winner(suite: Comparison) -> list[str]:
    """The fairest method beside the baseline, and whether that is more than noise."""
    found, measure, where = suite.summary, suite.ranked_by, f"On {suite.first.study}{suite.clause}"
    merit = (measure.sign * found[measure.column][found.competes]).dropna()
    ranked = list(merit.sort_values(ascending=False, kind="stable").index)
    caveat = f" {SCORED_APART}" if suite.first.scored_apart else _no_better(found)
    if len(ranked) < 2:
        scored = found[found.seeds > 0].sort_values("competes", ascending=False, kind="stable")
        said = [f"{method} has {_levels(suite, method)}" for method in scored.index[:MOST_NAMED]]
        return [f"{where}, {'; '.join(said)}.{caveat}"] if said else []

    best, baseline = ranked[0], suite.baselines.get(ranked[0], ranked[0])
    rivals = [method for method in ranked if method.family != best.family] or ranked[1:]
    # The winner is set against its baseline in the table of differences. If that is no rival, it is
    # set against the best rival with the same swept value, or else against the best of all.
    alike = [method for method in rivals if method.axes == best.axes]
    other = baseline if baseline in rivals else [*alike, *rivals][0]
    own, accuracy = (
        f"{found.at[best, m.column]:.1f}% against {found.at[other, m.column]:.1f}%"
        for m in (measure, ACCURACY)
    )
    verb = "shares" if merit[best] == merit[ranked[1]] else "has"
    extreme = ("highest" if measure.sign > 0 else "lowest") + " mean" * int(found.seeds[best] > 1)
    return [
        f"{where}, {best} {verb} the {extreme} {_named(measure, suite.runs)}: {own} for "
        f"{other}, at an accuracy of {accuracy}. {_noise(suite, best, other, rivals)}{caveat}"
    ]


def choice(probed: Comparison, budget: float) -> str:
    """The most accurate run within a leakage budget, as judged on validation data alone."""
    runs, start = probed.runs, f"{probed.first.study}: On validation data,"
    is_useful = runs.validation_accuracy > runs.validation_majority
    if (allowed := runs[is_useful & (runs.validation_leakage <= 100 * budget)]).empty:
        return f"{start} no run within a leakage of {budget:.1%} beats the majority."
    run = allowed.iloc[allowed.validation_accuracy.argmax()]
    return (
        f"{start} the most accurate run with leakage at most {budget:.1%} is {run.method} with "
        f"seed {run.seed}, in {run.folder}. On test data its accuracy is {run.accuracy:.1f}% and "
        f"its leakage {run.leakage:.1f}% (width {run.width:.0f}, chance {run.chance:.1f}%)."
    )


def notices(runs: pd.DataFrame) -> Iterator[str]:
    """Doubts about these runs as a whole."""
    done = runs[runs.finished]
    if done.empty:
        yield "No run of this study has finished."
    if done.generated.any():
        yield "This data is generated: the figures say nothing about real people."
    if done.scored_apart.any():
        yield f"{SCORED_APART} Name a trusted test file with dataset.test."
    if done.libraries.nunique() > 1:
        newest = f" The newest has code={done.code[done.index.max()]}." * (done.code.nunique() > 1)
        yield (
            f"These runs come from different versions of the code or its libraries.{newest} "
            "Repeat the whole sweep before you publish them."
        )
    for reason, number in done.error.value_counts(sort=False).items():
        yield f"{reason} (In {count(number, 'run')}.)"
    for family, key in runs[["family", "idle_setting"]].dropna().drop_duplicates().to_numpy():
        yield f"No value of {key} changes {family}, so it is shown once."


def remarks(runs: pd.DataFrame) -> Iterator[str]:
    """The runs' own notices. Those that differ only in their numbers are shown once."""
    rows = zip(runs.notices, runs.family, runs.folder, strict=True)
    texts = [(without_folders(str(text)), *run) for own, *run in rows for text in own]
    said = pd.DataFrame(texts, columns=["text", "family", "folder"])
    for _, alike in said.groupby(said.text.map(partial(re.sub, r"\d[\d.,]*", "")), sort=False):
        example = f", such as {alike.folder.iloc[0]}" if alike.text.nunique() > 1 else ""
        where = f"{count(len(alike), 'run')} of {few(alike.family)}{example}"
        yield f"{alike.text.iloc[0]} (In {where}.)"


def _older(runs: pd.DataFrame) -> str:
    """A sentence to append, on the studies with runs from other code than the newest run's."""
    done = runs[runs.finished].sort_index()
    studies = done.study[~done.code.isin(done.code[-1:])]
    return f" Runs from older code are in {listing(studies.unique())}." if len(studies) else ""


def _no_better(summary: pd.DataFrame) -> str:
    """A sentence to append, on the methods that are not ranked because of their accuracy."""
    if (methods := summary.index[summary.candidate & ~summary.competes]).empty:
        return ""
    level = f"no better than the majority baseline, {summary.majority.iloc[0]:.1f}%"
    return f" The accuracy of {few(methods)} is {level}, and wins nothing."


def _levels(suite: Comparison, method: Label) -> str:
    """A method's mean scores, as a list in words."""
    runs, means = suite.runs[suite.runs.method == method], suite.summary.loc[method].dropna()
    known = (measure for measure in suite.measures if measure.column in means)
    text = listing(f"{means[measure.column]:.1f}% {_named(measure, runs)}" for measure in known)
    return text if means.complete else f"{text}, with some runs missing"


def _named(measure: Measure, runs: pd.DataFrame) -> str:
    """A measure's name. A leakage means little without its width and the level of chance."""
    if measure != LEAKAGE:
        return measure.name
    probed = runs[runs.leakage.notna()]
    widths = listing((f"{width:.0f}" for width in probed.width.unique()), "or")
    return f"leakage (width {widths}, chance {probed.chance.min():.3g}%)"


def _noise(suite: Comparison, best: Label, other: Label, rivals: list[Label]) -> str:
    """Whether `best` differs from `other`, and from all its `rivals`, by more than the seeds do."""
    found, measure = suite.paired(dict.fromkeys(rivals, best)), suite.ranked_by
    if not found.seeds[other] >= 2:
        return "It takes two or more shared seeds to tell that from noise."
    is_real = {m: found[m.column].abs() > found[f"{m.column}_margin"] for m in (measure, ACCURACY)}
    real = [m.name for m in is_real if is_real[m][other]]
    some = f"Only the difference in {real[0]} is" if len(real) == 1 else "Both differences are"
    verdict = f"{some if real else 'Neither difference is'} beyond the noise between seeds"
    if level := [method for method in rivals if method != other and not is_real[measure][method]]:
        return f"{verdict}, and its lead over {few(level)} is within that noise."
    return f"{verdict}."
