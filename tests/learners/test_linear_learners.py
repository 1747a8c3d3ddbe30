"""Each learner's linear fit, against an independent statement of what it should find."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from fairlearn.metrics import (
    demographic_parity_difference,
    equal_opportunity_difference,
    equalized_odds_difference,
)
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from scipy.optimize import linprog, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairlab.data.records import Dataset
from fairlab.datamodule.batch import Batch
from fairlab.learners.adversarial import adversary_loss
from fairlab.learners.dro import worst_deviations
from fairlab.learners.regularized import soft_gaps
from fairlab.learners.resampled import resample
from fairlab.run.assemble import prepare_data, prepare_learner, trained_model
from tests.examples import settings, table

GAPS = {
    "demographic_parity": demographic_parity_difference,
    "equal_opportunity": equal_opportunity_difference,
    "equalized_odds": equalized_odds_difference,
}


@pytest.fixture
def fit():
    """Train, and return the training rows (X, y, a, source) and the model's probabilities."""

    def fit(overrides, records=None, test=None):
        chosen = settings(f"dataset=toy_table strategy=pooled {overrides}")
        data = prepare_data(chosen, Dataset(records or table(3000), test), "cpu")
        (learner := prepare_learner(chosen, data)).solve(data)
        _, scores = trained_model(chosen, data, learner).scored(data.train.inputs, data.train.group)
        rows = data.tensors(data.train)
        X, *others = (field.numpy() for field in (*rows, rows.source))
        return X.astype(float), *others, expit(np.diff(scores)[:, 0])

    return fit


def best_probabilities(X, objective):
    """SciPy's minimiser of objective(p), with numerical gradients."""
    X = np.column_stack([X, np.ones(len(X))])
    return expit(X @ minimize(lambda w: objective(expit(X @ w)), np.zeros(X.shape[1])).x)


def losses(p, y):
    return -np.log(np.where(y == 1, p, 1 - p))


@pytest.mark.parametrize(("is_published", "prior"), [(True, np.inf), (False, 1)])
def test_plain_is_logistic_regression_with_a_penalty_except_on_a_papers_table(
    fit, is_published, prior
):
    rows = table(300)
    rows = rows.replace(schema=replace(rows.schema, is_published=is_published))
    X, y, _, _, p = fit("learner=plain", rows)
    expected = LogisticRegression(C=prior, tol=1e-8).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(p, expected, atol=2e-3)


def test_the_ensemble_is_the_median_of_one_fit_a_source(fit):
    X, y, _, source, p = fit("learner=plain defense=ensemble")
    members = [LogisticRegression(tol=1e-8).fit(X[source == s], y[source == s]) for s in range(5)]
    expected = np.median([member.predict_proba(X)[:, 1] for member in members], axis=0)
    np.testing.assert_allclose(p, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("protocol", "weight"), [("default", 0.5), ("published", 0.5), ("default", 2)]
)
def test_regularized_minimises_the_papers_objective(fit, protocol, weight):
    X, y, a, _, p = fit(f"protocol={protocol} fairness.weight={weight}")

    def objective(p):
        each, gap = losses(p, y), p[a == 1].mean() - p[a == 0].mean()
        balanced = (each[y == 0].mean() + each[y == 1].mean()) / 2
        loss = balanced if protocol == "published" else each.mean()
        return loss + weight * gap**2 / np.sqrt(gap**2 + 1e-8)

    assert objective(p) == pytest.approx(objective(best_probabilities(X, objective)), abs=1e-4)


def test_regularized_narrows_the_gaps_between_three_groups(fit):
    def soft_gap(weight):
        *_, a, _, p = fit(f"fairness.weight={weight}", table(3000, groups=3))
        return np.ptp([p[a == group].mean() for group in range(3)])

    assert soft_gap(2) < 0.02 < 0.3 < soft_gap(0)


def test_hterm_minimises_the_nested_tilted_means(fit):
    X, y, a, source, p = fit("learner=hterm adversary=flip_label")

    def tilted(values, sizes, t):
        return np.log(np.average(np.exp(t * np.array(values)), weights=sizes)) / t

    def objective(p):
        cells = [[losses(p, y)[(source == s) & (a == g)] for g in (0, 1)] for s in range(5)]
        inner = [tilted([c.mean() for c in row], [len(c) for c in row], 2) for row in cells]
        return tilted(inner, np.bincount(source), -2)

    assert objective(p) == pytest.approx(objective(best_probabilities(X, objective)), abs=1e-5)


@pytest.mark.parametrize("learner", ["regularized", "postprocessed"])
@pytest.mark.parametrize(
    ("constraint", "groups"), [*((name, 2) for name in GAPS), ("demographic_parity", 4)]
)
def test_the_samples_gap_holds_for_hard_decisions_and_beats_the_majority(
    fit, learner, constraint, groups
):
    chosen = f"learner={learner} fairness.max_gap=0.03 fairness.constraint={constraint}"
    records = table(4000, groups=groups)
    records = records.replace(label=records.inputs @ [0.6, 1, 0] > 0.3 * (groups - 1))
    _, y, a, _, p = fit(f"{chosen} protocol=published", records)
    assert GAPS[constraint](y, p > 0.5, sensitive_features=a) <= 0.03 + 1e-6
    assert ((p > 0.5) == y).mean() > max(y.mean(), 1 - y.mean()) + 0.15


@pytest.mark.filterwarnings("ignore:::fairlearn")
def test_max_gap_is_as_accurate_as_fairlearns_reduction(fit):
    X, y, a, _, p = fit("fairness.max_gap=0.02 protocol=published")
    rival = ExponentiatedGradient(LogisticRegression(), DemographicParity(difference_bound=0.01))
    chance = rival.fit(X, y, sensitive_features=a)._pmf_predict(X)[:, 1]
    assert ((p > 0.5) == y).mean() >= np.where(y == 1, chance, 1 - chance).mean() - 0.002


