"""Splits a model's logits into a part for each input, which add up with no remainder.

Parts are arrays (n, K, inputs + 1). The last is the baseline, which no input accounts for.
"""

from typing import Any

import numpy as np
from scipy.special import exprel, log_softmax, logsumexp

from fairlab.data.encoding import Encoder
from fairlab.errors import InputError
from fairlab.fitting.boosting import Trees
from fairlab.fitting.cross_fitting import Constant
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.recipe import Blend

BASELINE, RULE, GROUP = "(baseline)", "(rule)", "(group)"


def logit_parts(scorer: Any, features: Any, encoder: Encoder) -> np.ndarray:
    """For the `features` that `encoder` gave."""
    rows, inputs = features.shape[0], len(encoder.codes)
    if isinstance(scorer, Trees):
        parts = np.reshape(scorer.contributions(features), (rows, -1, inputs + 1))
        return parts if parts.shape[1] > 1 else np.hstack([np.zeros_like(parts), parts])
    if isinstance(scorer, Logistic):
        if scorer.encoder:
            encoder, features = scorer.encoder, scorer.encoder.features(features)
        weights, bias = scorer.path[-1][:-1], scorer.path[-1][-1]
        owned = encoder.owners[:, None] == np.arange(inputs + 1)
        parts = np.stack([features @ (owned * each[:, None]) for each in weights.T], axis=1)
        parts[:, :, -1] = bias
        return parts
    if isinstance(scorer, Blend):
        both = (logit_parts(each, features, encoder) for each in (scorer.first, scorer.linear))
        mixed = np.stack([_log_chances(parts) for parts in both], axis=2)
        mixed[..., -1] += np.log([1 - scorer.share, scorer.share])
        return _log_sum(mixed)
    if isinstance(scorer, Constant):
        return scorer.logits(features)[:, :, None] * np.eye(inputs + 1)[-1]
    raise InputError("Your own estimator can't be explained. Leave `estimator` out.")


def group_parts(scorer: Any, features: Any, encoder: Encoder, groups: int) -> np.ndarray:
    """The parts (n, groups, inputs + 1) of a model whose classes may be label x group."""
    parts = logit_parts(scorer, features, encoder)
    return _log_sum(parts.reshape(len(parts), -1, groups, parts.shape[-1]).swapaxes(1, 2))


def contrast(scores: np.ndarray) -> np.ndarray:
    """(n, K), with 1 for each row's best class and -1 for its second best."""
    best, second = np.argsort(-scores, axis=1, kind="stable").T[:2]
    return np.eye(scores.shape[1])[best] - np.eye(scores.shape[1])[second]


def _log_chances(parts: np.ndarray) -> np.ndarray:
    return parts - _log_sum(parts)[:, None]


def _log_sum(parts: np.ndarray) -> np.ndarray:
    """The parts of log(sum(exp(z))), given those (..., terms, inputs + 1) of its terms z.

    The sum moves from its baseline by a weighted mean of the terms' moves, exactly, if each weight
    is the logarithmic mean of that term's share before and after (Sato 1976, Vartia 1976).
    """
    before, after = log_softmax(parts[..., -1], -1), log_softmax(parts.sum(-1), -1)
    weight = np.exp(np.maximum(before, after)) * exprel(-np.abs(after - before))
    found = np.einsum("...t,...ti->...i", weight / weight.sum(-1, keepdims=True), parts)
    found[..., -1] = logsumexp(parts[..., -1], -1)
    return found
