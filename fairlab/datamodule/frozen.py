"""The features of a frozen network, computed once for each picture and kept for later runs."""

from typing import Any

import numpy as np
import torch

from fairlab.data.records import Dataset
from fairlab.models.classifier import as_input
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import digest

_CHUNK = 32  # pictures in one forward pass


class FrozenFeatures:
    """Remembers what `backbone.extract` made of each picture, by the picture's contents.

    The first call takes the whole dataset's from the cache, so runs with any split share them.
    """

    def __init__(self, backbone: Any, dataset: Dataset) -> None:
        self.backbone = backbone
        self.known: dict[str, np.ndarray] = {}
        self._unread = [rows.inputs for rows in (dataset.records, dataset.test) if rows]

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """(n, h, w, 3) uint8 -> (n, width) float32."""
        while self._unread:
            self._recall(self._unread.pop())
        return self._features(pictures, list(map(digest, pictures)))

    def _recall(self, pictures: np.ndarray) -> None:
        keys = list(map(digest, pictures))

        def compute() -> Arrays:
            return {"features": self._features(pictures, keys)}

        # The network is known by what it makes of a few pictures, which any change to its
        # weights, its code or its device would alter.
        key = digest(keys, self._features(pictures, keys[:_CHUNK]))
        self.known.update(zip(keys, cached("features", key, compute)["features"], strict=True))

    @torch.no_grad()
    def _features(self, pictures: np.ndarray, keys: list[str]) -> np.ndarray:
        """Those of the first pictures, whose digests are `keys`."""
        new = list({key: row for row, key in enumerate(keys) if key not in self.known}.values())
        device = next(self.backbone.parameters()).device
        for start in range(0, len(new), _CHUNK):
            rows = new[start : start + _CHUNK]
            chunk = torch.from_numpy(np.asarray(pictures[rows]))
            features = self.backbone.extract(as_input(chunk.to(device)))
            self.known.update(
                zip((keys[row] for row in rows), features.float().cpu().numpy(), strict=True)
            )
        return np.stack([self.known[key] for key in keys])
