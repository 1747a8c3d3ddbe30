"""Measures what keeping a suspect source does to a model's accuracy and to its parity gap.

A logistic regression is fitted to the sources without findings, and again with each suspect added.
Both are scored on held-out people of the sources without findings, whose labels are the best that
there are.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.data.splits import hold_out
from fairlab.fitting.confusion import Cells, compared_classes, gaps
from fairlab.seeds import stream

_MOST_ROWS = 30_000  # a larger table is sampled, each source at the same rate
_TEST_SHARE = 0.3
_FEWEST_TESTED = 30  # rows: in all, and of a group that counts towards the gap
_DRAWS = 400


@dataclass(frozen=True)
class Change:
    without: float
    kept: float
    interval: tuple[float, float]  # 95%, of `kept` less `without`, over the choice of test rows

    @property
    def is_noise(self) -> bool:
        return self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Effect:
    accuracy: Change
    gap: Change | None  # between the groups that get a decision the most and the least often


def effects_of_keeping(records: Records, suspects: list[int]) -> dict[int, Effect]:
    """For each of `suspects`, or for none if too few rows are beyond suspicion to tell."""
    rng = stream(0, "effects")
    records = records[np.sort(rng.permutation(len(records))[:_MOST_ROWS])]
    is_sound = ~np.isin(records.source, suspects)
    is_held = is_sound & hold_out(records, _TEST_SHARE, rng)
    is_base, test = is_sound & ~is_held, records[is_held]
    if len(test) < _FEWEST_TESTED or len(np.unique(records.label[is_base])) < 2:
        return {}

    from sklearn.exceptions import ConvergenceWarning  # slow to import
    from sklearn.linear_model import LogisticRegression

    encoder = Encoder.fit(records[is_base], with_group=False, with_ranks=False)
    features = (encoder.sparse if encoder.is_wide else encoder)(records.inputs, records.group)
    if not features.shape[1]:
        return {}
    # A copy of a held-out row in a suspect source would make that source look helpful.
    is_unseen = ~np.isin(records.person, test.person)

    def decisions(rows: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression().fit(features[rows], records.label[rows])
        return model.predict(features[is_held])

    without = decisions(is_base)
    kept = {s: decisions(is_base | (is_unseen & (records.source == s))) for s in suspects}
    return {source: _effect(test, without, kept[source], rng) for source in suspects}


def _effect(
    test: Records, without: np.ndarray, kept: np.ndarray, rng: np.random.Generator
) -> Effect:
    """The bootstrap draws how many rows there are of each kind, and the first draw is the data."""
    rows = np.column_stack([test.group, test.label, without, kept])
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    draws = np.vstack([counts, rng.multinomial(len(test), counts / len(test), _DRAWS)])
    group, label, *decided = kinds.T
    classes, is_large = len(test.schema.label_levels), np.bincount(test.group) >= _FEWEST_TESTED
    selection = Cells.of([("selection_rate", k) for k in compared_classes(classes)], classes)
    accuracy = Cells.of([("accuracy", 0)], classes)

    def figures(decision: np.ndarray, drawn: np.ndarray) -> tuple[float, float]:
        counts = np.zeros((len(is_large), classes, classes))
        np.add.at(counts, (group, label, decision), drawn)
        gap = gaps(selection.shares(counts[is_large]))
        return accuracy.shares(counts.sum(0, keepdims=True)).item(), gap.item()

    found = np.array([[figures(decision, drawn) for drawn in draws] for decision in decided])
    accuracies, gap = found.transpose(2, 0, 1)
    return Effect(_change(*accuracies), _change(*gap) if is_large.sum() > 1 else None)


def _change(without: np.ndarray, kept: np.ndarray) -> Change:
    low, high = np.quantile((kept - without)[1:], [0.025, 0.975]).tolist()
    return Change(float(without[0]), float(kept[0]), (low, high))
