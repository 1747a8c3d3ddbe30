"""What a sweep found, in sentences."""

import re
from collections.abc import Sequence

import numpy as np

from fairlab.report.captions import SCORED_APART, condition
from fairlab.report.comparisons import Suite
from fairlab.report.measures import ACCURACY, Measure, chance
from fairlab.report.paths import without_folders
from fairlab.report.runs import Run
from fairlab.report.series import Series
from fairlab.report.studies import Study, grouped
from fairlab.report.wording import MOST_NAMED, count, listing


def scope(studies: Sequence[Study]) -> str:
    """The report's first sentence, which says what the sweep ran."""
    runs = [run for study in studies for run in study.runs]
    methods = _few([run.method.family for run in runs], "method")
    data = _few([run.study.family for run in runs], "dataset")
    attacks = {run.adversary.family for run in runs}
    threat = ""
    if attacks != {"identity"}:
        threat = f" under {count(len(attacks), 'adversary', 'adversaries')}"
    seeds = count(len({run.seed for run in runs}), "seed")
    return f"This sweep runs {methods} on {data}{threat}, with {seeds}."


def winner(study: Study, suite: Suite) -> list[str]:
    """The fairest method beside the baseline, and whether that is more than noise."""
    measure = study.ranked_by(suite)
    means = {m: suite.summary(m).mean for m in study.measures}
    merit = np.where(suite.competes, measure.sign * means[measure], np.nan)
    ranked = [int(i) for i in np.argsort(-merit, kind="stable") if np.isfinite(merit[i])]
    where = f"On {study.label}{condition(suite)},"
    caveat = f" {SCORED_APART}" if study.is_scored_apart else _no_better(suite)
    if len(ranked) < 2 or study.is_scored_apart:
        order = np.argsort(~suite.competes, kind="stable").tolist()
        scored = [i for i in order if np.isfinite(means[ACCURACY][i])][:MOST_NAMED]
        said = [f"{suite.methods[i]} has {_levels(study, suite, i)}" for i in scored]
        return [f"{where} {'; '.join(said)}.{caveat}"] if said else []

    best, partner = ranked[0], study.partners(suite)[ranked[0]]
    rivals = [i for i in ranked if suite.methods[i].family != suite.methods[best].family]
    # The winner is set against its baseline in the table of differences. If that is no rival, it is
    # set against the best rival with the same swept value, or else against the best of all.
    alike = [i for i in rivals if suite.methods[i].axes == suite.methods[best].axes]
    other = partner if partner in rivals else [*alike, *rivals, ranked[1]][0]
    pair = {m: f"{means[m][best]:.1f}% against {means[m][other]:.1f}%" for m in (measure, ACCURACY)}
    verb = "shares" if merit[best] == merit[ranked[1]] else "has"
    mean = "mean " if suite.summary(measure).seeds[best] > 1 else ""
    extreme = f"{'highest' if measure.sign > 0 else 'lowest'} {mean}{measure.name}"
    sentences = [
        f"{where} {suite.methods[best]} {verb} the {extreme}{_context(measure, suite.runs)}: "
        f"{pair[measure]} for {suite.methods[other]}, "
        f"at an accuracy of {pair[ACCURACY]}.",
        _noise(suite, measure, best, other, rivals),
    ]
    return [" ".join(sentences) + caveat]


def trends(series: Series) -> list[str]:
    """A sentence for each of the first few methods, on where it starts and ends along the axis."""
    values, suites = list(series.points), list(series.points.values())
    means = {measure: series.summary(measure).mean for measure in series.study.measures}
    is_known = series.aligned(suite.is_candidate for suite in suites) == 1
    ends = np.flatnonzero(is_known.any(axis=0))
    if len(ends) < 2:
        return []
    first, last = ends[[0, -1]]
    span = f"as {series.axis_name} goes from {values[first]:g} to {values[last]:g}"
    where = f"On {series.subject}{condition(suites[0])}"
    sentences = []
    for row in np.flatnonzero(is_known[:, first] & is_known[:, last])[:MOST_NAMED]:
        own = [run for run in series.runs if run.method == series.methods[row]]
        scores = {
            m.name + _context(m, own): (f"{mean[row, first]:.1f}%", f"{mean[row, last]:.1f}%")
            for m, mean in means.items()
            if np.isfinite(mean[row, [first, last]]).all()
        }
        if all(start == end for start, end in scores.values()):
            said = "stays at " + listing(f"{end} {name}" for name, (_, end) in scores.items())
        else:
            said = "goes " + listing(
                f"from {a} to {b} in {name}" for name, (a, b) in scores.items()
            )
        sentences.append(f"{where}, {span}, {series.methods[row]} {said}.")
    return sentences


