"""What an RBF machine reads from runs' whitened features, beside the leakage that they report.

python -m benchmarks.whitened_svm RUN...   # runs with save_features=true
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.harness import print_table

MOST_ROWS = 10_000


def measure(folder: Path) -> list[object]:
    """The machine trains on the training rows of the two groups that the probes tell apart best."""
    saved = np.load(folder / "features.npz")
    leakage = json.loads((folder / "result.json").read_text("utf-8"))["leakage"]

    def rows(split: str) -> tuple[np.ndarray, np.ndarray]:
        names = saved["groups"][saved[f"{split}_group"]]
        inside = np.random.default_rng(0).permutation(
            np.flatnonzero(np.isin(names, leakage["pair"]))
        )
        return saved[split][inside[:MOST_ROWS]], names[inside[:MOST_ROWS]]

    machine = make_pipeline(PCA(whiten=True), SVC(class_weight="balanced")).fit(*rows("train"))
    features, group = rows("test")
    return [
        folder.name,
        leakage["worst"],
        balanced_accuracy_score(group, machine.predict(features)),
    ]


if __name__ == "__main__":
    print_table(
        "Leakage", ["Run", "Reported", "RBF machine"], map(measure, map(Path, sys.argv[1:]))
    )
