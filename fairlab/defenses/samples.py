"""Each source's rows as FLEA's classifiers read them: merged, weighted and whitened."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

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


@dataclass(frozen=True)
class Sample:
    """Distinct rows of one source, each weighted by how often it occurs."""

    inputs: Tensor | Product  # (m, d), whitened; they span the features, the group and a constant
    share: Tensor  # (m,) of the source
    positive: Tensor  # (m,) the part of `share` that has label 1
    balanced: Tensor  # (m,) weights that give each group half of the total
    group: Tensor  # (m,) 0 or 1
    contrast: Tensor  # (m,) weights that give the mean in group 1 minus that in group 0


@dataclass(frozen=True)
class Samples:
    """All sources in one whitened coordinate system, on one device.

    As in the paper, a classifier is fitted without a penalty and measured on its own rows. One
    that can memorise a source would find any two sources as far apart as can be. So where rows
    are scarce, classifiers are fitted with a ridge penalty, and measured on other people's rows.
    """

    whole: list[Sample]
    moments: Tensor  # (sources, d, d)
    folds: list[tuple[list[Sample], list[Sample]]]  # the rows to fit to, and those to measure on
    ridge: Tensor | None = None  # (d, d) the Hessian of the penalty
    noise: float = 0.0  # the standard error of a typical pair's difference in held-out error rates
    variance: float = 1.0  # of the mean feature, which the indicators of rare levels bring down

    @classmethod
    def of(cls, records: Records, device: str) -> Self:
        encoded, weight = features(records), _one_vote_a_person(records)
        count, columns = len(records.schema.sources), encoded.shape[1]
        if count > MAX_SOURCES or count * columns**2 > MAX_MOMENTS:
            raise InputError(
                f"{count} sources with {columns} encoded columns are too many to compare in pairs "
                f"(at most {MAX_SOURCES} sources, and sources x columns^2 up to {MAX_MOMENTS:,}). "
                "Merge sources, leave out columns, or use consensus."
            )
        rows = records.rows_by_source()
        distinct, copies = zip(*(_merged(encoded[r], records.group[r]) for r in rows), strict=True)

        def weighed(whole: np.ndarray, part: np.ndarray) -> list[Tensor]:
            return [
                _tensor(
                    _weights(copy_of, records.label[r], records.group[r], whole[r], part[r]), device
                )
                for r, copy_of in zip(rows, copies, strict=True)
            ]

        def samples(weights: list[Tensor]) -> list[Sample]:
            return [Sample(x, *fields) for x, fields in zip(inputs, weights, strict=True)]

        weights = weighed(weight, weight)
        whiten, inputs, moments = _whitened(distinct, [share for share, *_ in weights], device)
        whole, sizes = samples(weights), np.bincount(records.source, weight)
        if sizes.min() >= ROWS_A_COLUMN * columns:
            return cls(whole, moments, [(whole, whole)])
        # Multiples of the golden ratio spread any regular numbering of people evenly.
        fold = (records.person * (5**0.5 - 1) / 2 % 1 * _FOLDS).astype(int)
        folds = [
            (samples(weighed(weight - held, weight - held)), samples(weighed(weight, held)))
            for held in (weight * (fold == k) for k in range(_FOLDS))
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
        return cls(whole, moments, folds, ridge, noise, float(variance))


def _merged(encoded: Any, group: np.ndarray) -> tuple[Any, np.ndarray]:
    """The m distinct rows, ending in the group and a constant, and (n,) which each row equals."""
    parts = [encoded, np.column_stack([group, np.ones(len(group))])]
    inputs = sparse.hstack(parts, "csr") if sparse.issparse(encoded) else np.hstack(parts)
    probe = np.random.default_rng(0).normal(size=inputs.shape[1])
    _, first, copy_of = np.unique(inputs @ probe, return_index=True, return_inverse=True)
    return inputs[first].astype(np.float32), copy_of


def _weights(
    copy_of: np.ndarray, label: np.ndarray, group: np.ndarray, whole: np.ndarray, part: np.ndarray
) -> np.ndarray:
    """(5, m) the fields of `Sample` that are due to a `part` of the rows' `whole` weight (n,)."""
    share, sides = part / (whole.sum() or 1), np.bincount(group, whole, minlength=2)
    balanced = part / np.where(sides, sides, 1)[group] / 2
    contrast = balanced * (4 * group - 2) * sides.all()
    fields = share, share * label, balanced, group / np.bincount(copy_of)[copy_of], contrast
    return np.array([np.bincount(copy_of, field) for field in fields])


def _whitened(
    distinct: Sequence[Any], shares: list[Tensor], device: str
) -> tuple[Tensor, Sequence[Tensor | Product], Tensor]:
    """The map (features + 2, d), each source's inputs under it, and their moments."""
    if sparse.issparse(distinct[0]):
        pairs = zip(distinct, (share.cpu().double().numpy() for share in shares), strict=True)
        raw = torch.stack([_tensor((x.T @ (x * w[:, None])).toarray(), device) for x, w in pairs])
        whiten = whitener(raw.mean(0))
        products = [Product(Sparse.of(x, device), whiten) for x in distinct]
        return whiten, products, torch.stack([whiten.T @ moments @ whiten for moments in raw])

    def moments(inputs: list[Tensor]) -> Tensor:
        return torch.stack([x.T @ (w[:, None] * x) for x, w in zip(inputs, shares, strict=True)])

    inputs = [_tensor(x, device) for x in distinct]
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
