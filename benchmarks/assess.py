"""The assessment's speed beside fairlearn's, its intervals' coverage, and a model's latency."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from fairlearn import metrics as fairlearn
from scipy.special import expit
from sklearn.metrics import accuracy_score, precision_score

from benchmarks.harness import print_table, python
from fairlab import FairClassifier, measure_fairness
from fairlab.data.records import Records, Schema
from fairlab.evaluation.assessment import Assessment
from fairlab.evaluation.ranking import auc

_RATES = {
    "selection_rate": fairlearn.selection_rate,
    "false_positive_rate": fairlearn.false_positive_rate,
    "false_negative_rate": fairlearn.false_negative_rate,
    "precision": partial(precision_score, zero_division=0),
    "accuracy": accuracy_score,
}
# Each group's people and rate of selection, each person's rows, and the spread of log weights.
_POPULATIONS = {
    "2 like groups of 500": ([500] * 2, [0.3] * 2, 1, 0),
    "2 groups of 500, a gap of 0.1": ([500] * 2, [0.3, 0.4], 1, 0),
    "30 like groups of 50": ([50] * 30, [0.3] * 30, 1, 0),
    "30 groups of 50, 0.2 to 0.5": ([50] * 30, np.linspace(0.2, 0.5, 30), 1, 0),
    "10 rows beside 2,000, alike": ([10, 2000], [0.3] * 2, 1, 0),
    "10 rows beside 2,000, a gap of 0.2": ([10, 2000], [0.5, 0.3], 1, 0),
    "10 rows beside 2,000, both 1%": ([10, 2000], [0.01] * 2, 1, 0),
    "2 groups of 1,000, 1% and 2%": ([1000] * 2, [0.01, 0.02], 1, 0),
    "29 groups of 10 beside 2,000, all 1%": ([10] * 29 + [2000], [0.01] * 30, 1, 0),
    "5 like groups of 40 people with 8 rows each": ([40] * 5, [0.1] * 5, 8, 0),
    "5 like groups of 200 with unequal weights": ([200] * 5, [0.1] * 5, 1, 1),
}
_SERVING = """
import sys, time
import lightgbm, pandas
rows = pandas.read_csv(sys.argv[2])
start = time.process_time()
import fairlab
model = fairlab.load(sys.argv[1])
model.predict(rows[:1])
first, each = time.process_time() - start, []
for row in [rows[i : i + 1] for i in range(len(rows))]:
    start = time.process_time()
    model.predict(row)
    each.append(time.process_time() - start)
print(first, sorted(each)[len(each) // 2])
"""


def cpu_seconds(work: Callable[[], object], rounds: int = 3) -> float:
    laps = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        laps.append(time.process_time() - start)
    return float(np.median(laps))


def speed(rows: int, with_peer: bool) -> list[object]:
    rng = np.random.default_rng(0)
    scores, names = rng.random(rows), np.array([f"group {i}" for i in range(20)])
    y, decided = (rng.random(rows) < scores).astype(int), (scores > 0.5).astype(int)
    by = {"sensitive_features": pd.Series(names[rng.integers(20, size=rows)])}
    ours = [
        cpu_seconds(partial(measure_fairness, y, decided, scores=s, **by)) for s in (None, scores)
    ]
    peer = partial(fairlearn.MetricFrame, metrics=_RATES, y_true=y, y_pred=decided, **by)
    drawn = partial(peer, n_boot=200, ci_quantiles=[0.025, 0.975], random_state=0)
    return [f"{rows:,}", *ours, cpu_seconds(peer, 1), cpu_seconds(drawn, 1) if with_peer else ""]


def coverage(name: str, draws: int) -> list[object]:
    """A row's score is calibrated and independent of its decision, so the truth is known."""
    sizes, rates, repeats, spread = _POPULATIONS[name]
    rng, group = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    schema = Schema("y", ("0", "1"), "g", tuple(map(str, range(len(sizes)))))
    many = expit(rng.normal(-1, 1.5, 10**6))
    area = auc(many, rng.random(len(many)) < many, np.ones(len(many)))
    truths = {"selection_rate": rates[0], "auc": area, "calibration": 0}
    person, found = np.arange(len(group)).repeat(repeats), []
    for _ in range(draws):
        scores = expit(rng.normal(-1, 1.5, len(group)))
        label, decided = (rng.random(len(group)) < p for p in (scores, np.take(rates, group)))
        weight = rng.lognormal(0, spread, len(group))
        rows = Records.of(schema, np.empty((len(group), 0)), label, group, weight=weight)[person]
        assessed = Assessment.of(decided[person].astype(int), rows, scores[person, None])
        first, parity = assessed.groups[0], assessed.criteria[0]
        own = [
            np.nan if first[k] is None else first[f"{k}_low"] <= truth <= first[f"{k}_high"]
            for k, truth in truths.items()
        ]
        gap = parity["low"] <= np.ptp(rates) <= parity["high"]
        ratio = parity["ratio_low"] <= min(rates) / max(rates) <= parity["ratio_high"]
        found.append([*own, gap, ratio, parity["low"] > 0])
    return [name, *(f"{share:.1%}" for share in np.nanmean(found, 0))]


def serving(folder: Path) -> list[object]:
    """For the default model and its rule, on a table of 7 categories and 6 numbers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20_000, 6))).add_prefix("number ")
    X = X.assign(**{f"text {i}": rng.choice(list("abcdefghijkl"), len(X)) for i in range(7)})
    group = X["number 0"] + rng.normal(size=len(X)) > 0
    y = X["number 0"] + X["number 1"] * X["number 2"] + rng.logistic(size=len(X)) > 0
    FairClassifier().fit(X, y, sensitive_features=group).save(folder / "model.pt")
    X[:300].to_csv(folder / "rows.csv", index=False)
    runs = [python("-c", _SERVING, folder / "model.pt", folder / "rows.csv") for _ in range(3)]
    first, each = np.median([list(map(float, run.output.split())) for run in runs], 0).tolist()
    return [first, 1000 * each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--only", choices=["speed", "coverage", "serving"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.only in (None, "speed"):
        header = "Rows", "fairlab", "with scores", "MetricFrame", "with 200 draws"
        rows = (speed(rows, rows < 10**6) for rows in (10**4, 10**6))
        print_table("CPU seconds to assess 20 groups", header, rows)
    if options.only in (None, "coverage"):
        header = "Population", "Rate", "AUC", "Calibration", "Gap", "Ratio", "Called different"
        rows = (coverage(name, options.draws) for name in _POPULATIONS)
        print_table("How often a 95% interval covers the truth", header, rows)
    if options.only in (None, "serving"):
        with TemporaryDirectory() as folder:
            header = "Load and first row, after importing LightGBM (s)", "Each further row (ms)"
            print_table("CPU time to score single rows", header, [serving(Path(folder))])


if __name__ == "__main__":
    main()
