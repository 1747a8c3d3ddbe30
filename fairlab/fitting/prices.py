"""The rule's prices, from the multipliers m (R, G) of the windows on the groups' rates.

The dual of the rule's problem (Menon and Williamson 2018), smoothed at a temperature t, is

    t mean(logsumexp((u - price(m)) / t)) + sum(radius |m| - bias m + give m^2 / 2),

where u is each row's expected worth of each class, the bias is a counted rate less its noise
and less the rate that the probabilities foretell, and the m of each kind of rate sum to 0.
"""

from collections.abc import Callable
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from fairlab.fitting.rates import Sample, ratio
from fairlab.fitting.windows import Windows

_TEMPERATURES = np.geomspace(0.05, 0.003, 5)
_SCALES = 1, 0.97, 0.99, 1.003, 1.01, 1.03, 1.1, 1.3


class Dual:
    """The model's probabilities only steer it. The rates are counted with the true groups."""

    def __init__(
        self, sample: Sample, chance: np.ndarray, worth: np.ndarray, membership: np.ndarray | None
    ) -> None:
        self.sample, self.chance, self.membership = sample, chance, membership
        self.worth = np.ascontiguousarray((chance * worth).T)  # (K, n)
        self.weight = sample.rows.weight / sample.rows.weight.sum()
        # (R, C): under parity, whether a row counts doesn't depend on its label.
        self.counted = sample.counted[:, :1] if sample.counted.all() else sample.counted
        self.decided = np.eye(len(worth))[sample.decided]  # (R, K)

    def solve(self, windows_for: Callable[[np.ndarray], Windows]) -> np.ndarray:
        """The prices (G, C, K). Each solution sets the windows and the bias of the next."""
        multipliers, decisions = np.zeros_like(self._shares), self.worth.argmax(0)
        for temperature in _TEMPERATURES:
            windows = windows_for(decisions)
            bias = self.sample.shares(decisions) - windows.noise - self._predicted(decisions)
            multipliers = self._minimum(multipliers, windows, bias, temperature)
            decisions = self._surplus(multipliers).argmax(0)

        def outcome(scale: float) -> tuple[float, float, float]:
            hard = self._surplus(scale * multipliers).argmax(0)
            gain = self.weight @ np.take_along_axis(self.worth, hard[None], 0)[0]
            return gain - windows.charge(self.sample.shares(hard)), gain, scale

        # Hard decisions can't split tied rows as soft ones do, so the undivided problem decides.
        _, gain, scale = max(map(outcome, _SCALES), key=itemgetter(0))
        prices, constant = self._prices(scale * multipliers), self.worth @ self.weight
        if gain < constant.max():  # one decision for all has no gap, and is worth more
            prices[:] = 2 * self.worth.max() * (np.arange(len(constant)) != constant.argmax())
        return prices

    def _predicted(self, decisions: np.ndarray) -> np.ndarray:
        """The expected rates (R, G) of hard (n,) or soft (K, n) decisions."""
        soft = np.eye(len(self.worth))[:, decisions] if decisions.ndim == 1 else decisions
        table = (self._joint @ (soft * self.weight).T).reshape(len(self._shares.T), -1, len(soft))
        return ratio(np.einsum("gck,rc,rk->rg", table, self.counted, self.decided), self._shares)

    def _minimum(
        self, start: np.ndarray, windows: Windows, bias: np.ndarray, temperature: float
    ) -> np.ndarray:
        from scipy.optimize import minimize  # slow to import, and not needed to predict

        share = ratio(self._shares, self._shares.sum(1, keepdims=True))
        unit = np.sqrt(share)  # in which all multipliers have about the same curvature

        def balanced(point: np.ndarray) -> np.ndarray:
            free = point.reshape(unit.shape) * unit
            return free - share * free.sum(1, keepdims=True)

        def dual(point: np.ndarray) -> tuple[float, np.ndarray]:
            surplus = self._surplus(m := balanced(point)) / temperature
            powers = np.exp(surplus - (top := surplus.max(0)))
            total, size = powers.sum(0), np.hypot(m, 1e-3 * unit + 1e-9)  # |m| without its corner
            value = temperature * self.weight @ (top + np.log(total))
            value += (windows.radius * size - bias * m + windows.give * m**2 / 2).sum()
            slope = windows.radius * m / size - bias + windows.give * m
            slope -= self._predicted(powers / total)
            return value, (unit * (slope - (share * slope).sum(1, keepdims=True))).ravel()

        options = {"ftol": 1e-10, "gtol": 2e-5}
        found = minimize(
            dual, ratio(start, unit).ravel(), method="L-BFGS-B", jac=True, options=options
        )
        return balanced(found.x)

    def _prices(self, multipliers: np.ndarray) -> np.ndarray:
        per_row = ratio(multipliers, self._shares)
        return np.einsum("rg,rc,rk->gck", per_row, self.counted, self.decided)

    def _surplus(self, multipliers: np.ndarray) -> np.ndarray:
        """(K, n) each class's worth less its price."""
        return self.worth - self._prices(multipliers).reshape(-1, len(self.worth)).T @ self._joint

    @cached_property
    def _joint(self) -> Any:
        """(G C, n) the probability that each row is of each group, and has each label."""
        (groups, count), conditions = (
            (len(self.sample.mass.T), len(self.chance)),
            len(self.counted.T),
        )
        label = self.chance if conditions > 1 else np.ones((count, 1))
        if self.membership is not None:
            return (self.membership * label[:, :, None]).T.reshape(-1, count)
        cell = self.sample.rows.group[:, None] * conditions + np.arange(conditions)
        entries = label.ravel(), cell.ravel(), np.arange(count + 1) * conditions
        return sparse.csc_array(entries, (groups * conditions, count))

    @cached_property
    def _shares(self) -> np.ndarray:
        """(R, G) the share of all rows that each rate is expected to count."""
        expected = (self._joint @ self.weight).reshape(len(self.sample.mass.T), -1)
        return self.counted @ expected.T * (self.sample.mass > 0)
