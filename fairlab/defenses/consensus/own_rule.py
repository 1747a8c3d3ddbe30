"""What a source's own rows teach about its labels, where the others' linear rule fails on them."""

import numpy as np

from fairlab.data.splits import deal_folds
from fairlab.defenses.consensus.sources import Sources

_FOLDS, _MOST_ROWS = 3, 10_000


def own_links(sources: Sources, source: int, classes: list[int], step: int) -> tuple[float, float]:
    """The link of a tree that is fitted to a source, with its labels moved `step` rows up the file.

    It is measured on the source's held-out people, and then on the rows of the other voters.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    records, rows = sources.records, sources.rows[source]
    rows = rows[np.argsort(records.row[rows], kind="stable")]
    others = np.flatnonzero(sources.others(source)[records.source])
    labels = np.roll(records.label[rows], -step)
    rows, labels, others = (each[:: 1 + len(each) // _MOST_ROWS] for each in (rows, labels, others))
    inputs, marks = records.inputs[rows], labels[:, None] == classes
    fold = deal_folds(records.person[rows], _FOLDS, np.random.default_rng(0))
    tree = DecisionTreeRegressor(min_samples_leaf=round(len(rows) ** 0.5), random_state=0)
    here, there = np.zeros(marks.shape), np.zeros((len(others), len(classes)))
    for is_held in (fold == index for index in np.unique(fold) if fold.any()):
        tree.fit(inputs[~is_held], marks[~is_held])
        here[is_held] = tree.predict(inputs[is_held]).reshape(-1, len(classes))
        there += tree.predict(records.inputs[others]).reshape(there.shape)
    return _link(here, marks), _link(there, records.label[others, None] == classes)


def _link(chances: np.ndarray, marks: np.ndarray) -> float:
    """(n, t) each -> the figure of `Forecast.contrast`, which ranks the rows of two classes."""
    if marks.shape[1] == 1:
        chances = np.searchsorted(np.sort(chances[:, 0]), chances)
    covariance = ((chances - chances.mean(axis=0)) * marks).mean(axis=0).sum()
    return covariance / (np.sqrt(chances.var(axis=0).mean()) * marks.var(axis=0).sum() + 1e-12)
