"""Sweeps beside Hydra's own sweeper, their cost over many cells, the report, and `--help`."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import print_table, python
from fairlab.report.naming import PAPER_ADVERSARIES
from fairlab.store.cells import RESULT, read_cells

TRAIN = ("-m", "fairlab.train")
DEFENSES = "defense=none,konstantinov,ensemble,flea,oracle"
LEARNERS = "learner=plain,regularized,resampled,postprocessed,adversarial"
ATTACK = ("dataset=compas", "adversary=flip_label")


def pairs(folder: Path) -> Iterator[list[object]]:
    """25 pairs in one command and two in another, each with its start-up and its report."""
    cold = {"FAIRLAB_CACHE": str(folder / "cache")}
    into = f"hydra.sweep.dir={folder / 'pairs'}"
    grid = python(*TRAIN, "-m", *ATTACK, "strategy=pooled", DEFENSES, LEARNERS, into, env=cold)
    rest = python(*TRAIN, "-m", *ATTACK, "strategy=dro,hterm", into, env=cold)
    yield ["25 defense x learner pairs", grid.seconds, grid.megabytes]
    yield ["`dro` and `hterm`, in a second command", rest.seconds, rest.megabytes]
    yield ["All 27, with two start-ups", grid.seconds + rest.seconds, ""]


def many_cells(folder: Path, cells: int, *extra: str) -> tuple[np.ndarray, np.ndarray]:
    """(cells,) seconds since the start at which each cell ended, and (cells,) MB then."""
    sweep = [f"seed=range({cells // 4})", "strategy=pooled,flea", "adversary=identity,flip_label"]
    command = [sys.executable, *TRAIN, "-m", "dataset=compas", *sweep, *extra]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start, samples = time.time(), []
    environment = {**os.environ, "FAIRLAB_CACHE": f"{folder}-cache"}
    with subprocess.Popen(
        [*command, f"hydra.sweep.dir={folder}"], env=environment, **quiet
    ) as process:
        while process.poll() is None:
            kilobytes = subprocess.getoutput(f"ps -o rss= -p {process.pid}")
            samples.append((time.time() - start, int(kilobytes or 0) / 1e3))
            time.sleep(0.5)
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    ended = np.sort([path.stat().st_mtime - start for path in folder.glob(f"*/{RESULT}")])
    return ended, np.interp(ended, *np.transpose(samples))


def flatness(folder: Path, cells: int) -> Iterator[list[object]]:
    ended, megabytes = many_cells(folder, cells)
    for part in np.array_split(np.arange(len(ended)), 4):
        each = (ended[part[-1]] - ended[part[0]]) / (len(part) - 1)
        yield [f"{part[0] + 1} to {part[-1] + 1}", float(each), float(megabytes[part[-1]])]
    sizes = (sum(f.stat().st_size for f in cell.folder.iterdir()) for cell in read_cells(folder))
    yield [f"The largest folder holds {max(sizes) / 1e3:.0f} kB", "", ""]


def sweepers(folder: Path, cells: int = 40) -> Iterator[list[object]]:
    """Both compose the cells' configs before the first one runs; `basic` is Hydra's own."""
    for sweeper in ("resuming", "basic"):
        ended, _ = many_cells(folder / sweeper, cells, f"hydra/sweeper={sweeper}")
        yield [sweeper, float(ended[0]), float((ended[-1] - ended[0]) / (cells - 1))]


def commands(folder: Path) -> Iterator[list[object]]:
    """The report reads copies of the 27 real results, relabelled and jittered to fill a grid."""
    random = np.random.default_rng(0)
    real = read_cells(folder / "pairs")
    for number, (seed, adversary, cell) in enumerate(product(range(7), PAPER_ADVERSARIES, real)):
        result = json.loads(json.dumps(cell.result))
        result["settings"]["seed"] = seed
        result["run"]["adversary"] = result["settings"]["run"]["adversary"] = adversary
        result["test"]["accuracy"] += random.normal(0, 0.01)
        (copy := folder / "many" / str(number)).mkdir(parents=True)
        (copy / RESULT).write_text(json.dumps(result))
    runs = {
        f"The report on {number + 1:,} cells": python("-m", "fairlab.report", folder / "many"),
        "`train --help`": python(*TRAIN, "--help"),
        "`train strategy=pcgard`": python(*TRAIN, "strategy=pcgard", fails=True),
        "`train -m strategy=flea,pcgard`": python(*TRAIN, "-m", "strategy=flea,pcgard", fails=True),
        "`report --help`": python("-m", "fairlab.report", "--help"),
    }
    return ([name, run.seconds, run.megabytes] for name, run in runs.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100, help="for the long sweep")
    cells = parser.parse_args().cells
    with TemporaryDirectory() as name:
        folder = Path(name)
        header = ["Work", "Seconds", "Peak MB"]
        print_table("27 pairs on COMPAS, empty cache", header, pairs(folder))
        print_table("Commands, start-up included", header, commands(folder))
        header = ["Sweeper", "Seconds to the first result", "Seconds a cell from then on"]
        print_table("40 cells on COMPAS", header, sweepers(folder))
        header = ["Cells", "Seconds a cell", "MB at their end"]
        print_table(f"{cells} cells on COMPAS", header, flatness(folder / "long", cells))


if __name__ == "__main__":
    main()
