"""A whole audit from the shell, start-up included, beside `pandas.read_csv` on the same file."""

import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import print_table, python
from benchmarks.pools import pool, save

ROLES = ("--source", "source", "--target", "y", "--protected", "group")
PARSE = """
import sys, time, pandas
start = time.perf_counter()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - start)
"""


def save_numbers(path: Path, decimals: int) -> None:
    """600,000 rows of 40 numbers in 100 sources, of which every tenth flips its labels."""
    records = pool(600_000, 50, 100)
    numbers = records.inputs[:, :40] + np.random.default_rng(0).normal(0, 1e-3, (600_000, 40))
    columns = {f"x{j}": (100 * values).round(decimals) for j, values in enumerate(numbers.T)}
    roles = {"source": records.source, "y": records.label, "group": records.group}
    csv.write_csv(pa.table(columns | roles), path)


FILES = {
    "5,000 rows, 20 mixed columns": lambda path: save(pool(5000, 20, 10), path),
    "600,000 rows, 40 whole numbers": lambda path: save_numbers(path, 0),
    "600,000 rows, 40 numbers with 4 decimals": lambda path: save_numbers(path, 4),
    "600,000 rows, 40 numbers with 14 decimals": lambda path: save_numbers(path, 14),
    "1,000,000 rows, 50 mixed columns": lambda path: save(pool(1_000_000, 50, 100), path),
}


def measure(folder: Path) -> Iterator[list[object]]:
    for name, write in FILES.items():
        write(path := folder / "pooled.csv")
        command = "-m", "fairlab.audit", path, *ROLES, "--json"
        audits, parses = zip(
            *((python(*command), python("-c", PARSE, path)) for _ in range(5)), strict=True
        )
        ours, script = (statistics.median(p.seconds for p in runs) for runs in (audits, parses))
        call = statistics.median(float(parse.output) for parse in parses)
        dropped = [int(name) % 10 == 0 for name in json.loads(audits[0].output)["dropped"]]
        with_out = python(*command, "--out", folder / "audit").seconds
        costs = ours, ours / call, ours / script, audits[0].megabytes, with_out
        yield [name, *costs, sum(dropped), dropped.count(False)]


if __name__ == "__main__":
    ratios = "Times the call of `read_csv`", "Times a script that only calls it"
    header = "File", "Seconds", *ratios, "MB", "With --out, s", "Corrupted dropped", "Clean dropped"
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Audit of generated data", header, measure(Path(scratch)))
