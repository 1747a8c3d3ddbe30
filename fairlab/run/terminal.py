"""What a single run prints."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from fairlab.fitting.criteria import GAPS, PARITY
from fairlab.output.console import new_console, plain
from fairlab.store.settings import method_name

Row = tuple[str, str, str]  # a title, a figure and a note

_TITLES = {
    "dp_gap": "Parity gap",
    "equal_opportunity_gap": "Equal opportunity gap",
    "eo_gap": "Equalized odds gap",
}
_NARROW = 0.1  # an interval from 0 to more than this could hide a gap that matters
_MOST_GROUPS = 4  # of more groups, only the two extremes are shown
_MOST_NAMED = 5  # names in a list


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        new_console().print(plain(note), soft_wrap=True)


def print_result(result: dict[str, Any], folder: Path) -> None:
    run = result["run"]
    generated = " (generated data)" if result["dataset"]["generated"] else ""
    attack = "" if run["adversary"] == "identity" else f" under {run['adversary']}"
    table = Table(show_header=False, box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(no_wrap=True)
    table.add_column(style="bold", justify="right", no_wrap=True)
    table.add_column(style="dim")
    for row in [*_scores(result), *_model(result), *_sources(result)]:
        table.add_row(*map(plain, row))

    console = new_console()
    method = method_name(run).removeprefix("none-")  # a learner without a defense
    title = f"{method} on {run['dataset']}{generated}{attack}, seed {run['seed']}"
    console.print(f"\n{title}", style="bold")
    console.print(table)
    print_notes(result["notices"])
    console.print(f"Saved in {folder}", soft_wrap=True)


def _scores(result: dict[str, Any]) -> Iterator[Row]:
    if test := result["test"]:
        majority = f"majority baseline {_figure(test['majority_accuracy'])}"
        yield "Test accuracy", _figure(test["accuracy"]), majority
        note = "in the group and true label that it serves worst"
        yield "Worst-group accuracy", _figure(test["worst_group_accuracy"]), note
        yield from _gaps(result)
        yield from _bound(result)
        yield from _decisions(result)
    if dropped := result["test_dropped"]:
        note = "their test rows count in no other figure"
        yield "Accuracy, dropped sources", _figure(dropped["accuracy"]), note


def _model(result: dict[str, Any]) -> Iterator[Row]:
    """What a network's features leak and retain, or the kind of model that the run chose."""
    if model := result.get("model"):
        share = model["linear_share"]
        mix = f"a blend of {1 - share:.0%} trees and {share:.0%} linear" if 0 < share < 1 else ""
        yield "Model", model["kind"], mix
    if leakage := result["leakage"]:
        low, high = map(_figure, leakage["interval"])
        note = f"95% interval {low} to {high}, chance {_figure(leakage['chance'])}"
        note += f", {leakage['width']} features"
        if len(result["test"]["groups"]) > 2:
            note += ", between {} and {}".format(*(_named(result, g) for g in leakage["pair"]))
        yield "Leakage, strongest probe", _figure(leakage["worst"]), note
        if leakage["adversary"] is not None:
            yield "  own group head", _figure(leakage["adversary"]), ""
        note = "what the true label reveals of the group"
        yield "  label alone", _figure(leakage["label_only"]), note
    if (retained := result["retained"]) and retained["neighbours"] is not None:
        note = f"within a group; the erased features have rank {retained['rank']}"
        yield "Neighbours kept", _figure(retained["neighbours"]), note
    if retained and retained["attributes"] is not None:
        before = retained["attributes_before"]
        note = "how well the features still predict the data's other labels"
        note += "" if before is None else f"; {_figure(before)} before the erasure"
        yield "Other attributes, AUC", _figure(retained["attributes"]), note


def _sources(result: dict[str, Any]) -> Iterator[Row]:
    """What became of the sources, if a defense or an adversary had a say."""
    run, sources = result["run"], result["sources"]
    is_attacked = run["adversary"] != "identity"
    names, kept, corrupted = sources["names"], set(sources["kept"]), set(sources["corrupted"])
    fates = {"dropped": [name for name in names if name not in kept], "flagged": sources["flagged"]}
    notes = [
        f"{fate} {'source' if len(some) == 1 else 'sources'} {_listed(some)}"
        for fate, some in fates.items()
        if some
    ]
    if notes or is_attacked or run["defense"] != "none":
        yield "Sources kept", f"{len(kept)} of {len(names)}", "; ".join(notes)
    if is_attacked:
        yield "Corrupted sources kept", f"{len(kept & corrupted)} of {len(corrupted)}", ""


