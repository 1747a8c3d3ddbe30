"""The audit's tables as text, for the terminal and the page alike."""

from collections.abc import Sequence

from fairlab.audit.effects import Change
from fairlab.audit.examination import Audit, Source

_MISLABELLED = ("labels and inputs", "labels out of step")  # kinds of finding


def percent(value: float | None, digits: int = 0) -> str:
    return "none" if value is None or value != value else f"{value:.{digits}%}"


def ranking(audit: Audit, sources: Sequence[Source]) -> list[list[str]]:
    """A header, and then a row for each source. All but the outer columns hold numbers."""
    return [["Source", "Verdict", "Score", "Rows", *["Positive"] * audit.is_binary, "Reason"]] + [
        [
            source.name,
            source.verdict,
            f"{source.score:.2f}",
            f"{source.rows:,}",
            *[percent(source.base_rate)] * audit.is_binary,
            " ".join([source.reason, *source.remarks]),
        ]
        for source in sources
    ]


def groups(audit: Audit) -> list[list[str]]:
    """A header, and then a row for each group before and after filtering."""
    figures = ["Rows", "Share", *["Positive"] * audit.is_binary]
    header = [f"{figure} {when}" for figure in figures for when in ("before", "after")]
    rows = [[audit.schema.group_name, *header]]
    for name in audit.schema.groups:
        both = audit.before[name], audit.after[name]
        rows.append([name, *(f"{r.rows:,}" for r in both), *(percent(r.share, 1) for r in both)])
        rows[-1] += [percent(r.base_rate, 1) for r in both] * audit.is_binary
    return rows


def clearance(audit: Audit) -> str:
    """How many sources passed the checks. One that is too small to judge has not passed them."""
    count = len(audit.cleared)
    if all(source.too_small for source in audit.sources):
        return "No source is large enough to judge."
    if count == 1:
        return "One source is large enough to judge and has no findings."
    return f"{count:,} sources are large enough to judge and have no findings."


def hidden_harm(sources: Sequence[Source]) -> str:
    """Why wrong labels matter, if some of these sources have them at no cost in accuracy."""
    unmoved = (source for source in sources if source.effect and source.effect.accuracy.is_noise)
    if not any(finding.kind in _MISLABELLED for source in unmoved for finding in source.findings):
        return ""
    return (
        "Wrong labels do harm even where accuracy holds. If the errors are spread evenly, they "
        "hardly move a model's decisions, but they make its probabilities too unsure."
    )


def effect(source: Source) -> str:
    """What keeping a source does, in a sentence or two."""

    def moves(what: str, change: Change) -> str:
        low, high = change.interval
        doubt = (
            "no more than noise"
            if change.is_noise
            else f"95% interval {100 * low:+.1f} to {100 * high:+.1f} points"
        )
        return f"{what} from {change.without:.1%} to {change.kept:.1%} ({doubt})"

    if source.effect is None:
        return "Too few rows are free of findings to tell what keeping it does."
    gap = f", and {moves('the parity gap', source.effect.gap)}" if source.effect.gap else ""
    return f"Keeping it takes {moves('accuracy', source.effect.accuracy)}{gap}."
