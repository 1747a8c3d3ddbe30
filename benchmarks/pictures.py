"""Training on more pictures than stay in memory, beside training on some that do.

Private memory is the anonymous memory that Linux reports, so this runs only there.
"""

import argparse
import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from lightning import Callback, Trainer

from benchmarks.harness import print_table, python
from benchmarks.pcgrad import write_pictures

WARM_UP, STEPS = 5, 60
FEW = 9000  # pictures, which are just few enough to stay in memory


class Meter(Callback):
    """Watches the memory from the start of a run, times its first steps, and then ends it."""

    def __init__(self) -> None:
        self.made, self.peak = time.perf_counter(), 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while found := re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text()):
            self.peak = max(self.peak, int(found[1]))
            time.sleep(0.02)

    def on_train_start(self, *_: object) -> None:
        self.loading = time.perf_counter() - self.made

    def on_train_batch_end(self, trainer: Trainer, *_: object) -> None:
        if trainer.global_step == WARM_UP:
            self.start = time.perf_counter()
        elif trainer.global_step == WARM_UP + STEPS:
            pace = 64 * STEPS / (time.perf_counter() - self.start)
            print(json.dumps([self.loading, pace, self.peak / 1e3]), flush=True)
            os._exit(0)


def measure(folder: Path, labels: Path, scratch: Path) -> Iterator[list[object]]:
    """`labels` has the columns file, smiling and female."""
    header, *lines = labels.read_text().splitlines()
    (few := scratch / "few.csv").write_text("\n".join([header, *lines[:FEW]]))
    cases = ("In memory", few), ("On disk, first run", labels), ("On disk, cached", labels)
    for number, (name, table) in enumerate(cases):
        output = python(
            *("-m", "fairlab.train", "strategy=pcgrad", "dataset=images", "dataset.size=96"),
            *(f"dataset.folder='{folder}'", f"dataset.labels='{table}'"),
            *("dataset.target=smiling", "dataset.protected=female"),
            *(f"hydra.run.dir='{scratch / f'run{number}'}'", "trainer.enable_progress_bar=false"),
            "+trainer.callbacks=[{_target_:benchmarks.pictures.Meter}]",
            env={"FAIRLAB_CACHE": str(scratch / "cache")},
        ).output
        count = len(lines) if table is labels else FEW
        yield [name, f"{count:,}", *json.loads(output.splitlines()[-1])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, help="a table of your own, beside its pictures")
    labels = parser.parse_args().labels
    with tempfile.TemporaryDirectory() as name:
        if labels is None:
            labels = Path(name, "pictures", "labels.csv")
            labels.parent.mkdir()
            write_pictures(labels.parent, count=150_000, side=128)
        print_table(
            "`strategy=pcgrad` on pictures of 96 px",
            ["Pixels", "Pictures", "Seconds to load", "Images/s", "Peak private MB"],
            measure(labels.parent, labels, Path(name)),
        )
