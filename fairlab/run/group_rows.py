"""The rows of a run's summary that compare the groups."""

from collections.abc import Iterator
from typing import Any

from fairlab.fitting.criteria import GAPS, PARITY
from fairlab.run.phrases import Row, figure, listed

_TITLES = {
    "dp_gap": "Parity gap",
    "equal_opportunity_gap": "Equal opportunity gap",
    "eo_gap": "Equalized odds gap",
}
_NARROW = 0.1  # an interval from 0 to more than this could hide a gap that matters
_MOST_GROUPS = 4  # of more groups, only the two extremes are shown


def gap_rows(result: dict[str, Any]) -> Iterator[Row]:
    """The usual two gaps and the constraint's own, each with what its interval says."""
    test, fairness = result["test"], result["fairness"]
    constrained = GAPS[fairness["constraint"] or PARITY]
    for key, title in _TITLES.items():
        if key == "equal_opportunity_gap" and key != constrained:
            continue
        within = test.get("within_strata") if key == constrained else None
        bound = fairness["max_gap"] if key == constrained and not within else None
        if test[key] is None:
            yield title, figure(None), _why_undefined(result, key)
        else:
            yield title, figure(test[key]), _reading(test["intervals"][key], bound)
        if others := test["without_small_groups"][key]:
            left_out = listed([named(result, name) for name in others["left_out"]])
            note = f"without {left_out}: {_reading(others['interval'], bound)}"
            yield "  among larger groups", figure(others["gap"]), note
        if within:
            note = _reading(within["interval"], fairness["max_gap"])
            yield f"  within each {fairness['strata']}", figure(within["gap"]), note
    if test["dp_ratio"] is not None:
        yield "Parity ratio", figure(test["dp_ratio"]), "the lowest group's rate over the highest's"


def bound_rows(result: dict[str, Any]) -> Iterator[Row]:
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
        gap, accuracy = (figure(summary[f"{name}_without_bound"]) for name in ("gap", "accuracy"))
        yield f"  {rows} gap", figure(summary["gap"]), f"{span}; {gap} without the bound"
        if summary["min_ratio"]:
            note = f"asked for {summary['min_ratio']:g}, and at least {summary['least_ratio']:.3f}"
            note += f"; {figure(summary['ratio_without_bound'])} without the bound"
            yield f"  {rows} ratio", figure(summary["ratio"]), note
        yield f"  {rows} accuracy", figure(summary["accuracy"]), f"{accuracy} without the bound"


def decision_rows(result: dict[str, Any]) -> Iterator[Row]:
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
        rate = f"{figure(groups[name]['positive_rate'])} of {count:,}"
        yield "" if index else title, "", f"{named(result, name)}: {rate}{rank}"


def _by_class(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The rates of the groups with test rows, by class. Of two, the positive one has no name."""
    by_class: dict[str, dict[str, Any]] = {}
    for name, group in result["test"]["groups"].items():
        for label, rates in group.get("classes", {"": group}).items() if group["count"] else ():
            by_class.setdefault(label, {})[name] = rates
    return by_class


def named(result: dict[str, Any], group: str) -> str:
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
            f"no {kind} test rows in {listed(lacking)}"
            for kind, rate in needed.items()
            if (lacking := [named(result, name) for name in groups if groups[name][rate] is None])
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
