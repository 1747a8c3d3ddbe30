"""The backbone that `erase` leaves: a network, and then an erasure of its features."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from fairlab.erasure.erasure import Erasure
from fairlab.erasure.fitted import Fitted

_MAX_LOGIT = 12


class Erased(Fitted):
    """The network's features without the group. Until it is fitted, they pass unchanged.

    A model of fairlab 0.2 may hold a rule's `prices`, by which its features are then moved.
    """

    prices: Tensor  # (groups,) and
    threshold: Tensor  # () of that rule
    readout: Tensor  # (width + 1,) the head's weights and bias
    direction: Tensor  # (width,) the move that raises the head's logit by 1

    def __init__(self, network: nn.Module, width: int) -> None:
        super().__init__()
        self.network, self.width, self.erasure = network, width, Erasure()
        self._is_on = True

    def forward(self, inputs: Tensor) -> Tensor:
        """What `network` reads -> (n, width)."""
        features = self.network(inputs)
        return self.erase(features) if self.erasure.is_fitted and self._is_on else features

    def erase(self, features: Tensor) -> Tensor:
        """The network's features (n, width) -> what the head reads (n, width)."""
        with torch.autocast(features.device.type, enabled=False):
            erased = self.erasure(features := features.to(self.direction.dtype))
            if not len(self.prices):
                return erased
            price, share = self.erasure.posterior(features) @ self.prices, self.threshold.sigmoid()
            least = share * (1 + price.clamp(min=0)) + (1 - share) * price.clamp(max=0)
            logits = erased @ self.readout[:-1] + self.readout[-1]
            ruled = logits.clamp(-_MAX_LOGIT, _MAX_LOGIT) - least.logit(eps=1e-6)
            return erased + (ruled - logits)[:, None] * self.direction

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        """In here, `forward` returns the network's own features."""
        self._is_on = False
        try:
            yield
        finally:
            self._is_on = True
