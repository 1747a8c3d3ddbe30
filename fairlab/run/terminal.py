"""What a single run prints."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from fairlab.fitting.criterion_names import GAPS, PARITY
from fairlab.output.console import new_console, plain
from fairlab.store.settings import method_name

Row = tuple[str, str, str]  # a title, a figure and a note

_GAP_TITLES = {
    "dp_gap": "Parity gap",
    "equal_opportunity_gap": "Equal opportunity gap",
    "eo_gap": "Equalized odds gap",
}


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
    for row in [*_scores(result), *_representation(result), *_choices(result)]:
        table.add_row(*map(plain, row))

    console = new_console()
    title = f"{method_name(run)} on {run['dataset']}{generated}{attack}, seed {run['seed']}"
    console.print(f"\n{title}", style="bold")
    console.print(table)
    print_notes(result["notices"])
    console.print(f"Saved in {folder}", soft_wrap=True)


def _scores(result: dict[str, Any]) -> Iterator[Row]:
    if test := result["test"]:
        groups = test["groups"].items()
        rates = (f"{name} {_figure(g['positive_rate'])} of {g['count']:,}" for name, g in groups)
        majority = f"majority baseline {_figure(test['majority_accuracy'])}"
        yield "Test accuracy", _figure(test["accuracy"]), majority
        yield from _gaps(test, result["fairness"])
        yield "Positive decisions", "", ", ".join(rates)
    if dropped := result["test_dropped"]:
        note = "no test rows are trusted, so the figures above are for kept sources only"
        yield "Accuracy, dropped sources", _figure(dropped["accuracy"]), note


def _representation(result: dict[str, Any]) -> Iterator[Row]:
    """What a network's features leak and retain."""
    if leakage := result["leakage"]:
        low, high = map(_figure, leakage["interval"])
        note = f"95% interval {low} to {high}, chance {_figure(leakage['chance'])}"
        note += f", {leakage['width']} features"
        if len(result["test"]["groups"]) > 2:
            note += ", between {} and {}".format(*leakage["pair"])
        yield "Leakage, worst probe", _figure(leakage["worst"]), note
        if leakage["adversary"] is not None:
            yield "  own adversary", _figure(leakage["adversary"]), ""
        yield "  label alone", _figure(leakage["label_only"]), ""
    if (retained := result["retained"]) and retained["neighbours"] is not None:
        note = f"within a group; the erased features have rank {retained['rank']}"
        yield "Neighbours kept", _figure(retained["neighbours"]), note
    if retained and retained["attributes"] is not None:
        before = retained["attributes_before"]
        note = "" if before is None else f"{_figure(before)} before the erasure"
        yield "Other attributes, AUC", _figure(retained["attributes"]), note


def _choices(result: dict[str, Any]) -> Iterator[Row]:
    """The kind of model and the sources that the run chose."""
    if model := result.get("model"):
        is_chosen = result["settings"]["model"].get("or_linear")
        other = "a linear model" if model["kind"] == "trees" else "trees"
        why = f"it validated better than {other}" if is_chosen else ""
        if model["kind"] == "vote":
            why = "the median of a linear model for each source"
        yield "Model", model["kind"], why

    names, kept, corrupted = (result["sources"][key] for key in ("names", "kept", "corrupted"))
    notes = []
    if out := [name for name in names if name not in kept]:
        notes.append(f"dropped {', '.join(out)}")
    if flagged := result["sources"].get("flagged"):
        notes.append(f"flagged {', '.join(flagged)}")
    if result["run"]["adversary"] != "identity":
        notes.append(f"kept {len(set(kept) & set(corrupted))} of {len(corrupted)} corrupted")
    yield "Sources kept", f"{len(kept)} of {len(names)}", "; ".join(notes)


def _gaps(test: dict[str, Any], fairness: dict[str, Any]) -> Iterator[Row]:
    """The usual two gaps and the one that was bounded, each with what its interval says."""
    asked = GAPS[fairness["constraint"] or PARITY]
    for key, title in _GAP_TITLES.items():
        if key == "equal_opportunity_gap" and key != asked:
            continue
        note = ""
        if interval := test["intervals"][key]:
            low, high = interval
            note = f"95% interval {low:.3f} to {high:.3f}"
            note += _verdict(low, high, fairness["max_gap"] if key == asked else None)
        yield title, _figure(test[key]), note


def _verdict(low: float, high: float, max_gap: float | None) -> str:
    if max_gap is not None and low > max_gap:
        return f"; misses the {max_gap:g} asked for"
    if max_gap is not None and high <= max_gap:
        return f"; within the {max_gap:g} asked for"
    return "; no more than noise" if low == 0 else ""


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
