"""Drawn faces with LFWA's joint distribution of smile and gender, for use without a download."""

import numpy as np

from fairlab.data.builtin.lfwa import statistics
from fairlab.data.records import Dataset, Framing, Records, Schema
from fairlab.errors import InputError
from fairlab.seeds import stream
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import code_digest, digest
from fairlab.traits import declare

LFWA_COUNTS = np.array([[6704, 3477], [1007, 1955]])  # male, female x not smiling, smiling
PHOTOS_A_PERSON = 3  # on average


@declare(yields="pictures")
def load(rows: int = 2000, size: int = 24) -> Dataset:
    """The mouth shows the smile and the hair the gender, each with some overlap."""
    if not isinstance(rows, int) or not isinstance(size, int) or rows < 1 or size < 8:
        raise InputError("toy_faces needs a dataset.rows of 1 or more and a size of 8 or more.")
    key = digest(code_digest("data/builtin/toy_faces.py"), rows, size)
    levels, groups = ("not Smiling", "Smiling"), ("male", "female")
    schema = Schema("Smiling", levels, "gender", groups, framing=Framing(size))
    arrays = cached("toy_faces", key, lambda: _generate(rows, size), subject=(rows, size))
    records = Records.of(schema, **arrays)
    return Dataset(records, generated=True, notes=statistics(records))


def _generate(rows: int, size: int) -> Arrays:
    rng = stream(0, "toy_faces")
    shares = LFWA_COUNTS.cumsum() / LFWA_COUNTS.sum()
    cell = np.searchsorted(shares, (rng.permutation(rows) + 0.5) / rows)
    female, smiling = np.divmod(cell, 2)
    people = np.ceil(np.bincount(female) / PHOTOS_A_PERSON).astype(int)
    _, person = np.unique(2 * rng.integers(people[female]) + female, return_inverse=True)
    traits = rng.random((rows, 3))[person]
    blocks = [slice(start, start + 256) for start in range(0, rows, 256)]
    inputs = np.concatenate([_draw(female[b], smiling[b], traits[b], size, rng) for b in blocks])
    return {"inputs": inputs, "label": smiling, "group": female, "person": person}


def _draw(
    female: np.ndarray, smiling: np.ndarray, traits: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Pictures (n, size, size, 3) in uint8. `traits` (n, 3) are each person's, from 0 to 1."""
    n = len(female)
    female, smiling, skin, hair, length = (
        values.reshape(n, 1, 1, 1) for values in (female, smiling, *traits.T)
    )
    shift_x, shift_y, mood = rng.normal(size=(3, n, 1, 1, 1))
    axis = np.linspace(-1, 1, size)
    x, y = axis[:, None] + 0.05 * shift_x, axis[:, None, None] + 0.05 * shift_y
    hair_end = 0.8 * (female + 1.15 * length) - 0.7
    grin = 0.8 * smiling + 0.25 * mood - 0.1
    teeth = 0.05 + 0.13 * grin.clip(0)
    mouth = np.abs(y - 0.45 + 1.6 * grin * x**2)
    layers = [  # each shape is the region where its first entry is negative
        (np.maximum(np.hypot(x, y / 1.15) - 0.85, y - hair_end), (0.1 + hair) * [0.4, 0.25, 0.1]),
        (np.hypot(x, (y - 0.1) / 1.25) - 0.6, (0.6 + 0.4 * skin) * [0.95, 0.75, 0.6]),
        (np.hypot(np.abs(x) - 0.25, y + 0.12) - 0.09, np.array([0.1, 0.1, 0.15])),
        (np.maximum(mouth - teeth, np.abs(x) - 0.36), np.array([0.6, 0.1, 0.15])),
        (np.maximum(mouth - teeth + 0.08, np.abs(x) - 0.28), np.ones(3)),
    ]
    image = rng.uniform(0.55, 0.95, (n, 1, 1, 3))
    for distance, colour in layers:
        image = image + (0.5 - distance * size / 2).clip(0, 1) * (colour - image)
    return (255 * (image + rng.normal(0, 0.03, image.shape)).clip(0, 1)).astype(np.uint8)
