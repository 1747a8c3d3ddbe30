"""What a run's folder says about its model, without any row, path or rare text."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from fairlab.data.encoding import FEWEST_PEOPLE
from fairlab.data.records import WITHHELD, Schema
from fairlab.errors import InputError
from fairlab.evaluation.assessment import FIGURES, Assessment
from fairlab.fitting.criteria import GAPS, PARITY
from fairlab.models.saved import load
from fairlab.store.cells import read_cell

Findings = tuple[Assessment, dict[str, list[str]], list[str]]  # with facts by title, and notes
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1""")


def read_run(folder: Path, trust: Collection[str]) -> Findings:
    cell = read_cell(folder)
    if not (result := cell.result or cell.earlier).get("test"):
        raise InputError(f"{folder} holds no finished run with test rows. Train it again.")
    schema, test = load(folder, trust=trust).schema, result["test"]
    found = Assessment(**test["assessment"]) if "assessment" in test else _of_older_run(test)
    tested = {line["group"] for line in found.groups if line["people"] >= FEWEST_PEOPLE}
    shown = {  # the saved model has withheld the names that are rare in training
        name: name if name in tested and name in schema.groups else f"small group {place}"
        for place, name in enumerate(test["groups"], 1)
    }
    for line in found.groups:
        line["group"] = shown[line["group"]]
    for line in found.criteria:
        line["left_out"] = [shown[name] for name in line["left_out"]]
        if lead := line["lead"]:
            lead |= {side: shown[lead[side]] for side in ("higher", "lower")}
    facts = {
        "Training": list(_training(result, schema)),
        "Sources": list(_sources(result, schema, has_rare_groups=set(shown) != {*shown.values()})),
        "Bound": list(_bound(result)),
        "Test": [
            f"The figures below are those of {sum(g['count'] for g in test['groups'].values()):,} "
            f"test rows. The accuracy is {test['accuracy']:.3f}, and always deciding the commonest "
            f"class would give {test['majority_accuracy']:.3f}.",
            "AUC and calibration are those of the probabilities as any rule has shifted them.",
        ],
    }
    count = len(result.get("notices", ()))
    notes = [f"The run gave {count} notice(s), which result.json has."] * bool(count)
    notes += ["This older run did not record ratios, or all intervals."] * (
        "assessment" not in test
    )
    return found, facts, notes


def _training(result: dict[str, Any], schema: Schema) -> Iterator[str]:
    run, dataset, levels = result["run"], result["dataset"], schema.label_levels
    model = (result.get("model") or {}).get("kind", run["model"])
    yield (
        f"The model is {model}, with the learner {run['learner']} and seed {run['seed']}. "
        f"The {'generated ' * dataset['generated']}dataset is {run['dataset']}, whose hash is "
        f"{dataset['digest']}."
    )
    classes = f"has {len(levels)} classes" if levels[2:] else f"is positive at {levels[1]!r}"
    yield f"The label {schema.label_name!r} {classes}. The groups are by {schema.group_name!r}."
    inputs = [column.name for column in schema.columns] or ["pictures"]
    yield f"It reads {', '.join(inputs + ['the group'] * schema.group_is_input)}."
    if run["adversary"] != "identity":
        yield f"Some sources were corrupted on purpose, by {run['adversary']}."


def _sources(result: dict[str, Any], schema: Schema, *, has_rare_groups: bool) -> Iterator[str]:
    """A defense without reasons may drop a tiny source, whose name could be a person's."""
    sources, defense = result["sources"], result["run"]["defense"]
    names, scores, reasons = (sources[key] for key in ("names", "scores", "reasons"))
    yield f"{len(sources['kept'])} of {len(names)} were kept, and the defense was {defense}."
    public = {repr(column.name) for column in schema.columns}
    can_name = reasons or "path" not in result["settings"]["dataset"]
    for place, name in enumerate(names):
        if name in sources["kept"]:
            continue
        why = f"Its {defense} score of {scores[place]:.3g} is among the worst." if scores else ""
        if reasons and (has_rare_groups or schema.negative_is_list):  # which stand without quotes
            why = f"The evidence is under {reasons[place].partition(':')[0]!r} in result.json."
        elif reasons:
            why = _QUOTED.sub(lambda q: q[0] if q[0] in public else WITHHELD, reasons[place])
        is_named = can_name and "/" not in name
        yield f"Dropped source {repr(name) if is_named else f'number {place + 1}'}. {why}".strip()


def _bound(result: dict[str, Any]) -> Iterator[str]:
    fairness, test = result.get("fairness") or result["settings"]["learner"], result["test"]
    if fairness.get("max_gap") is None:
        yield "None was asked for."
        return
    criterion, ratio = fairness.get("constraint") or PARITY, fairness.get("min_ratio")
    asked = f"a gap of at most {fairness['max_gap']:g} in {criterion.replace('_', ' ')}"
    asked += f" and a ratio of at least {ratio:g}" if ratio else ""
    asked += f", within each {fairness['strata']!r}" if fairness.get("strata") else ""
    gap = test["within_strata"]["gap"] if test.get("within_strata") else test[GAPS[criterion]]
    reached = "undefined" if gap is None else f"{gap:.3f}"
    yield f"The bound is {asked}. On the test rows that gap is {reached}."
    if not (summary := result.get("summary")):
        yield "This run did not record what the bound cost."
        return
    yield (
        "On the {rows:,} rows that the rule was set on, the gap is {gap:.3f} (95% interval "
        "{gap_interval[0]:.3f} to {gap_interval[1]:.3f}) and the accuracy is {accuracy:.3f}. "
        "Without the bound they are {gap_without_bound:.3f} and {accuracy_without_bound:.3f}."
    ).format(**summary) + " The bound may not hold on new rows." * summary["doubtful"]


def _of_older_run(test: dict[str, Any]) -> Assessment:
    """Up to fairlab 0.2, a run kept a few rates without their intervals, and three gaps."""
    groups = [
        {"group": name, "rows": own["count"], "people": own["count"]}
        | {key: own[key] for key in ("base_rate", "false_positive_rate", "accuracy")}
        | {"selection_rate": own["positive_rate"]}
        | {"false_negative_rate": None if (hit := own["true_positive_rate"]) is None else 1 - hit}
        for name, own in test["groups"].items()
        if own["count"]
    ]
    criteria: list[dict[str, Any]] = [
        dict.fromkeys([*FIGURES, "lead"])
        | {"criterion": name, "gap": test[key], "left_out": []}
        | dict(zip(("low", "high"), test.get("intervals", {}).get(key) or (), strict=False))
        for name, key in GAPS.items()
    ]
    return Assessment(groups, criteria)
