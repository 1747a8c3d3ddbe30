"""The eraser beside LEACE: what each leaks and keeps, and how the eraser scales.

python -m benchmarks.eraser faces EMBEDDINGS.npz   # `X`, in the order of LFWA's labels
python -m benchmarks.eraser features RUN...        # runs with save_features=true
python -m benchmarks.eraser scale
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from concept_erasure import LeaceEraser
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import print_table
from fairlab import Eraser, measure_leakage, neighbours_kept
from fairlab.data.builtin import lfwa
from fairlab.evaluation.retention import attribute_auc, rank

FITTING, TESTING = 0.55, 0.2  # shares of the rows; what is kept is measured on the latter


@dataclass(frozen=True)
class Case:
    features: np.ndarray
    group: np.ndarray
    person: np.ndarray
    seed: int
    attributes: np.ndarray | None = None

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the rows that fit a method and of those that test it, by person."""
        _, person, sizes = np.unique(self.person, return_inverse=True, return_counts=True)
        order = np.random.default_rng(self.seed).permutation(len(sizes))
        place = np.cumsum(sizes[order])[order.argsort()][person] / len(person)
        return place <= FITTING, place > 1 - TESTING


def leace(case: Case, rows: np.ndarray) -> np.ndarray:
    x, one_hot = torch.tensor(case.features), torch.eye(case.group.max() + 1)[case.group[rows]]
    return LeaceEraser.fit(x[rows], one_hot)(x).numpy()


def eraser(case: Case, rows: np.ndarray, strength: float | None) -> np.ndarray:
    known = {"sensitive_features": case.group[rows], "people": case.person[rows]}
    return Eraser(strength).fit(case.features[rows], **known).transform(case.features)


METHODS: dict[str, Callable[[Case, np.ndarray], np.ndarray]] = {
    "None": lambda case, rows: case.features,
    "LEACE": leace,
    "Eraser": partial(eraser, strength=None),
    "Eraser, strength 1": partial(eraser, strength=1),
}


def support_vectors(z: np.ndarray, case: Case, pair: tuple[int, int]) -> float:
    """What scikit-learn's default RBF machine finds, which is none of fairlab's probes."""
    seen, in_pair = case.split()[0], np.isin(case.group, pair)
    own, unseen = np.flatnonzero(seen & in_pair)[:8000], np.flatnonzero(~seen & in_pair)
    z = StandardScaler().fit_transform(z)

    def guess(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        svm = SVC(kernel="precomputed", class_weight="balanced")
        svm.fit(rbf_kernel(z[train]), case.group[train])
        return svm.predict(rbf_kernel(z[test], z[train]))

    crossed = np.zeros_like(unseen)
    for train, test in GroupKFold(3).split(unseen, groups=case.person[unseen]):
        crossed[test] = guess(unseen[train], unseen[test])
    both = crossed, guess(own, unseen)
    return max(balanced_accuracy_score(case.group[unseen], guesses) for guesses in both)


def measure(name: str, case: Case) -> list[float]:
    seen, test = case.split()
    started = time.process_time()
    z = METHODS[name](case, seen)
    seconds = time.process_time() - started
    leakage = measure_leakage(z, sensitive_features=case.group, people=case.person, seen=seen)
    others = max(leakage.linear, leakage.mlp, leakage.knn, leakage.trees)
    rbf = support_vectors(z, case, leakage.pair) if name.startswith("Eraser") else np.nan
    neighbours = neighbours_kept(case.features[test], z[test], sensitive_features=case.group[test])
    auc = np.nan
    if case.attributes is not None:
        auc = attribute_auc(z[~test], case.attributes[~test], z[test], case.attributes[test])
    return [leakage.worst, others, rbf, neighbours, auc, rank(z), seconds]


def compare(title: str, cases: list[Case], methods: list[str]) -> None:
    def rows() -> Iterator[list[object]]:
        for name in methods:
            figures = np.array([measure(name, case) for case in cases])
            each = ", ".join(f"{leakage:.3f}" for leakage in figures[:, 0])
            yield [name, each, *("" if np.isnan(mean) else mean for mean in figures.mean(0))]

    leaks = "Leakage by split", "Leakage", "Without the quadratic probe", "RBF machine"
    print_table(title, ["Method", *leaks, "Neighbours", "Attributes", "Rank", "CPU s"], rows())


def of_run(folder: Path, seed: int, most: int = 18_000) -> Case:
    saved = np.load(folder / "features.npz")
    keys = "", "_group", "_person"
    features, *others = (np.concatenate([saved[f"train{k}"], saved[f"test{k}"]]) for k in keys)
    rows = np.random.default_rng(seed).permutation(len(features))[:most]
    return Case(features[rows], *(values[rows] for values in others), seed)


def scale(width: int = 768) -> Iterator[list[object]]:
    """Sizes grow, since a process has one peak memory."""
    rng = np.random.default_rng(0)
    features, group = np.zeros((1_000_000, width), np.float32), rng.integers(2, size=1_000_000)
    for block in np.split(features, 100):
        block[:] = rng.random(block.shape, np.float32)
    features[:, 0] += group
    start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    for rows in (100_000, 1_000_000):
        clock = time.process_time()
        fitted = Eraser().fit(features[:rows], sensitive_features=group[:rows])
        fit = time.process_time() - clock
        while_fitting = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3 - start
        output = fitted.transform(features[:rows]).nbytes / 1e6
        in_all = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3 - start - output
        yield [f"{rows:,}", fit, time.process_time() - clock - fit, while_fitting, max(in_all, 0.0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["faces", "features", "scale"])
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the splits")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    if options.study == "scale":
        header = "Rows", "Fit, CPU s", "Transform, CPU s", "MB beyond X", "MB beyond X and result"
        print_table("768 columns", header, scale())
    for path in options.paths:
        if options.study == "faces":
            faces, features = lfwa.load(), np.load(path)["X"].astype(np.float32)
            known = features, faces.records.group, faces.records.person
            cases = [Case(*known, seed, faces.attributes) for seed in options.seeds]
        else:
            cases = [of_run(path, seed) for seed in options.seeds]
        compare(path.name, cases, options.methods)


if __name__ == "__main__":
    main()