def _gaps(result: dict[str, Any]) -> Iterator[Row]:
    """The usual two gaps and the constraint's own, each with what its interval says."""
    test, fairness = result["test"], result["fairness"]
    constrained = GAPS[fairness["constraint"] or PARITY]
    for key, title in _TITLES.items():
        if key == "equal_opportunity_gap" and key != constrained:
            continue
        within = test.get("within_strata") if key == constrained else None
        bound = fairness["max_gap"] if key == constrained and not within else None
        if test[key] is None:
            yield title, _figure(None), _why_undefined(result, key)
        else:
            yield title, _figure(test[key]), _reading(test["intervals"][key], bound)
        if others := test["without_small_groups"][key]:
            left_out = _listed([_named(result, name) for name in others["left_out"]])
            note = f"without {left_out}: {_reading(others['interval'], bound)}"
            yield "  among larger groups", _figure(others["gap"]), note
        if within:
            note = _reading(within["interval"], fairness["max_gap"])
            yield f"  within each {fairness['strata']}", _figure(within["gap"]), note
    if test["dp_ratio"] is not None:
        yield (
            "Parity ratio",
            _figure(test["dp_ratio"]),
            "the lowest group's rate over the highest's",
        )


def _bound(result: dict[str, Any]) -> Iterator[Row]:
    """The bound that the learner applied, and what its rule did on the rows that it was set on."""
    fairness, summary = result["fairness"], result["summary"]
    if fairness["max_gap"] is None:
        yield "Bound applied", "none", "nothing limits the gap"
        return
    title = _TITLES[GAPS[fairness["constraint"] or PARITY]].lower()
    is_default = result["settings"]["learner"].get("max_gap") is None
    note = f"on the {title}, {'the default fairness.max_gap' if is_default else 'as asked'}"
    note += "; learner=plain trains without a bound" if summary else "; in each member alone"
    yield "Bound applied", f"{fairness['max_gap']:g}", note
    if summary:
        rows = "training" if result["settings"]["learner"].get("of_sample") else "held-out"
        span = "95% interval {:.3f} to {:.3f}".format(*summary["gap_interval"])
        gap, accuracy = (_figure(summary[f"{name}_without_bound"]) for name in ("gap", "accuracy"))
        yield f"  {rows} gap", _figure(summary["gap"]), f"{span}; {gap} without the bound"
        if summary["min_ratio"]:
            note = f"asked for {summary['min_ratio']:g}, and at least {summary['least_ratio']:.3f}"
            note += f"; {_figure(summary['ratio_without_bound'])} without the bound"
            yield f"  {rows} ratio", _figure(summary["ratio"]), note
        yield f"  {rows} accuracy", _figure(summary["accuracy"]), f"{accuracy} without the bound"


def _decisions(result: dict[str, Any]) -> Iterator[Row]:
    """Each group's rate of positive decisions, or the lowest and the highest of many.

    Of more than two classes, it shows the one whose rates differ most.
    """
    by_class = _by_class(result)
    spreads = {
        label: [rates["positive_rate"] for rates in groups.values()]
        for label, groups in by_class.items()
    }
    label = max(spreads, key=lambda label: max(spreads[label]) - min(spreads[label]))
    groups, title = by_class[label], f"Decisions for {label}" if label else "Positive decisions"
    shown = dict.fromkeys(groups, "")
    if len(groups) > _MOST_GROUPS:
        lowest, *_, highest = sorted(groups, key=lambda name: groups[name]["positive_rate"])
        shown = {lowest: f", the lowest of {len(groups)} groups", highest: ", the highest"}
    for index, (name, rank) in enumerate(shown.items()):
        count = result["test"]["groups"][name]["count"]
        rate = f"{_figure(groups[name]['positive_rate'])} of {count:,}"
        yield "" if index else title, "", f"{_named(result, name)}: {rate}{rank}"


def _by_class(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The rates of the groups with test rows, by class. Of two, the positive one has no name."""
    by_class: dict[str, dict[str, Any]] = {}
    for name, group in result["test"]["groups"].items():
        for label, rates in group.get("classes", {"": group}).items() if group["count"] else ():
            by_class.setdefault(label, {})[name] = rates
    return by_class


def _named(result: dict[str, Any], group: str) -> str:
    """A group with its attribute, since a name such as "0" or "yes" says nothing alone."""
    return f"{result['dataset']['protected']}={group}"


def _why_undefined(result: dict[str, Any], key: str) -> str:
    if result["test"]["dp_gap"] is None:
        return "the test rows are all of one group"
    causes = []
    for label, groups in _by_class(result).items():
        needed = {label or "positive": "true_positive_rate"}
        if key == "eo_gap":
            needed[f"other than {label}" if label else "negative"] = "false_positive_rate"
        causes += [
            f"no {kind} test rows in {_listed(lacking)}"
            for kind, rate in needed.items()
            if (lacking := [_named(result, name) for name in groups if groups[name][rate] is None])
        ]
    return "; ".join(causes[:2])


def _reading(interval: list[float], bound: float | None) -> str:
    """An interval, and what follows from it."""
    low, high = interval
    span = f"95% interval {low:.3f} to {high:.3f}"
    if bound is not None and low > bound:
        return f"{span}; misses the {bound:g} bound"
    if bound is not None and high <= bound:
        return f"{span}; within the {bound:g} bound"
    if low > 0:
        return span
    return f"{span}; {'no more than noise' if high <= _NARROW else 'too few test rows to tell'}"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _listed(names: Sequence[str]) -> str:
    """One or more names, as in "a, b and c". A long list is cut short."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
