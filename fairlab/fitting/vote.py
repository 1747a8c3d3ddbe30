"""An ensemble as one model: a ridge logistic regression for each source, and their median."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records
from fairlab.fitting.logistic import table_features
from fairlab.speed.threads import in_threads

_CELLS = 2**19  # logits that are held at a time
_STANDARD_ERRORS = 3.0
_TINY = 1e-9


@dataclass(frozen=True)
class Vote:
    weights: np.ndarray  # (sources, width + 1) float32: each member's weights, and then its bias
    encoder: Encoder
    rounds = 1

    @classmethod
    def of_table(cls, train: Records, _: Records) -> Self:
        encoder = Encoder.fit(train, with_group=False)
        features = table_features(encoder, train.inputs)

        def member(rows: np.ndarray) -> np.ndarray:
            return _member(features[rows], train.label[rows], train.weight[rows])

        with threadpool_limits(1):  # such small matrices are better solved side by side
            members = list(in_threads(member, filter(len, train.rows_by_source())))
        return cls(np.array(members, np.float32), encoder)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(np.array(fields["weights"], np.float32), Encoder.from_dict(fields["encoder"]))

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "encoder": self.encoder.to_dict()}

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """(n,) the members' median. Of an even number, it is the mean of the middle two."""
        features, count = table_features(self.encoder, inputs), len(self.weights)
        slopes, bias = np.ascontiguousarray(self.weights[:, :-1].T), self.weights[:, -1]
        medians, step = np.empty(len(inputs)), _CELLS // count + 1
        for start in range(0, len(inputs), step):
            votes = features[start : start + step] @ slopes + bias
            votes.partition(count // 2, axis=1)  # `np.median` takes several times as long
            lower = votes[:, : (count + 1) // 2].max(axis=1)
            medians[start : start + step] = (lower + votes[:, count // 2]) / 2
        return medians

    def staged(self, inputs: np.ndarray, rounds: Sequence[int]) -> np.ndarray:
        return np.tile(self.logits(inputs), (len(rounds), 1))


def without_outvoted(rows: Records) -> Records:
    """The rows of the sources in which inputs, labels and groups are related as in most others.

    The median is robust, but a calibration and a rule are fitted to pooled rows, and are not.
    """
    groups = len(rows.schema.groups)
    marks = [1 * (rows.group == group) for group in (range(groups) if groups > 2 else [1])]
    relations = [(mark, rows.label) for mark in marks]
    for target in (rows.label, *marks):
        vote = Vote.of_table(rows.replace(label=target), rows)
        relations.append((vote.logits(rows.inputs), target))
    is_outvoted = np.any([_disagrees(rows.source, x, y) for x, y in relations], axis=0)
    return rows[~is_outvoted[rows.source]] if is_outvoted.mean() < 0.5 else rows


def _disagrees(source: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(sources,) those in which the slope of `y` (n,) on `x` (n,) is far from the median one."""
    x = x - (np.bincount(source, x) / np.bincount(source).clip(1))[source]
    spread = np.bincount(source, x**2) + _TINY
    slope = np.bincount(source, x * y) / spread
    usual = np.median(slope[spread > 2 * _TINY]) if spread.max() > 2 * _TINY else 0
    noise = np.sqrt(y.var() / spread)
    return np.abs(slope - usual) > np.maximum(_STANDARD_ERRORS * noise, abs(usual) / 2)


def _member(features: Any, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(width + 1,) under a standard normal prior, which keeps it finite on any few rows."""
    dense = features.toarray() if sparse.issparse(features) else features
    is_used = np.append(dense.any(axis=0), True)  # a level that this source lacks keeps weight 0
    design = np.column_stack([dense[:, is_used[:-1]], np.ones(len(label))])
    weights, weight = np.zeros(len(is_used)), weight / weight.mean()
    if 2 * len(design) >= design.shape[1]:
        weights[is_used] = _newton(design, label, weight)
    else:
        basis, coordinates = np.linalg.qr(design.T)  # the solution lies in the span of the rows
        weights[is_used] = basis @ _newton(coordinates.T, label, weight)
    return weights


def _newton(design: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A step that would move a logit too far to trust is shortened, so this always converges."""
    solution, prior = np.zeros(design.shape[1]), np.eye(design.shape[1])
    while True:
        yes = expit(design @ solution)
        slope = design.T @ (weight * (yes - label)) + solution
        step = np.linalg.solve((design.T * (weight * yes * (1 - yes))) @ design + prior, slope)
        reach = np.abs(design @ step).max()
        solution -= step * (np.log1p(reach) / reach if reach > 1 else 1)
        if not reach > 0.05:
            return solution
