"""FairClassifier beside fairlearn and OxonFair on Adult: accuracy at an equal gap.

python -m benchmarks.classifier [adult] [peers] [--seeds N]
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.classifier_peers import MAX_GAP, PEERS, Split, frame
from benchmarks.harness import print_table
from fairlab import FairClassifier
from fairlab.fitting.criteria import CRITERIA

BOUNDS = 0.0, MAX_GAP, 0.06, None


def adult(seeds: int) -> Iterator[list[object]]:
    for known in (True, False):
        outcomes = []
        for split in (Split.of_adult("sex", seed) for seed in range(seeds)):
            train, test = split.train, split.test
            model = FairClassifier(group_at_prediction=known, random_state=split.seed)
            model.fit(frame(train), train.label, sensitive_features=train.group)
            decisions = model.predict(frame(test), sensitive_features=test.group)
            outcomes.append(split.judge(decisions, "demographic_parity"))
        accuracy, gap = np.transpose(outcomes)
        yield ["known" if known else "unknown", _mean(accuracy, 2), _mean(gap, 3)]


def frontier(split: Split, constraint: str, known: bool) -> list[tuple[float, float]]:
    """fairlab's test accuracy and gap under each of `BOUNDS`."""
    train, test, outcomes = split.train, split.test, []
    for bound in BOUNDS:
        model = FairClassifier(None, constraint, bound, group_at_prediction=known)
        model.set_params(random_state=split.seed).fit(
            frame(train), train.label, sensitive_features=train.group
        )
        outcomes.append(
            split.judge(model.predict(frame(test), sensitive_features=test.group), constraint)
        )
    return outcomes


def lead(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Our accuracy less a peer's for each seed, at the bound that gives its mean test gap.

    `ours` is (seeds, bounds, 2) and `theirs` (seeds, 2). Bounds that another beats on both
    counts are passed over. If none gets that low, the one with the least gap counts.
    """
    ours = ours[:, ours[:, :, 1].mean(0).argsort()]
    accuracy, gaps = ours.mean(0).T
    front = accuracy == np.maximum.accumulate(accuracy)
    matched = [np.interp(theirs[:, 1].mean(), gaps[front], seed[front, 0]) for seed in ours]
    return matched - theirs[:, 0]


def against_peers(seeds: int, by: Sequence[str] = ("sex", "race")) -> Iterator[list[object]]:
    for group, constraint, known in product(by, CRITERIA, (True, False)):
        splits = [Split.of_adult(group, seed) for seed in range(seeds)]
        ours = np.array([frontier(split, constraint, known) for split in splits])
        for (name, is_told), decide in PEERS.items():
            if is_told == known:
                told = "known" if known else "unknown"
                row = [group, constraint, told, _pair(ours[:, BOUNDS.index(MAX_GAP)]), name]
                try:
                    theirs = np.array([s.judge(decide(s, constraint), constraint) for s in splits])
                except ValueError:  # OxonFair's, where some group is never the likeliest
                    yield [*row, "fails", ""]
                else:
                    yield [*row, _pair(theirs), _mean(lead(ours, theirs), 2)]


def _mean(values: np.ndarray, digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def _pair(outcomes: np.ndarray) -> str:
    return "{:.1f} / {:.3f}".format(*outcomes.mean(0))


TABLES = {
    "adult": (adult, ["Group", "Accuracy", "Parity gap"]),
    "peers": (
        against_peers,
        ["By", "Constraint", "Group", "fairlab", "Peer", "Its figures", "Lead"],
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for table in arguments.tables:
            rows_of, header = TABLES[table]
            print_table(table, header, rows_of(arguments.seeds))
