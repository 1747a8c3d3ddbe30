"""Whether a criterion is within its bounds, in a form that can stop a pipeline."""

from enum import IntEnum

from fairlab.evaluation.assessment import Line


class Verdict(IntEnum):
    """The exit status. 1 is for bad input, and 2 for a bad command line."""

    MET = 0
    MISSED = 3
    UNDECIDED = 4


def judge(criterion: Line, max_gap: float | None, min_ratio: float | None) -> tuple[Verdict, str]:
    """A bound is met or missed only if the whole 95% interval lies on that side of it."""
    bounds = [f"a gap of at most {max_gap}"] * (max_gap is not None)
    bounds += [f"a ratio of at least {min_ratio}"] * (min_ratio is not None)
    asked = f"{criterion['criterion']} with {' and '.join(bounds)}"
    most, least = 1 if max_gap is None else max_gap, min_ratio or 0
    widest = {"low": 0, "high": 1, "ratio_low": 0, "ratio_high": 1}
    end = {
        name: far if criterion[name] is None else criterion[name] for name, far in widest.items()
    }
    if end["low"] > most or end["ratio_high"] < least:
        return Verdict.MISSED, f"Missed: {asked}."
    if end["high"] <= most and end["ratio_low"] >= least and not criterion["left_out"]:
        return Verdict.MET, f"Met: {asked}."
    return Verdict.UNDECIDED, f"Undecided: {asked}. The rows are too few to tell."
