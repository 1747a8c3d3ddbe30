"""What a single run prints."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from fairlab.output.console import new_console, plain
from fairlab.run.group_rows import bound_rows, decision_rows, gap_rows, named
from fairlab.run.phrases import Row, figure, listed
from fairlab.store.settings import method_name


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
    for row in [*_scores(result), *_representation(result), *_model(result), *_sources(result)]:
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
        majority = f"majority baseline {figure(test['majority_accuracy'])}"
        yield "Test accuracy", figure(test["accuracy"]), majority
        note = "in the group and true label that it serves worst"
        yield "Worst-group accuracy", figure(test["worst_group_accuracy"]), note
        yield from gap_rows(result)
        yield from bound_rows(result)
        yield from decision_rows(result)
    if dropped := result["test_dropped"]:
        note = "their test rows count in no other figure"
        yield "Accuracy, dropped sources", figure(dropped["accuracy"]), note


def _representation(result: dict[str, Any]) -> Iterator[Row]:
    """What a network's features leak and retain."""
    if leakage := result["leakage"]:
        low, high = map(figure, leakage["interval"])
        note = f"95% interval {low} to {high}, chance {figure(leakage['chance'])}"
        note += f", {leakage['width']} features"
        if len(result["test"]["groups"]) > 2:
            note += ", between {} and {}".format(*(named(result, g) for g in leakage["pair"]))
        yield "Leakage, strongest probe", figure(leakage["worst"]), note
        if leakage["adversary"] is not None:
            yield "  own group head", figure(leakage["adversary"]), ""
        note = "what the true label reveals of the group"
        yield "  label alone", figure(leakage["label_only"]), note
    if (retained := result["retained"]) and retained["neighbours"] is not None:
        note = f"within a group; the erased features have rank {retained['rank']}"
        yield "Neighbours kept", figure(retained["neighbours"]), note
    if retained and retained["attributes"] is not None:
        before = retained["attributes_before"]
        note = "how well the features still predict the data's other labels"
        note += "" if before is None else f"; {figure(before)} before the erasure"
        yield "Other attributes, AUC", figure(retained["attributes"]), note


def _model(result: dict[str, Any]) -> Iterator[Row]:
    """The kind of model that the run chose."""
    if model := result.get("model"):
        share = model["linear_share"]
        mix = f"a blend of {1 - share:.0%} trees and {share:.0%} linear" if 0 < share < 1 else ""
        yield "Model", model["kind"], mix


def _sources(result: dict[str, Any]) -> Iterator[Row]:
    """What became of the sources, if a defense or an adversary had a say."""
    run, sources = result["run"], result["sources"]
    is_attacked = run["adversary"] != "identity"
    names, kept, corrupted = sources["names"], set(sources["kept"]), set(sources["corrupted"])
    fates = {"dropped": [name for name in names if name not in kept], "flagged": sources["flagged"]}
    notes = [
        f"{fate} {'source' if len(some) == 1 else 'sources'} {listed(some)}"
        for fate, some in fates.items()
        if some
    ]
    if notes or is_attacked or run["defense"] != "none":
        yield "Sources kept", f"{len(kept)} of {len(names)}", "; ".join(notes)
    if is_attacked:
        yield "Corrupted sources kept", f"{len(kept & corrupted)} of {len(corrupted)}", ""
