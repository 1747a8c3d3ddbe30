import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fairlab.errors import InputError, Notice
from fairlab.fitting.rates import Rates, Sample
from tests.examples import evaluate, labelled


def test_two_groups_get_newcombes_published_interval():
    # Newcombe (1998), table II, example (a), method 10: 56/70 against 48/80. He builds it on
    # Wilson's interval for each rate, which at this size is within 0.001 of Agresti and Coull's.
    interval = Rates(np.array([[56 / 70, 48 / 80]]), np.array([[70, 80]])).interval()
    assert interval == pytest.approx((0.0524, 0.3339), abs=1e-3)


@pytest.mark.parametrize(
    ("truth", "rows"),
    [
        ([0.4, 0.42], 2000),
        ([0.01] * 2, [10, 5000]),
        ([0.01] * 30, [10] * 29 + [5000]),
        ([0.4, 0.4], 30),
        ([0.3] * 20, 50),
        (np.linspace(0.02, 0.3, 6), 100),
    ],
)
def test_intervals_cover_the_true_gap(truth, rows):
    draws = np.random.default_rng(0).binomial(rows, truth, (500, 1, len(truth))) / rows
    low, high = np.transpose(
        [Rates(rates, np.full(rates.shape, rows)).interval() for rates in draws]
    )
    assert np.mean((low <= np.ptp(truth)) & (np.ptp(truth) <= high)) >= 0.93
    low, high = np.transpose([Rates(r, np.full(r.shape, rows)).ratio_interval() for r in draws])
    assert np.mean((low <= min(truth) / max(truth)) & (min(truth) / max(truth) <= high)) >= 0.93


def test_weights_count_as_repeats_but_neither_they_nor_copies_narrow_an_interval():
    rng = np.random.default_rng(0)
    scores, (label, group) = rng.normal(size=400).round(1), rng.integers(2, size=(2, 400))
    weight = rng.integers(1, 6, 400)
    copies = np.arange(400).repeat(weight)
    weighted = evaluate(scores, label, group, "ab", weight * 1.0)
    repeated = evaluate(scores[copies], label[copies], group[copies], "ab", person=copies)
    careless = evaluate(scores[copies], label[copies], group[copies], "ab")

    assert weighted["auc"] == pytest.approx(roc_auc_score(label, scores, sample_weight=weight))
    for key in ("accuracy", "dp_gap", "eo_gap"):
        assert weighted[key] == pytest.approx(repeated[key])
    assert weighted["groups"]["a"]["count"] == (group == 0).sum()
    upper = [found["intervals"]["dp_gap"][1] for found in (weighted, repeated, careless)]
    assert upper[0] == pytest.approx(upper[1], abs=0.005)
    assert upper[2] < upper[0] - 0.03


def test_the_interval_of_a_fitted_rule_covers_although_its_rates_were_made_equal():
    errors = np.random.default_rng(0).normal(0, (0.25 / 200) ** 0.5, (500, 20))
    equal = Rates(np.full((1, 20), 0.5), np.full((1, 20), 200))
    assert np.mean(np.ptp(errors, axis=1) <= equal.interval(is_fitted=True)[1]) >= 0.95
    assert np.mean(np.ptp(errors, axis=1) <= equal.interval()[1]) < 0.5


def test_a_constraint_without_two_groups_to_compare_is_refused():
    rows = labelled([0, 1, 0, 0, 0, 1], [0, 0, 1, 1, 2, 2], "abc")
    with pytest.raises(InputError, match="none in 'b'"):
        Sample.of(rows[:4], "equal_opportunity").check("equal_opportunity")
    with pytest.warns(Notice, match="other groups only"):
        Sample.of(rows, "equalized_odds").check("equalized_odds")


@pytest.mark.parametrize("truth", [[0.02, 0.016], [0.5, 0.4, 0.45]])
def test_the_least_ratio_is_seldom_above_the_true_one_and_not_far_below_it(truth):
    draws = np.random.default_rng(0).binomial(5000, truth, (400, 1, len(truth))) / 5000
    least = np.array([Rates(rates, np.full(rates.shape, 5000)).least_ratio() for rates in draws])
    assert np.mean(least <= 0.8) >= 0.95 and least.mean() > 0.55
