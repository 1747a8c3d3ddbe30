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
        bound = fairness["max_gap"] if key == constrained else None
        if test[key] is None:
            yield title, figure(None), _why_undefined(result, key)
        else:
            yield title, figure(test[key]), _reading(test["intervals"][key], bound)
        if others := test["without_small_groups"][key]:
            left_out = listed([named(result, name) for name in others["left_out"]])
            note = f"without {left_out}: {_reading(others['interval'], bound)}"
            yield "  among larger groups", figure(others["gap"]), note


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
        yield f"  {rows} accuracy", figure(summary["accuracy"]), f"{accuracy} without the bound"


def decision_rows(result: dict[str, Any]) -> Iterator[Row]:
    """Each group's rate of positive decisions, or the lowest and the highest of many."""
    groups = {name: rates for name, rates in result["test"]["groups"].items() if rates["count"]}
    shown = dict.fromkeys(groups, "")
    if len(groups) > _MOST_GROUPS:
        lowest, *_, highest = sorted(groups, key=lambda name: groups[name]["positive_rate"])
        shown = {lowest: f", the lowest of {len(groups)} groups", highest: ", the highest"}
    for index, (name, rank) in enumerate(shown.items()):
        rate = f"{figure(groups[name]['positive_rate'])} of {groups[name]['count']:,}"
        yield "" if index else "Positive decisions", "", f"{named(result, name)}: {rate}{rank}"


def named(result: dict[str, Any], group: str) -> str:
    """A group with its attribute, since a name such as "0" or "yes" says nothing alone."""
    return f"{result['dataset']['protected']}={group}"


def _why_undefined(result: dict[str, Any], key: str) -> str:
    groups = {name: rates for name, rates in result["test"]["groups"].items() if rates["count"]}
    if len(groups) < 2:
        return "the test rows are all of one group"
    needed = {"positive": "true_positive_rate"}
    if key == "eo_gap":
        needed["negative"] = "false_positive_rate"
    return "; ".join(
        f"no {label} test rows in {listed(lacking)}"
        for label, rate in needed.items()
        if (lacking := [named(result, name) for name in groups if groups[name][rate] is None])
    )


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
