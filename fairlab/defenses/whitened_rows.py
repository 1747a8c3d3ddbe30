"""Each source's rows as FLEA's classifiers read them: merged, weighted and whitened."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fairlab.data.records import Records
from fairlab.defenses.features import features
from fairlab.errors import InputError, Notice
from fairlab.fitting.products import Product, Sparse
from fairlab.fitting.solver import whitener

MAX_SOURCES = 1000
MAX_MOMENTS = 250_000_000  # sources x columns x columns
ROWS_A_COLUMN = 8  # with fewer in any source, a classifier can memorise it
_FOLDS = 5
_LOGIT_BUDGET = 2**19  # numbers in one block of logits


@dataclass(frozen=True)
class SourceRows:
    """Distinct rows of one source, each weighted by how often it occurs."""

    inputs: Tensor | Product  # (m, d), whitened; they span the features, the group and a constant
    share: Tensor  # (m,) of the source
    positive: Tensor  # (m,) the part of `share` that has label 1
    balanced: Tensor  # (m,) weights that give each group half of the total
    group: Tensor  # (m,) 0 or 1
    contrast: Tensor  # (m,) weights that give the mean in group 1 minus that in group 0


Statistic = Callable[[SourceRows, Tensor], tuple[Tensor, ...]]
"""(rows, weights (A, d)) -> sums over those rows, each with A as its first dimension."""


@dataclass(frozen=True)
class Fold:
    """For each source, the rows to fit a classifier to and the rows to measure it on."""

    fitted: Sequence[SourceRows]
    measured: Sequence[
        SourceRows
    ]  # over all folds, their weights add up to those of the whole source


@dataclass(frozen=True)
class WhitenedSources:
    """All sources in one whitened coordinate system, on one device.

    As in the paper, a classifier is fitted without a penalty and measured on its own rows. One
    that can memorise a source would find any two sources as far apart as can be. So where rows
    are scarce, classifiers are fitted with a ridge penalty, and measured on other people's rows.
    """

    rows: Sequence[SourceRows]
    moments: Tensor  # (sources, d, d)
    folds: Sequence[Fold]
    ridge: Tensor | None = None  # (d, d) the Hessian of the penalty
    noise: float = 0.0  # the standard error of a typical pair's difference in held-out error rates
    variance: float = 1.0  # of the mean feature, which the indicators of rare levels bring down

    @classmethod
    def of(cls, records: Records, device: str) -> Self:
        encoded, weight = features(records), _one_vote_a_person(records)
        columns = encoded.shape[1]
        _check_size(len(records.schema.sources), columns)
        merged = [
            _Merged.of(encoded[rows], records[rows], weight[rows])
            for rows in records.rows_by_source()
        ]
        whiten, inputs, moments = _whitened(merged, device)

        def weighted(weights: Callable[[_Merged], list[np.ndarray]]) -> list[SourceRows]:
            return [
                SourceRows(x, *(_tensor(array, device) for array in weights(source)))
                for x, source in zip(inputs, merged, strict=True)
            ]

        rows, sizes = weighted(_Merged.weights), np.bincount(records.source, weight)
        if sizes.min() >= ROWS_A_COLUMN * columns:
            return cls(rows, moments, [Fold(rows, rows)])
        folds = [
            Fold(
                weighted(lambda source, k=k: source.without(k).weights()),  # type: ignore[misc]
                weighted(lambda source, k=k: source.weights(only=k)),  # type: ignore[misc]
            )
            for k in range(_FOLDS)
        ]
        # A prior that standardised features together move the logit by 1, against a fold's rows.
        size = float(np.median(sizes))
        strength = columns / (2 * size * (1 - 1 / _FOLDS))
        ridge, noise = strength * whiten[:columns].T @ whiten[:columns], (0.5 / size) ** 0.5
        message = (
            f"A source has {sizes.min():,.0f} rows for {columns:,} encoded columns, so the "
            "distances between sources were measured on held-out rows. Corruption that moves an "
            f"error rate by less than about {min(4 * noise, 1):.2f} can go unseen, and so can "
            "any that is smaller than the differences between sound sources. Larger sources or "
            "fewer columns make the distances sharper."
        )
        warnings.warn(message, Notice, stacklevel=2)
        variance = ((encoded**2).mean(axis=0) - encoded.mean(axis=0) ** 2).mean()
        return cls(rows, moments, folds, ridge, noise, float(variance))

    def __len__(self) -> int:
        return len(self.rows)


def measure(
    sources: Sequence[SourceRows], statistic: Statistic, source: Tensor, weights: Tensor
) -> list[Tensor]:
    """`statistic` of each classifier in `weights` (A, d) on its own `source` (A,)."""
    order = source.argsort(stable=True)
    counts = source.bincount(minlength=len(sources)).tolist()
    results = [
        _in_blocks(statistic, rows, part)
        for rows, part in zip(sources, weights[order].split(counts), strict=True)
        if len(part)
    ]
    restore = order.argsort()
    return [torch.cat(parts)[restore] for parts in zip(*results, strict=True)]


@dataclass(frozen=True)
class _Merged:
    """One source's n rows, of which m are distinct."""

    inputs: np.ndarray | sparse.csr_array  # (m, features + 2), ending in the group and a constant
    side: np.ndarray  # (m,) the group
    copy_of: np.ndarray  # (n,) index into the distinct rows
    weight: np.ndarray  # (n,)
    label: np.ndarray  # (n,)
    fold: np.ndarray  # (n,) the same for all rows of a person

    @classmethod
    def of(cls, encoded: np.ndarray | sparse.csr_array, rows: Records, weight: np.ndarray) -> Self:
        parts = [encoded, np.column_stack([rows.group, np.ones(len(rows))])]
        inputs = sparse.hstack(parts, "csr") if sparse.issparse(encoded) else np.hstack(parts)
        probe = np.random.default_rng(0).normal(size=inputs.shape[1])
        _, first, copy_of = np.unique(inputs @ probe, return_index=True, return_inverse=True)
        # Multiples of the golden ratio spread any regular numbering of people evenly.
        fold = (rows.person * (5**0.5 - 1) / 2 % 1 * _FOLDS).astype(int)
        distinct = inputs[first].astype(np.float32)
        return cls(distinct, rows.group[first], copy_of, weight, rows.label, fold)

    def without(self, fold: int) -> Self:
        return replace(self, weight=self.weight * (self.fold != fold))

    def weights(self, only: int | None = None) -> list[np.ndarray]:
        """The fields of `SourceRows` after the inputs, or the part that is due to one fold."""
        total = self.weight.sum() or 1
        sides = np.bincount(self.side, np.bincount(self.copy_of, self.weight) / total, minlength=2)
        weight = self.weight if only is None else self.weight * (self.fold == only)
        share = np.bincount(self.copy_of, weight) / total
        positive = np.bincount(self.copy_of, weight * self.label) / total
        balanced = share / np.where(sides, sides, 1)[self.side] / 2
        return [share, positive, balanced, self.side, balanced * (4 * self.side - 2) * sides.all()]


