"""How well the protected group can be read from a representation, on people it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from fairlab.data.splits import deal_folds
from fairlab.evaluation.probes import PROBES, guess_groups
from fairlab.evaluation.separation import CHANCE, Separation, separation
from fairlab.seeds import stream

MIN_PEOPLE = 3  # a group is measured only if it has this many people among the test rows
MAX_ROWS = 20_000  # a group with more rows than this in one split is sampled
_VALIDATION = -1  # the number of the held-out part that consists of the validation rows


@dataclass(frozen=True)
class Probed:
    """One split's representation, with the true groups even where an adversary changed them."""

    features: np.ndarray  # (n, width)
    group: np.ndarray  # (n,)
    label: np.ndarray | None  # (n,)
    person: np.ndarray  # (n,)

    def __getitem__(self, rows: np.ndarray) -> Self:
        label = None if self.label is None else self.label[rows]
        return type(self)(self.features[rows], self.group[rows], label, self.person[rows])


@dataclass(frozen=True)
class Leakage:
    """Balanced accuracies at telling apart the two groups that the features reveal most clearly."""

    worst: float  # the highest of all probes
    interval: tuple[float, float]  # the 95% interval for `worst`
    chance: float
    width: int
    pair: tuple[Any, Any]  # those two groups
    linear: float
    mlp: float
    knn: float
    trees: float
    quadratic: float
    seen: float | None  # the highest of the probes that trained on the method's own rows
    unseen: float  # and of those that trained on rows it never saw
    label_only: float | None  # a probe that sees nothing but the true label
    validation_worst: float | None  # `worst` on the validation rows, by which to choose a model


def probe_splits(
    train: Probed | None,
    test: Probed,
    validation: Probed | None,
    *,
    names: Sequence[Any],
    seed: int,
    device: torch.device | str,
) -> Leakage | None:
    """Train fresh probes and score them on `test`. None unless two groups can be measured.

    `train` holds the rows that the representation was fitted to. They can flatter it, since they
    may have been bent to look independent of the group. So a second set of probes trains on the
    held-out people. Those are cut into three parts, and each is guessed by probes that trained on
    the other two.
    """
    rng, groups = stream(seed, "probes"), len(names)
    people = np.bincount(np.unique([test.group, test.person], axis=1)[0], minlength=groups)
    measured = np.flatnonzero(people >= MIN_PEOPLE)
    if len(measured) < 2:
        return None
    origin = np.nan_to_num(np.median(test.features[:1001], axis=0), posinf=0, neginf=0)
    train, validation = (s and _sample(s, measured, origin, rng) for s in (train, validation))
    held_out, part = _three_parts(_sample(test, measured, origin, rng), validation, rng)

    def guess(training: Probed, queries: np.ndarray) -> np.ndarray:
        rows = training.features, training.group, training.person
        return guess_groups(*rows, queries, groups=groups, rng=rng, device=torch.device(device))

    likelihoods = np.empty((len(PROBES), len(part), groups), np.float32)
    for guessed in (part == index for index in np.unique(part)):
        likelihoods[:, guessed] = guess(held_out[~guessed], held_out.features[guessed])
    if train is not None:
        likelihoods = np.concatenate([likelihoods, guess(train, held_out.features)])

    def score(rows: np.ndarray) -> Separation:
        return separation(likelihoods[:, rows], held_out.group[rows], held_out.person[rows])

    validating = part == _VALIDATION
    validation_worst = None
    if len(np.unique(held_out.group[validating])) > 1:
        found = score(validating)
        validation_worst = float(found.accuracy[:, found.clearest].max())

    found = score(~validating)
    pair = found.pairs[found.clearest]
    accuracy = found.accuracy[:, found.clearest].reshape(-1, len(PROBES))  # unseen, then seen
    return Leakage(
        worst=float(accuracy.max()),
        interval=found.interval(found.clearest),
        chance=CHANCE,
        width=test.features.shape[1],
        pair=(names[pair[0]], names[pair[1]]),
        **dict(zip(PROBES, accuracy.max(0).tolist(), strict=True)),
        seen=None if train is None else float(accuracy[1].max()),
        unseen=float(accuracy[0].max()),
        label_only=_label_only(test[np.isin(test.group, pair)]),
        validation_worst=validation_worst,
    )


def _sample(
    split: Probed, measured: np.ndarray, origin: np.ndarray, rng: np.random.Generator
) -> Probed:
    """At most `MAX_ROWS` rows of each measured group, as finite single-precision numbers.

    They are taken relative to `origin` (width,), or a large offset would round the signal away.
    """
    rows = [rng.permutation(np.flatnonzero(split.group == group))[:MAX_ROWS] for group in measured]
    split = split[np.sort(np.concatenate(rows))]
    features = (split.features - origin).astype(np.float32, copy=False)
    return replace(split, features=np.nan_to_num(features, copy=False))


def _three_parts(
    test: Probed, validation: Probed | None, rng: np.random.Generator
) -> tuple[Probed, np.ndarray]:
    """All held-out rows, and each one's part: the validation rows, or some of the test people."""
    if validation is None or not len(validation.group):
        return test, deal_folds(test.person, 3, rng, [test.group])
    features, group, who = (
        np.concatenate([getattr(test, name), getattr(validation, name)])
        for name in ("features", "group", "person")
    )
    half = deal_folds(test.person, 2, rng, [test.group])
    return Probed(features, group, None, who), np.r_[half, [_VALIDATION] * len(validation.group)]


def _label_only(pair: Probed) -> float | None:
    """The label tells two groups apart by half the total variation between their labels."""
    if pair.label is None:
        return None
    labels = (pair.label[pair.group == group] for group in np.unique(pair.group))
    first, second = (np.bincount(own, minlength=pair.label.max() + 1) / len(own) for own in labels)
    return float(CHANCE + np.abs(first - second).sum() / 4)
