"""Estimates each row's group, so that new rows need no label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from fairlab.erasure.fitted import Fitted

FOLDS = 5
RIDGES = (1e-6, 1e-3, 0.03, 1.0)
HIDDEN = 64
SHARPNESS = 2  # a soft blend of the groups' maps would move every row too little


@dataclass(frozen=True)
class Belief:
    """The estimated groups of n rows."""

    posterior: Tensor  # (n, groups)
    membership: Tensor  # (n, groups) how far a row follows each group's map

    @cached_property
    def basis(self) -> Tensor:
        """The memberships beside the doubt, by which the posterior differs: (n, 2 groups)."""
        return torch.cat([self.membership, self.posterior - self.membership], 1)

    @cached_property
    def sizes(self) -> Tensor:
        """Each group's number of rows (groups,)."""
        return self.membership.sum(0).clamp_min(1e-6)

    @cached_property
    def mass(self) -> Tensor:
        """Each group's distribution over the rows: (groups, n)."""
        return (self.membership / self.sizes).T


class Guess(Fitted):
    """The groups' logits: a calibrated ridge regression, plus a hidden layer if that helps."""

    weight: Tensor  # (width, groups)
    bias: Tensor  # (groups,)
    hidden_weight: Tensor  # (width, HIDDEN)
    hidden_bias: Tensor  # (HIDDEN,)
    output_weight: Tensor  # (HIDDEN, groups)
    offset: Tensor  # (groups,) makes the memberships as frequent as the groups

    def logits(self, x: Tensor) -> Tensor:
        """(n, width) standardised features -> (n, groups)."""
        hidden = torch.addmm(self.hidden_bias, x, self.hidden_weight).relu()
        return torch.addmm(self.bias, x, self.weight) + hidden @ self.output_weight

    def forward(self, x: Tensor) -> Belief:
        """The posterior, and the membership, which is the posterior sharpened."""
        logits = self.logits(x)
        return Belief(logits.softmax(1), (SHARPNESS * logits + self.offset).softmax(1))

    def fit(self, x: Tensor, group: Tensor, fold: Tensor) -> None:
        """Every choice is made on the people of another `fold` (n,)."""
        truth, gram = one_hot(group).to(x.dtype), x.T @ x / len(x)
        ridge, coefficients, scores = _ridge(x, gram, truth - truth.mean(0), fold)
        mixing, self.bias = _calibrate(scores, group)
        self.weight = coefficients @ mixing

        # The hidden layer reads the features whitened as far as the ridge trusts them.
        ridge = max(ridge, 1e-4, 1e-6 * len(gram))  # above the rounding errors in `gram`
        root = torch.linalg.cholesky(_ridged(gram, ridge))
        whiten = torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False).T
        self._fit_hidden(x @ whiten, scores @ mixing + self.bias, truth, fold == 0)
        self.hidden_weight = whiten @ self.hidden_weight

        sharp, self.offset = SHARPNESS * self.logits(x), torch.zeros_like(self.bias)
        for _ in range(50):  # Sinkhorn's iteration
            found = (sharp + self.offset).softmax(1).mean(0)
            self.offset += (truth.mean(0) / found.clamp_min(1e-12)).log()

    def _fit_hidden(self, x: Tensor, base: Tensor, truth: Tensor, held_out: Tensor) -> None:
        """Learn what the logits `base` miss, for as long as that helps the `held_out` rows."""
        first = nn.Linear(x.shape[1], HIDDEN, device=x.device, dtype=x.dtype)
        last = x.new_zeros(HIDDEN, base.shape[1], requires_grad=True)  # so it starts as nothing
        optimizer = torch.optim.AdamW([*first.parameters(), last], 3e-3, weight_decay=0.1)

        def loss(rows: Tensor) -> Tensor:
            return cross_entropy(base[rows] + first(x[rows]).relu() @ last, truth[rows])

        losses = []
        for stage in range(12):
            losses.append(float(loss(held_out)))
            if (best := np.argmin(losses)) == stage:
                self.hidden_weight, self.hidden_bias = first.weight.T.clone(), first.bias.clone()
                self.output_weight = last.clone()
            if stage - best == 2 or held_out.sum() < 20 or held_out.all():  # or too few to tell
                break
            with torch.enable_grad():
                for batch in torch.multinomial(1.0 * ~held_out, 40 * 256, True).view(40, -1):
                    optimizer.zero_grad()
                    loss(batch).backward()
                    optimizer.step()


def _ridge(x: Tensor, gram: Tensor, target: Tensor, fold: Tensor) -> tuple[float, Tensor, Tensor]:
    """The best of `RIDGES`, its coefficients (width, groups) and out-of-fold scores (n, groups)."""
    moment, scores = x.T @ target / len(x), x.new_zeros(len(RIDGES), *target.shape)
    for out in (fold == index for index in range(FOLDS)):
        own = x[out].T / len(x)
        other_gram, other_moment = gram - own @ x[out], moment - own @ target[out]
        for ridge, found in zip(RIDGES, scores, strict=True):
            found[out] = x[out] @ torch.linalg.solve(_ridged(other_gram, ridge), other_moment)
    best = int((scores - target).square().sum((1, 2)).argmin())
    return RIDGES[best], torch.linalg.solve(_ridged(gram, RIDGES[best]), moment), scores[best]


def _ridged(gram: Tensor, ridge: float) -> Tensor:
    return gram.diagonal_scatter(gram.diagonal() + ridge).T  # by column, as LAPACK reads it


def _calibrate(scores: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
    """A multinomial logistic regression on the scores: (groups, groups) and (groups,)."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    spread = scores.square().mean(0).sqrt() + 1e-6
    model = LogisticRegression(C=1e4 / len(scores), max_iter=1000)
    model.fit((scores / spread).cpu().double(), group.cpu())
    # Of two groups, the first has no weights of its own.
    fitted = scores.new_zeros(len(spread), len(spread) + 1)
    fitted[-len(model.coef_) :] = scores.new_tensor(np.c_[model.coef_, model.intercept_])
    return fitted[:, :-1].T / spread[:, None], fitted[:, -1].clone()
