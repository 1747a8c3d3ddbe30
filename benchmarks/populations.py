"""FairClassifier on simulated populations, whose true gap and accuracy are known.

python -m benchmarks.populations [--draws N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import qmc

from benchmarks.harness import print_table
from fairlab import FairClassifier
from fairlab.data.records import Records, Schema
from fairlab.evaluation.metrics import evaluate

MAX_GAP = 0.02


@dataclass(frozen=True)
class Population:
    """Equal groups. The label follows the first input, and the second hints at the group."""

    shifts: np.ndarray  # (G,) each group's mean of the first input

    def inputs(self, noise: np.ndarray, group: np.ndarray) -> np.ndarray:
        return noise + self.shifts[group, None] * [1, 4]

    def chance(self, inputs: np.ndarray) -> np.ndarray:
        return expit(2 * inputs[:, 0] - 0.7)

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        group = rng.integers(len(self.shifts), size=rows)
        inputs = self.inputs(rng.normal(size=(rows, 2)), group)
        return inputs, (rng.random(rows) < self.chance(inputs)).astype(int), group

    def truth(self, model: FairClassifier) -> tuple[float, float]:
        """The accuracy in percent and the parity gap, by quasi-Monte Carlo integration."""
        points = 2**13 if len(self.shifts) == 2 else 2**11
        noise = qmc.MultivariateNormalQMC([0, 0], seed=0).random(points)
        group = np.arange(len(self.shifts)).repeat(points)
        inputs = self.inputs(np.tile(noise, (len(self.shifts), 1)), group)
        yes, chance = model.predict(inputs, sensitive_features=group), self.chance(inputs)
        accuracy = 100 * np.where(yes, chance, 1 - chance).mean()
        return accuracy, np.ptp(yes.reshape(-1, points).mean(1))

    def fitted(self, rows: int, seed: int, **options: Any) -> FairClassifier:
        inputs, label, group = self.draw(rows, np.random.default_rng(seed))
        return FairClassifier(**options).fit(inputs, label, sensitive_features=group)


TWO = Population(np.array([0.25, -0.25]))


def gaps(draws: int) -> Iterator[list[object]]:
    six, thirty = (Population(np.linspace(-0.5, 0.5, groups)) for groups in (6, 30))
    cases = [
        ("2", TWO, 20_000, {}, draws // 4),
        ("2, confidence 0.95", TWO, 20_000, {"confidence": 0.95}, draws),
        ("6", six, 12_000, {}, draws // 10),
        ("30", thirty, 60_000, {}, draws // 25),
        ("20 alike", Population(np.zeros(20)), 5_000, {}, draws // 4),
    ]
    for name, population, rows, options, count in cases:
        plain = [population.truth(population.fitted(rows, s, max_gap=None))[0] for s in range(2)]
        for known in (True, False):
            settings = options | {"max_gap": MAX_GAP, "group_at_prediction": known}
            models = (population.fitted(rows, seed, **settings) for seed in range(count))
            accuracy, gap = np.transpose([population.truth(model) for model in models])
            figures = (
                f"{gap.mean():.3f}",
                f"{(gap <= MAX_GAP).mean():.0%}",
                f"{accuracy.mean():.1f}",
            )
            told = "known" if known else "unknown"
            yield [name, f"{rows:,}", told, count, *figures, f"{np.mean(plain):.1f}"]


def intervals() -> Iterator[list[object]]:
    """Over 500 test sets, each a fifth of a table of 20,000 rows."""
    for bound in (MAX_GAP, None):
        model = TWO.fitted(16_000, 0, max_gap=bound, estimator="linear")
        found = []
        for seed in range(1, 501):
            inputs, label, group = TWO.draw(4_000, np.random.default_rng(seed))
            rows = Records.of(Schema("y", ("0", "1"), "group", ("a", "b")), inputs, label, group)
            found.append(evaluate(model.predict_proba(inputs), rows)["intervals"]["dp_gap"])
        (low, high), truth = np.transpose(found), TWO.truth(model)[1]
        yield [truth, f"{((low <= truth) & (truth <= high)).mean():.1%}", (high - low).max()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    header = ["Groups", "Rows", "Group", "Draws", "True gap", "Within", "Accuracy", "Unbounded"]
    print_table("True gaps", header, gaps(parser.parse_args().draws))
    print_table("Intervals", ["True gap", "Covered", "Widest"], intervals())
