"""FLEA's three distances between sources (Iofinova, Konstantinov and Lampert 2022).

Each is an (N, N) symmetric matrix with a zero diagonal. Classifiers are logistic regressions.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vecdot

from fairlab.data.records import Records
from fairlab.defenses.pairs import compare, measure
from fairlab.defenses.samples import Sample, Samples
from fairlab.errors import InputError, Notice, suggest
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import code_digest, digest


def discrepancy(sources: Samples) -> Tensor:
    """How far a classifier's error on S can be from its error on T.

    The classifier is fitted to S, and to T with flipped labels, which is T with negated weights.
    Among many columns, some tell S from T, and then it errs unequally even if both are sound. So
    on held-out rows, only the errors count that one rule for both sources doesn't expect.
    """
    pairs = torch.combinations(torch.arange(len(sources.whole)))
    flipped, joint = (partial(_pair_loss, sign) for sign in (-1, 1))
    if sources.ridge is None:
        on_s, on_t = compare(sources, pairs, [flipped], _error, tolerance=1e-6)
    else:
        sources = replace(sources, ridge=sources.ridge * sources.variance)
        on_s, on_t = compare(sources, pairs, [flipped, joint], _unexpected_error, tolerance=1e-4)
    return _distance(on_t - on_s, sources.noise).clamp(max=1)


def disparity(sources: Samples) -> Tensor:
    """How far a classifier's parity gap on S can be from its gap on T.

    The classifier is fitted to tell the groups apart on S while it treats them alike on T.
    """
    pairs = (1 - torch.eye(len(sources.whole))).nonzero()
    on_s, on_t = compare(sources, pairs, [_group_loss_and_gap], _hard_gap, tolerance=1e-5).abs()
    # A held-out gap has twice the noise of an error rate, and would drown that in the sum.
    return _distance((on_s - on_t) / (2 if sources.noise else 1), sources.noise)


def disbalance(sources: Samples) -> Tensor:
    """How far the protected group's share of S is from its share of T."""
    share = torch.stack([rows.share.double() @ rows.group.double() for rows in sources.whole])
    return (share[:, None] - share).abs()


DISTANCES = {"discrepancy": discrepancy, "disparity": disparity, "disbalance": disbalance}


def distances(
    records: Records, names: Sequence[str], device: str, *, store: bool = True
) -> dict[str, np.ndarray]:
    """The named matrices. With `store`, each is computed once and then read from the cache."""
    if not names or (unknown := set(names) - set(DISTANCES)):
        wrong = min(unknown) if names else ""
        raise InputError(f"FLEA has no score {wrong!r}. {suggest(wrong, DISTANCES)}")
    classes, groups = len(records.schema.label_levels), len(records.schema.groups)
    if classes > 2 or groups != 2:
        raise InputError(
            f"FLEA's distances need a label of two values and two groups, and this data has "
            f"{classes} and {groups}. Give those, or use consensus, which takes any number."
        )
    sources = cache(lambda: Samples.of(records, device))

    def compute(name: str) -> Arrays:
        # Notices are stored with the matrix, so that a later run has the same doubts.
        with warnings.catch_warnings(record=True, action="always", category=Notice) as caught:
            matrix = DISTANCES[name](sources()).cpu().double().numpy()
        return {"matrix": matrix, "notices": np.array([str(w.message) for w in caught], str)}

    if store:
        code = code_digest("defenses", "fitting", "data")
        key = digest(*vars(records).values(), torch.device(device).type, torch.__version__, code)
        found = {name: cached(name, key, partial(compute, name)) for name in names}
    else:
        found = {name: compute(name) for name in names}
    for notice in dict.fromkeys(text for arrays in found.values() for text in arrays["notices"]):
        warnings.warn(str(notice), Notice, stacklevel=2)
    return {name: arrays["matrix"] for name, arrays in found.items()}


def _distance(excess: Tensor, noise: float) -> Tensor:
    """The larger of both directions, given the differences (N, N) that the classifiers sought."""
    if noise:  # on held-out rows, a difference that is small or has the wrong sign is chance
        excess = excess.relu() ** 3 / (excess**2 + (2 * noise) ** 2)
    return torch.maximum(excess.abs(), excess.abs().T)


def _cross_entropy(
    rows: Sample, w: Tensor, total: Tensor, positive: Tensor
) -> tuple[Tensor, Tensor]:
    """Its value (A,) and gradient (A, d), where `positive` of each row's `total` weight is 1."""
    # With p = sigmoid(z), a row adds negative * z - total * log(p). One buffer holds each in turn.
    z = (w @ rows.inputs.T).clamp_(-80, 80)
    linear, p = z @ (total - positive), z.sigmoid_()
    slope = torch.addcmul(-positive, p, total) @ rows.inputs
    return linear - p.log_() @ total, slope


def _label_loss(rows: Sample, w: Tensor) -> tuple[Tensor, Tensor]:
    return _cross_entropy(rows, w, rows.share, rows.positive)


def _pair_loss(
    sign: int, samples: list[Sample], s: Tensor, t: Tensor, w: Tensor
) -> tuple[Tensor, Tensor]:
    both = measure(samples, _label_loss, torch.cat([s, t]), torch.cat([w, sign * w]))
    (on_s, on_t), (slope_s, slope_t) = (part.chunk(2) for part in both)
    loss, slope = (on_s + on_t) / 2, (slope_s + sign * slope_t) / 2
    return torch.stack([loss, 0 * loss], 1), torch.stack([slope, 0 * slope], 1)


def _group_loss_and_gap(
    samples: list[Sample], s: Tensor, t: Tensor, w: Tensor
) -> tuple[Tensor, Tensor]:
    loss, loss_slope = measure(samples, _group_loss, s, w)
    gap, gap_slope = measure(samples, _soft_gap, t, w)
    return torch.stack([loss, gap], 1), torch.stack([loss_slope, gap_slope], 1)


def _group_loss(rows: Sample, w: Tensor) -> tuple[Tensor, Tensor]:
    return _cross_entropy(rows, w, rows.balanced, rows.balanced * rows.group)


def _soft_gap(rows: Sample, w: Tensor) -> tuple[Tensor, Tensor]:
    p = (w @ rows.inputs.T).clamp_(-30, 30).sigmoid_()
    return p @ rows.contrast, p.addcmul_(p, p, value=-1).mul_(rows.contrast) @ rows.inputs


def _hard_gap(rows: Sample, w: Tensor) -> tuple[Tensor]:
    return ((w @ rows.inputs.T).gt_(0) @ rows.contrast,)


def _error(rows: Sample, w: Tensor) -> tuple[Tensor]:
    return ((w @ rows.inputs.T).gt_(0) @ (rows.share - 2 * rows.positive) + rows.positive.sum(),)


def _unexpected_error(rows: Sample, w: Tensor) -> tuple[Tensor]:
    """The first classifier's error, less what it would be if the second had drawn the labels."""
    logits, joint = (half @ rows.inputs.T for half in w.chunk(2, dim=1))
    return (vecdot(logits.sign_(), joint.sigmoid_() * rows.share - rows.positive),)
