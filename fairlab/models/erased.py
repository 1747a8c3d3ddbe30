"""The backbone that `erase` leaves: a network, and then an erasure of its features."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fairlab.erasure.erasure import Erasure
from fairlab.erasure.fitted import Fitted
from fairlab.fitting.rule import Rule

MAX_LOGIT = 12  # so that a finite threshold can overrule any logit


class Erased(Fitted):
    """The network's features without the group. Until it is fitted, they pass unchanged.

    A rule for a gap gives each row a threshold that depends on its estimated group. The features
    are moved by that much, so the head decides by them alone, and the probes see all that it does.
    """

    prices: Tensor  # (groups,) and
    threshold: Tensor  # () of the rule
    readout: Tensor  # (width + 1,) the head's weights and bias
    direction: Tensor  # (width,) a move that raises the head's logit by 1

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
            features = features.to(self.direction.dtype)
            erased = self.erasure(features)
            if len(self.prices):
                logits = erased @ self.readout[:-1] + self.readout[-1]
                ruled = logits.clamp(-MAX_LOGIT, MAX_LOGIT) - self._thresholds(features)
                erased = erased + (ruled - logits)[:, None] * self.direction
            return erased

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        """In here, `forward` returns the network's own features."""
        self._is_on = False
        try:
            yield
        finally:
            self._is_on = True

    def follow(self, rule: Rule, head: nn.Linear, erased: Tensor) -> None:
        """Adopt a rule on the head's logits, clipped at `MAX_LOGIT`, given some `erased` rows."""
        self.readout = torch.cat([head.weight[0], head.bias]).detach().to(erased)
        # Along the features' regression on the logit, so that no faint direction is stirred up.
        centred = erased - erased.mean(0)
        direction = centred.T @ (centred @ self.readout[:-1])
        self.direction = direction / (direction @ self.readout[:-1]).clamp_min(1e-20)
        self.prices = erased.new_tensor(
            [] if rule.prices is None else np.diff(rule.prices)[:, 0, 0]
        )
        self.threshold = erased.new_zeros(())

    def _thresholds(self, features: Tensor) -> Tensor:
        """(n,) the logits at which `Rule.scores` is 0, under demographic parity."""
        price = self.erasure.posterior(features) @ self.prices
        share = self.threshold.sigmoid()
        probability = share * (1 + price.clamp(min=0)) + (1 - share) * price.clamp(max=0)
        return probability.logit(eps=1e-6)