def _whitened(
    merged: Sequence[_Merged], device: str
) -> tuple[Tensor, Sequence[Tensor | Product], Tensor]:
    """The map (features + 2, d), each source's inputs under it, and their moments."""
    shares = [source.weights()[0] for source in merged]
    if sparse.issparse(merged[0].inputs):
        pairs = zip((source.inputs for source in merged), shares, strict=True)
        raw = [_tensor((x.T @ (x * share[:, None])).toarray(), device) for x, share in pairs]
        whiten = whitener(sum(raw) / len(raw))  # type: ignore[arg-type]
        products = [Product(Sparse.of(source.inputs, device), whiten) for source in merged]
        return whiten, products, torch.stack([whiten.T @ moments @ whiten for moments in raw])

    def moments(inputs: list[Tensor]) -> Tensor:
        weights = (_tensor(share[:, None], device) for share in shares)
        return torch.stack([x.T @ (share * x) for x, share in zip(inputs, weights, strict=True)])

    inputs = [_tensor(source.inputs, device) for source in merged]
    whiten = whitener(moments(inputs).mean(0))
    # Stored by column, which is quicker once few pairs are left to solve.
    inputs = [(whiten.T @ x.T).T for x in inputs]
    return whiten, inputs, moments(inputs)


def _tensor(array: np.ndarray, device: str) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device)


def _one_vote_a_person(records: Records) -> np.ndarray:
    """Row weights (n,). Without them, one person's 500 photos make a clean source look odd."""
    _, distinct = np.unique(records.row, return_index=True)
    return 1 / np.bincount(records.person[distinct])[records.person]


def _in_blocks(statistic: Statistic, rows: SourceRows, weights: Tensor) -> Sequence[Tensor]:
    size = max(_LOGIT_BUDGET // len(weights), 256)
    if len(rows.share) <= size:
        return statistic(rows, weights)
    if isinstance(rows.inputs, Product):  # which can't be cut, so the classifiers are
        few = weights.split(max(_LOGIT_BUDGET // len(rows.share), 8))
        return [torch.cat(parts) for parts in zip(*(statistic(rows, w) for w in few), strict=True)]
    blocks = zip(*(field.split(size) for field in vars(rows).values()), strict=True)
    results = [statistic(SourceRows(*block), weights) for block in blocks]
    return [torch.stack(parts).sum(0) for parts in zip(*results, strict=True)]


def _check_size(sources: int, columns: int) -> None:
    if sources > MAX_SOURCES or sources * columns**2 > MAX_MOMENTS:
        raise InputError(
            f"{sources} sources with {columns} encoded columns are too many to compare in pairs "
            f"(at most {MAX_SOURCES} sources, and sources x columns^2 up to {MAX_MOMENTS:,}). "
            "Merge sources, leave out columns, or use consensus."
        )
