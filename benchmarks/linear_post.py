"""The rule beside LinearPost's linear program (Xian and Zhao 2024), on the same probabilities.

python -m benchmarks.linear_post [--rows N ...]
"""

import argparse
import time

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import softmax

from benchmarks.harness import print_table
from fairlab.data.records import Records, Schema
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Sample
from fairlab.fitting.rule import fit_rule, unbounded_rule


def population(rows: int, classes: int, groups: int, seed: int = 0) -> tuple[np.ndarray, Records]:
    """Logits (n, K) that lean with the group, and the rows with labels drawn from them."""
    rng = np.random.default_rng(seed)
    group = rng.choice(groups, rows, p=softmax(np.linspace(0, 1.5, groups)))
    logits = rng.normal(0, 0.6, (groups, classes))[group] + rng.normal(0, 1.2, (rows, classes))
    label = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    schema = Schema("y", tuple(map(str, range(classes))), "a", tuple(map(str, range(groups))))
    return logits, Records.of(schema, np.empty((rows, 0)), label, group)


def linear_post(logits: np.ndarray, rows: Records, bound: float, seconds: float = np.inf) -> float:
    """The highest expected accuracy of randomised decisions within a parity gap on the sample.

    There is a variable for each row and class, and one for each class's central rate.
    """
    (count, classes), groups = logits.shape, len(rows.schema.groups)
    share = 1 / np.bincount(rows.group)[rows.group]
    means = sparse.csr_array((share, (rows.group, np.arange(count))))
    each = sparse.eye_array(classes)
    distances = sparse.hstack([sparse.kron(means, each), -sparse.kron(np.ones((groups, 1)), each)])
    sums = sparse.kron(sparse.eye_array(count), np.ones((1, classes)))
    found = linprog(
        np.append(-softmax(logits, 1), np.zeros(classes)),
        sparse.vstack([distances, -distances]) * count,
        np.full(2 * groups * classes, count * bound / 2),
        sparse.hstack([sums, sparse.csr_array((count, classes))]),
        np.ones(count),
        method="highs",
        options={"time_limit": seconds},
    )
    return -found.fun / count if found.success else np.nan


def rule(logits: np.ndarray, rows: Records, bound: float) -> tuple[float, float]:
    """The expected accuracy of fairlab's decisions, and their gap on the sample."""
    goal = Goal(bound, of_sample=True, knows_group=True)
    sample = Sample.of(rows, goal.constraint)
    found = fit_rule(logits, sample, goal, unbounded_rule(logits, sample, goal))
    decisions = found.scores(logits, rows.group).argmax(1)
    return softmax(logits, 1)[rows.row, decisions].mean(), sample.rates(decisions).gap


def compare(count: int, seconds: float) -> list[object]:
    given, start = (*population(count, 5, 5), 0.02), time.process_time()
    accuracy, gap = rule(*given)
    ours = time.process_time() - start
    optimum = linear_post(*given, seconds) if seconds else np.nan
    theirs = time.process_time() - start - ours
    figures = (f"{value:.4f}" for value in (accuracy, gap, optimum))
    return [f"{count:,}", ours, theirs, theirs / ours, *figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--seconds", type=float, default=600, help="HiGHS's limit; 0 skips it")
    asked = parser.parse_args()
    header = ["Rows", "fairlab (s)", "HiGHS (s)", "Speed-up", "Accuracy", "Gap", "Optimum"]
    print_table(
        "Five classes and five groups", header, (compare(n, asked.seconds) for n in asked.rows)
    )
