"""The inputs as defenses see them: a matrix made without labels, which no attack on them shapes."""

import numpy as np
from scipy.sparse import csr_array

from fairlab.data.encoding import Encoder
from fairlab.data.records import Records

IMAGE_WIDTH = 16
_GRID = 24


def features(records: Records) -> np.ndarray | csr_array:
    """(n, d) float32 without the group: centred, or sparse if the table has wide categories.

    There are no ranks among them, since FLEA's classifiers are linear in the inputs.
    """
    if records.are_images:
        return _principal_components(_thumbnails(records.inputs))
    encoder = Encoder.fit(records, with_group=False, with_ranks=False)
    return (encoder.sparse if encoder.is_wide else encoder)(records.inputs, records.group)


def _thumbnails(images: np.ndarray) -> np.ndarray:
    """Small grey copies, each standardised to take out exposure and contrast."""
    size = images.shape[1]
    edges = np.unique(np.arange(_GRID) * size // _GRID)
    cell = np.diff(edges, append=size)
    pool = (np.repeat(np.eye(len(edges)), cell, axis=0) / cell).astype(np.float32)
    thumbnails = np.empty((len(images), len(edges) ** 2), np.float32)
    for start in range(0, len(images), 256):
        block = np.asarray(images[start : start + 256])
        grey = (pool.T @ (block @ np.ones(3, np.float32)) @ pool).reshape(len(block), -1)
        grey = (grey - grey.mean(1, keepdims=True)) / (grey.std(1, keepdims=True) + 1)
        thumbnails[start : start + 256] = grey
    return thumbnails


def _principal_components(points: np.ndarray) -> np.ndarray:
    points -= points.mean(0)
    _, axes = np.linalg.eigh(points.T @ points)
    return points @ axes[:, -IMAGE_WIDTH:]
