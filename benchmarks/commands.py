"""The commands from the shell, start-up included, on real CSV files of three sizes."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.census import SIZES, census
from benchmarks.harness import Process, print_table, python

TABLE = "dataset=table", "dataset.target=y", "dataset.protected=group", "dataset.source=source"
ROLES = "--source", "source", "--target", "y", "--protected", "group"
# One for each kind of work. The others fit the same models, or filter in the same way.
STRATEGIES = "consensus", "flea", "ensemble", "hterm", "dro", "pcgrad", "erase"
Row = list[object]


def saved(rows: int, folder: Path) -> Path:
    census(rows).to_csv(path := folder / f"{rows}.csv", index=False)
    return path


def train(table: Path, strategy: str, *settings: str) -> tuple[Process, Path]:
    """The process and the run's folder. The cache starts empty."""
    run = Path(tempfile.mkdtemp(dir=table.parent), "run")
    where = f"dataset.path='{table}'", f"hydra.run.dir='{run}'"
    command = "-m", "fairlab.train", f"strategy={strategy}", *TABLE, *settings, *where
    return python(*command, env={"FAIRLAB_CACHE": str(run.with_name("cache"))}), run


def beside_scripts(folder: Path) -> Iterator[Row]:
    def row(name: str, ours: Process, *job: object) -> Row:
        theirs = python("-m", "benchmarks.ordinary_tables", *job)
        times = ours.seconds, theirs.seconds, theirs.seconds / ours.seconds
        return [name, f"{rows:,}", *times, ours.megabytes, theirs.megabytes]

    for rows in SIZES:
        table, model, out = saved(rows, folder), folder / "model.joblib", folder / "scores.csv"
        yield row("`audit`", python("-m", "fairlab.audit", table, *ROLES), "audit", table)
        trained, run = train(table, "pooled")
        yield row("`train strategy=pooled`", trained, "train", table, model)
        scored = python("-m", "fairlab.predict", run, table, "--out", out, "--overwrite")
        yield row("`predict`", scored, "predict", table, model, out)
    for library in ("torch", "lightning"):
        alone = python("-c", f"import gc, os; gc.disable(); import {library}; os._exit(0)")
        yield [f"`import {library}` alone", "", alone.seconds, "", "", alone.megabytes, ""]


def strategies(folder: Path) -> Iterator[Row]:
    tables = [saved(rows, folder) for rows in SIZES[1:]]
    attack = "adversary=flip_label", "sources.corrupted=10", "sources.max_corrupted=10"
    for strategy in STRATEGIES:
        small, large = (train(table, strategy, *attack)[0] for table in tables)
        yield [strategy, small.seconds, large.seconds, small.megabytes, large.megabytes]


def ensemble(folder: Path) -> Iterator[Row]:
    for rows in SIZES[1:]:
        source = np.random.default_rng(0).integers(2000, size=rows)
        census(rows).assign(source=source).to_csv(table := folder / "many.csv", index=False)
        process, run = train(table, "ensemble")
        test = json.loads((run / "result.json").read_text())["test"]
        yield [f"{rows:,}", process.seconds, process.megabytes, test["accuracy"], test["dp_gap"]]


STUDIES = {
    "scripts": (
        beside_scripts,
        "Command",
        "Rows",
        "fairlab, s",
        "Script, s",
        "Speed-up",
        "MB",
        "Its MB",
    ),
    "ensemble": (ensemble, "Rows in 2,000 sources", "Seconds", "MB", "Accuracy", "Parity gap"),
    "strategies": (strategies, "Strategy", "50,000 rows, s", "500,000 rows, s", "MB", "MB"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    for study in parser.parse_args().studies:
        measure, *header = STUDIES[study]
        with tempfile.TemporaryDirectory() as scratch:
            print_table(study.capitalize(), header, measure(Path(scratch)))
