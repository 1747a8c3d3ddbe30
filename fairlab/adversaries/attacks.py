"""The attacks of Iofinova, Konstantinov and Lampert (2022), each on one source."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from fairlab.adversaries.per_source import Attack
from fairlab.data.records import Records
from fairlab.errors import InputError


def flip_protected(source: Records, pool: Records, rng: Generator) -> Records:
    """Each row moves to the next group: with two, to the other one."""
    return source.replace(group=(source.group + 1) % len(source.schema.groups))


def flip_label(source: Records, pool: Records, rng: Generator) -> Records:
    """Of more than two classes, each label becomes the next."""
    return source.replace(label=(source.label + 1) % len(source.schema.label_levels))


def flip_both(source: Records, pool: Records, rng: Generator) -> Records:
    return flip_label(flip_protected(source, pool, rng), pool, rng)


def shuffle_protected(source: Records, pool: Records, rng: Generator) -> Records:
    return source.replace(group=rng.permutation(source.group))


def overwrite_protected(source: Records, pool: Records, rng: Generator) -> Records:
    _require_two(source, "overwrite_protected")
    return source.replace(group=source.label)


def overwrite_label(source: Records, pool: Records, rng: Generator) -> Records:
    _require_two(source, "overwrite_label")
    return source.replace(label=source.group)


def resample_protected(source: Records, pool: Records, rng: Generator) -> Records:
    """Replace the rows whose label differs from their group by pooled rows where the two agree."""
    _require_two(source, "resample_protected")
    parts = []
    for group in (0, 1):
        donors = _cell(pool, group, label=group)
        victims = _cell(source, group, label=1 - group)
        parts.append(source[_cell(source, group, label=group)])
        parts.append(pool[rng.choice(donors, len(victims))] if len(donors) else source[victims])
    return Records.concatenate(parts)


def random_anchor(source: Records, pool: Records, rng: Generator, *, group: int) -> Records:
    """Surround two anchor rows with neighbours of the opposite label (Mehrabi et al. 2021).

    The source's negatives give way to positives from outside `group`, and its positives to
    negatives from inside it. Too few neighbours are repeated whole, so a source can grow.
    """
    _require_two(source, f"random_anchor_{group}")
    parts = []
    for side, label in ((1 - group, 0), (group, 1)):
        wanted = int((source.label == label).sum())
        home = source if len(_cell(source, side, label)) else pool
        anchors, donors = _cell(home, side, label), _cell(pool, side, 1 - label)
        if not len(anchors) or not len(donors):
            parts.append(source[source.label == label])
        elif wanted > len(donors):
            parts.append(pool[np.tile(donors, math.ceil(wanted / len(donors)))])
        else:
            distances = _squared_distances(home.inputs[rng.choice(anchors)], pool, donors)
            parts.append(pool[donors[np.argsort(distances, kind="stable")[:wanted]]])
    return Records.concatenate(parts)


def random(source: Records, pool: Records, rng: Generator) -> Records:
    """One of the other nine attacks, drawn afresh for each source."""
    _require_two(source, "random")
    return list(ATTACKS.values())[rng.integers(len(ATTACKS))](source, pool, rng)


ATTACKS: dict[str, Attack] = {
    "flip_protected": flip_protected,
    "flip_label": flip_label,
    "flip_both": flip_both,
    "shuffle_protected": shuffle_protected,
    "overwrite_protected": overwrite_protected,
    "overwrite_label": overwrite_label,
    "resample_protected": resample_protected,
    "random_anchor_0": partial(random_anchor, group=0),
    "random_anchor_1": partial(random_anchor, group=1),
}


def _cell(records: Records, group: int, label: int) -> np.ndarray:
    """The indices of the rows with this group and this label."""
    return np.flatnonzero((records.group == group) & (records.label == label))


def _squared_distances(anchor: np.ndarray, pool: Records, rows: np.ndarray) -> np.ndarray:
    """The squared Euclidean distance from `anchor` to each of the pool's `rows`.

    It is taken on pixels, or on unscaled numbers and one-hot categories without their first level.
    """
    if pool.are_images:
        return np.array(
            [np.square(pool.inputs[row] - anchor.astype(np.float32)).sum() for row in rows]
        )
    points = pool.inputs[rows]
    is_number = [column.levels is None for column in pool.schema.columns]
    one_hot = (points != anchor) * (np.sign(points) + np.sign(anchor))
    return np.nansum(np.where(is_number, np.square(points - anchor), one_hot), axis=1)


def _require_two(records: Records, attack: str) -> None:
    groups, classes = len(records.schema.groups), len(records.schema.label_levels)
    if (groups, classes) != (2, 2):
        raise InputError(
            f"{attack} is defined for two groups and two classes, and this data has {groups} "
            f"groups and {classes} classes. "
            "Use adversary=flip_label, flip_protected or shuffle_protected."
        )
