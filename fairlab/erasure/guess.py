"""Estimates each row's group, so that new rows need no label."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from fairlab.erasure.fitted import Fitted

FOLDS = 5
RIDGES = (1e-6, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0)
HIDDEN = 64
SHARPNESS = 2  # a soft blend of the groups' maps would move every row too little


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

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior (n, groups), and the membership, which is the posterior sharpened."""
        logits = self.logits(x)
        return logits.softmax(1), (SHARPNESS * logits + self.offset).softmax(1)

    def fit(self, x: Tensor, group: Tensor, weight: Tensor, fold: Tensor) -> None:
        """`weight` (n,) sums to 1. Every choice is made on people of another `fold` (n,)."""
        truth = one_hot(group).to(x.dtype)
        shares = weight @ truth
        gram = x.T @ (x * weight[:, None])
        ridge, coefficients, scores = _ridge(x, gram, truth - shares, weight, fold)
        mixing, self.bias = _calibrate(scores, group, weight)
        self.weight = coefficients @ mixing

        # The hidden layer reads the features whitened as far as the ridge trusts them.
        ridge = max(ridge, 1e-4, 1e-6 * len(gram))  # above the rounding errors in `gram`
        root = torch.linalg.cholesky(_ridged(gram, ridge))
        whiten = torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False).T
        whiten /= (1 - ridge * whiten.square().sum(0).mean()).clamp_min(1e-6).sqrt()
        stages = _train_hidden(x, whiten, scores @ mixing + self.bias, truth, weight, fold == 0)
        _, *hidden = min(stages, key=lambda stage: stage[0])
        self.hidden_weight, self.hidden_bias, self.output_weight = hidden

        sharp, self.offset = SHARPNESS * self.logits(x), torch.zeros_like(shares)
        for _ in range(50):  # Sinkhorn's iteration
            found = weight @ (sharp + self.offset).softmax(1)
            self.offset += (shares / found.clamp_min(1e-12)).log()


def _ridge(
    x: Tensor, gram: Tensor, target: Tensor, weight: Tensor, fold: Tensor
) -> tuple[float, Tensor, Tensor]:
    """The best of `RIDGES`, its coefficients (width, groups) and out-of-fold scores (n, groups).

    A solution costs the cube of the width, so the worse half of the ridges leaves after each fold.
    """
    moment = x.T @ (target * weight[:, None])

    def solve(gram: Tensor, moment: Tensor, ridge: float) -> Tensor:
        return torch.linalg.solve(_ridged(gram, ridge), moment)

    scores = {ridge: torch.zeros_like(target) for ridge in RIDGES}
    for out in (fold == index for index in range(FOLDS)):
        weighted = (x[out] * weight[out, None]).T
        others = gram - weighted @ x[out], moment - weighted @ target[out]
        for ridge, own in scores.items():
            own[out] = x[out] @ solve(*others, ridge)
        ranked = sorted(scores, key=lambda r: float((scores[r] - target).square().sum(1) @ weight))
        scores = {ridge: scores[ridge] for ridge in ranked[: (len(ranked) + 1) // 2]}
    return ranked[0], solve(gram, moment, ranked[0]), scores[ranked[0]]


def _ridged(gram: Tensor, ridge: float) -> Tensor:
    return gram.diagonal_scatter(gram.diagonal() + ridge).T  # by column, as LAPACK reads it


def _calibrate(scores: Tensor, group: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """A multinomial logistic regression on the scores: (groups, groups) and (groups,)."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    spread = (weight @ scores.square()).sqrt() + 1e-6
    model = LogisticRegression(C=1e4, max_iter=1000)
    model.fit((scores / spread).cpu().double(), group.cpu(), weight.cpu().double())
    # Of two groups, the first has no weights of its own.
    fitted = scores.new_zeros(len(spread), len(spread) + 1)
    fitted[-len(model.coef_) :] = scores.new_tensor(np.c_[model.coef_, model.intercept_])
    return fitted[:, :-1].T / spread[:, None], fitted[:, -1].clone()


def _train_hidden(
    x: Tensor, whiten: Tensor, base: Tensor, truth: Tensor, weight: Tensor, held_out: Tensor
) -> Iterator[tuple[float, Tensor, Tensor, Tensor]]:
    """Learn what the logits `base` miss, for as long as that helps the `held_out` rows.

    It yields their loss and the layers' tensors, first of a network that adds nothing.
    """
    first = nn.Linear(x.shape[1], HIDDEN, device=x.device, dtype=x.dtype)
    last = x.new_zeros(HIDDEN, base.shape[1], requires_grad=True)
    optimizer = torch.optim.AdamW([*first.parameters(), last], 3e-3, weight_decay=0.1)
    white = x @ whiten

    def losses(rows: Tensor) -> Tensor:
        logits = base[rows] + first(white[rows]).relu() @ last
        return cross_entropy(logits, truth[rows], reduction="none")

    # At most 12 stages of 40 batches. It stops once neither of the last two was the best.
    history: list[float] = []
    while len(history) < 12 and min(history[-2:], default=0) <= min(history, default=0):
        history.append(float(weight[held_out] @ losses(held_out)))
        yield history[-1], whiten @ first.weight.T, first.bias.clone(), last.clone()
        if held_out.sum() < 20 or held_out.all():  # too few rows to tell what helps
            return
        with torch.enable_grad():
            for batch in torch.multinomial(weight * ~held_out, 40 * 256, True).view(40, -1):
                optimizer.zero_grad()
                losses(batch).mean().backward()
                optimizer.step()
