"""`train` with every strategy and `predict`, from the shell, on CSV files of two sizes."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Process, print_table, python
from benchmarks.pools import pool, save
from fairlab.train import CONF

SIZES = 30_000, 300_000
TABLE = "dataset=table", "dataset.target=y", "dataset.protected=group", "dataset.source=source"
ATTACK = "adversary=flip_label", "sources.max_corrupted=3"

ORDINARY_TRAIN = """
import sys, joblib, pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
train, test = train_test_split(pd.read_csv(sys.argv[1]), train_size=0.72, random_state=0)
encoder = make_column_transformer(
    (StandardScaler(), make_column_selector("^x", dtype_include="number")),
    (OneHotEncoder(drop="first"), make_column_selector("^x", dtype_exclude="number")),
)
model = ExponentiatedGradient(LogisticRegression(), DemographicParity(difference_bound=0.01))
model.fit(encoder.fit_transform(train), train.y, sensitive_features=train.group)
print((model.predict(encoder.transform(test)) == test.y).mean())
joblib.dump((encoder, model.predictors_[0]), sys.argv[2])
"""
ORDINARY_PREDICT = """
import sys, joblib, pandas as pd
(encoder, model), rows = joblib.load(sys.argv[2]), pd.read_csv(sys.argv[1])
p = model.predict_proba(encoder.transform(rows))[:, 1]
rows.assign(probability=p, prediction=p > 0.5).to_csv(sys.argv[3], index=False)
"""


def train(strategy: str, table: Path) -> tuple[Process, float]:
    """The process, and the seconds that it spent after its imports. The cache starts empty."""
    run, cache = table.with_suffix(f".{strategy}"), table.with_suffix(".cache")
    shutil.rmtree(cache, ignore_errors=True)
    where = f"dataset.path='{table}'", f"hydra.run.dir='{run}'"
    command = "-m", "fairlab.train", f"strategy={strategy}", *TABLE, *ATTACK, *where
    process = python(*command, env={"FAIRLAB_CACHE": str(cache)})
    return process, sum(json.loads((run / "result.json").read_text())["seconds"].values())


def growth(tables: list[Path], pooled: list[Process]) -> Iterator[list[object]]:
    for strategy in sorted(path.stem for path in (CONF / "strategy").iterdir()):
        (small, work), (large, more_work) = (train(strategy, table) for table in tables)
        if strategy == "pooled":
            pooled += small, large
        times = small.seconds, large.seconds, more_work / work
        yield [strategy, *times, small.megabytes, large.megabytes]


def beside_scripts(tables: list[Path], pooled: list[Process]) -> Iterator[list[object]]:
    def row(name: str, ours: Process, theirs: Process) -> list[object]:
        times = ours.seconds, theirs.seconds, theirs.seconds / ours.seconds
        return [name, *times, ours.megabytes, theirs.megabytes]

    for library in ("torch", "lightning"):
        alone = python("-c", f"import gc, os; gc.disable(); import {library}; os._exit(0)")
        yield [f"`import {library}` alone", alone.seconds, "", "", alone.megabytes, ""]
    one_thread = {"OMP_NUM_THREADS": "1"}  # the faster setting for them
    for size, table, trained in zip(SIZES, tables, pooled, strict=True):
        model, out = table.with_suffix(".joblib"), table.with_suffix(".scores.csv")
        theirs = python("-c", ORDINARY_TRAIN, table, model, env=one_thread)
        yield row(f"`train strategy=pooled`, {size:,} rows", trained, theirs)
        ours = python("-m", "fairlab.predict", table.with_suffix(".pooled"), table, "--out", out)
        theirs = python("-c", ORDINARY_PREDICT, table, model, out, env=one_thread)
        yield row(f"`predict`, {size:,} rows", ours, theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files, runs = [Path(scratch) / f"{size}.csv" for size in SIZES], []
        for rows, file in zip(SIZES, files, strict=True):
            save(pool(rows, columns=20, sources=10), file)
        print_table(
            f"`train` on {SIZES[0]:,} and {SIZES[1]:,} rows",
            ["Strategy", "Small (s)", "Large (s)", "Growth after imports", "Small MB", "Large MB"],
            growth(files, runs),
        )
        print_table(
            "Beside scripts of pandas, scikit-learn and fairlearn",
            ["Command", "fairlab (s)", "Script (s)", "Speed-up", "fairlab MB", "Script MB"],
            beside_scripts(files, runs),
        )
