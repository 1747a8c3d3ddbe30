"""The features of a frozen network, computed once for each picture."""

from typing import Any

import numpy as np
import torch

from fairlab.models.classifier import as_input
from fairlab.store.digests import digest

_CHUNK = 32  # pictures in one forward pass


class FrozenFeatures:
    """Remembers what `backbone.extract` made of each picture, by the picture's contents."""

    def __init__(self, backbone: Any) -> None:
        self.backbone = backbone
        self.known: dict[str, np.ndarray] = {}

    @torch.no_grad()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """(n, h, w, 3) uint8 -> (n, width) float32."""
        keys = [digest(picture) for picture in pictures]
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