@pytest.mark.parametrize(
    "learner", ["plain", "regularized fairness.weight=0.2", "hterm", "adversarial"]
)
def test_weights_give_the_fit_of_repeated_rows(fit, learner):
    rows = table(1000)
    weight = 1 + 3 * (rows.label * (rows.inputs[:, 1] < 0))
    chosen = f"learner={learner} split.validation=0"
    weighted = fit(chosen, rows.replace(weight=weight * 1.0), test=rows)[-1]
    repeated = fit(chosen, rows[np.arange(1000).repeat(weight)], test=rows)[-1]
    np.testing.assert_allclose(
        weighted.repeat(weight), repeated, atol=0.02 if learner == "plain" else 5e-3
    )


def test_a_loose_max_gap_leaves_the_plain_fit(fit):
    np.testing.assert_allclose(fit("fairness.max_gap=0.9")[-1], fit("learner=plain")[-1], atol=0.01)


def test_a_batch_without_one_group_carries_no_penalty():
    logits = torch.randn(8, requires_grad=True)
    batch = Batch(None, torch.ones(8), torch.ones(8).long(), None)
    for name in GAPS:
        assert not soft_gaps(logits.sigmoid(), batch, name, 2).any()
    (loss := adversary_loss(logits, batch.group, 2)).backward()
    assert loss == 0
    assert not logits.grad.any()


def test_resampling_makes_label_and_group_independent():
    records = table()
    drawn = records[resample(records.label, records.group, np.random.default_rng(0))]
    expected = np.outer(np.bincount(records.group), np.bincount(records.label)) / len(records)
    assert np.bincount(2 * drawn.group + drawn.label).tolist() == expected.round().ravel().tolist()


def test_the_logit_adversary_is_at_its_optimum():
    records = table()
    seen, a = np.tanh(records.inputs[:, :1] / 2), records.group
    p = LogisticRegression(C=np.inf, class_weight="balanced").fit(seen, a).predict_proba(seen)[:, 1]
    expected = (losses(p, a)[a == 0].mean() + losses(p, a)[a == 1].mean()) / 2
    found = adversary_loss(torch.tensor(records.inputs[:, 0]), torch.tensor(a), 2)
    assert found.item() == pytest.approx(expected, abs=1e-4)


def test_dro_meets_the_first_doubled_slack_that_leaves_it_a_decision(fit):
    _, _, a, _, p = fit("learner=dro")
    worst = worst_deviations(torch.tensor(p).float(), torch.tensor(a), 2, 0.4).max().item()
    doublings = np.log2(worst / 0.01)
    assert doublings == pytest.approx(round(doublings), abs=0.2)
    assert worst < 0.1
    assert 0.01 < (p > 0.5).mean() < 0.99


def test_the_adversarial_learner_closes_most_of_the_gap(fit):
    _, y, a, _, p = fit("learner=adversarial fairness.weight=10")
    plain = fit("learner=plain")[-1]
    gap, plain_gap = (abs(q[a == 1].mean() - q[a == 0].mean()) for q in (p, plain))
    assert gap < plain_gap / 3
    assert ((p > 0.5) == y).mean() > max(y.mean(), 1 - y.mean()) + 0.03


@pytest.mark.parametrize("radius", [0, 0.1, 0.4])
def test_dros_worst_reweighting_is_the_linear_programs(radius):
    rng = np.random.default_rng(0)
    p, a, eye = rng.random(20), rng.integers(2, size=20), np.eye(20)
    found = worst_deviations(torch.tensor(p).float(), torch.tensor(a), 2, radius)
    for group, (side, sign) in itertools.product((0, 1), enumerate((1, -1))):
        own = (a == group) / (a == group).sum()
        # Variables: the new weights, and the weight that each row gains.
        limits = np.block([[eye, -eye], [np.zeros(20), np.ones(20)]]), np.r_[own, radius]
        best = linprog(
            np.r_[-sign * p, np.zeros(20)], *limits, [np.r_[np.ones(20), np.zeros(20)]], [1]
        )
        assert found[side, group].item() == pytest.approx(-best.fun - sign * p.mean(), abs=1e-5)


@pytest.mark.parametrize("field", ["label", "group"])
@pytest.mark.parametrize(
    "overrides",
    [
        *(
            f"defense=ensemble learner={name}"
            for name in ("resampled", "postprocessed", "adversarial")
        ),
        *("defense=ensemble protocol=published", "defense=ensemble fairness.max_gap=0.02"),
        *("learner=hterm", "learner=dro", "defense=consensus"),
    ],
)
def test_a_source_with_one_class_or_one_group_gives_no_nan(fit, overrides, field):
    records = table(600)
    records = records[(records.source != 0) | (getattr(records, field) == 1)]
    assert np.isfinite(fit(overrides, records)[-1]).all()


@pytest.mark.parametrize("learner", ["regularized", "postprocessed"])
def test_groups_of_a_few_rows_do_not_force_a_constant_model(fit, learner):
    records = table(3000)
    group = np.concatenate([[2] * 5, [3] * 7, records.group[12:]])
    records = records.replace(group=group, schema=replace(records.schema, groups=tuple("abcd")))
    _, y, a, _, p = fit(f"learner={learner} fairness.max_gap=0.02 protocol=published", records)
    rates = np.bincount(a, p > 0.5) / np.bincount(a)
    assert abs(rates[0] - rates[1]) <= 0.02
    assert (abs(rates[2:] - rates[0]) <= 0.02 + 0.5 / np.bincount(a)[2:]).all()
    assert np.mean((p > 0.5) == y) > max(y.mean(), 1 - y.mean()) + 0.08