def notices(studies: Sequence[Study]) -> list[str]:
    """Doubts about these studies as a whole."""
    done = [run for study in studies for run in study.done]
    found = [] if done else ["No run of this study has finished."]
    if any(run.get("dataset.generated") for run in done):
        found.append("This data is generated: the figures say nothing about real people.")
    if any(study.is_scored_apart for study in studies):
        found.append(f"{SCORED_APART} Name a trusted test file with dataset.test.")
    if len({repr(run.result.get("versions")) for run in done}) > 1:
        found.append(
            "These runs come from different versions of the code or its libraries. "
            "Repeat the whole sweep before you publish them."
        )
    for reason, stale in grouped((run for run in done if run.error), lambda r: r.error).items():
        found.append(f"{reason} (In {count(len(stale), 'run')}.)")
    unmoved = {(one.family, one.axes[0][0]): None for study in studies for one in study.unmoved}
    found += [f"No value of {key} changes {name}, so it is shown once." for name, key in unmoved]
    return found


def remarks(runs: Sequence[Run]) -> list[str]:
    """The runs' own notices. Those that differ only in their numbers are shown once."""
    said = [
        (without_folders(str(text)), run)
        for run in runs
        for text in run.result.get("notices") or ()
    ]
    lines = []
    for alike in grouped(said, lambda pair: re.sub(r"\d[\d.,]*", "", pair[0])).values():
        text, first = alike[0]
        methods = _few([run.method.family for _, run in alike], "method")
        example = f", such as {first.folder}" if len({text for text, _ in alike}) > 1 else ""
        lines.append(f"{text} (In {count(len(alike), 'run')} of {methods}{example}.)")
    return lines


def _no_better(suite: Suite) -> str:
    """A sentence to append, on the methods that are not ranked because of their accuracy."""
    names = [str(suite.methods[i]) for i in np.flatnonzero(suite.is_candidate & ~suite.competes)]
    level = f"no better than the majority baseline, {suite.majority:.1f}%"
    return (
        f" The accuracy of {_few(names, 'method')} is {level}, and wins nothing." if names else ""
    )


def _levels(study: Study, suite: Suite, index: int) -> str:
    """A method's mean scores, as a list in words."""
    own = [run for run in suite.runs if run.method == suite.methods[index]]
    means = {measure: suite.summary(measure).mean[index] for measure in study.measures}
    text = listing(
        f"{v:.1f}% {m.name}{_context(m, own)}" for m, v in means.items() if np.isfinite(v)
    )
    return text if suite.is_complete[index] else f"{text}, with some runs missing"


def _context(measure: Measure, runs: Sequence[Run]) -> str:
    """For a leakage, the width and the level of chance, without which it means little."""
    if not measure.is_leakage:
        return ""
    probed = [run for run in runs if np.isfinite(measure.of(run))]
    widths = listing(dict.fromkeys(run.get("leakage.width") for run in probed), "or")
    return f" (width {widths}, chance {min(chance(probed), default=np.nan):.3g}%)"


def _noise(suite: Suite, measure: Measure, best: int, other: int, rivals: Sequence[int]) -> str:
    """Whether `best` differs from `other`, and from its `rivals`, by more than the seeds do."""
    against = [best] * len(suite.methods)
    own, accuracy = (suite.differences(m, against) for m in (measure, ACCURACY))
    if own.seeds[other] < 2:
        return "It takes two or more shared seeds to tell that from noise."
    is_real, costs = (np.abs(spread.mean) > spread.margin for spread in (own, accuracy))
    subject = {
        (True, True): f"The differences in {measure.name} and in accuracy are both",
        (True, False): f"Only the difference in {measure.name} is",
        (False, True): "Only the difference in accuracy is",
        (False, False): f"Neither the difference in {measure.name} nor that in accuracy is",
    }[bool(is_real[other]), bool(costs[other])]
    verdict = f"{subject} beyond the noise between seeds"
    if level := [str(suite.methods[i]) for i in rivals if i != other and not is_real[i]]:
        return f"{verdict}, and its lead over {_few(level, 'other')} is within that noise."
    return f"{verdict}."


def _few(names: Sequence[str], noun: str) -> str:
    """The distinct names as a list, or their number if they are too many."""
    distinct = dict.fromkeys(names)
    return listing(distinct) if len(distinct) <= MOST_NAMED else count(len(distinct), noun)
