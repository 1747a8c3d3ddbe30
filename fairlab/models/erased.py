"""The backbone that `erase` leaves: a network, and then an erasure of its features."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from fairlab.erasure.erasure import Erasure
from fairlab.erasure.fitted import Fitted
from fairlab.fitting.rule import Rule
from fairlab.models.classifier import as_outputs

MAX_LOGIT = 12  # so that a finite threshold can overrule any logit


class Erased(Fitted):
    """The network's features without the group. Until it is fitted, they pass unchanged.

    A rule for a gap shifts each row's logits by its estimated group. The features
    are moved by that much, so the head decides by them alone, and the probes see all that it does.
    """

    prices: Tensor  # (groups, outputs) and
    threshold: Tensor  # () of the rule
    readout: Tensor  # (width + 1, outputs) the head's weights and bias
    direction: Tensor  # (outputs, width) the moves that raise each of the head's logits by 1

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
                readout = self.readout.view(self.width + 1, -1)
                logits = erased @ readout[:-1] + readout[-1]
                ruled = self._ruled(logits.clamp(-MAX_LOGIT, MAX_LOGIT), features)
                erased = erased + (ruled - logits) @ self.direction.view(-1, self.width)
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
        self.readout = torch.cat([head.weight.T, head.bias[None]]).detach().to(erased)
        # Along the features' regression on the logits, so that no faint direction is stirred up.
        centred = erased - erased.mean(0)
        moves = (centred @ self.readout[:-1]).T @ centred
        self.direction = torch.linalg.pinv(moves @ self.readout[:-1], rtol=1e-5) @ moves
        self.prices = erased.new_tensor(
            [] if rule.prices is None else as_outputs(rule.prices[:, 0])
        )
        self.threshold = erased.new_zeros(())

    def _ruled(self, logits: Tensor, features: Tensor) -> Tensor:
        """Logits (n, outputs) that decide as the rule does. A single one only shifts."""
        price = self.erasure.posterior(features) @ self.prices.view(len(self.prices), -1)
        if logits.shape[1] > 1:
            scores = (logits.softmax(1) + price.amax(1, keepdim=True) - price + 1e-30).log()
            return scores - scores.mean(1, keepdim=True)
        share = self.threshold.sigmoid()
        probability = share * (1 + price.clamp(min=0)) + (1 - share) * price.clamp(max=0)
        return logits - probability.logit(eps=1e-6)
