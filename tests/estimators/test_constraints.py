"""FairClassifier with more classes, a ratio, strata and monotone inputs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fairlab import FairClassifier, load
from fairlab.errors import InputError, Notice
from fairlab.predict import predict

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.errors.Notice")
GRADES = np.array(["high", "low", "middle"])


def graded(seed, rows):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame(
        {"a": rng.normal(0.7 * group), "b": rng.normal(size=rows), "hint": rng.normal(2 * group)}
    )
    chance = softmax(np.column_stack([2 * X.a, -2 * X.a + 1, 2 * X.b]), 1)
    return X, GRADES[(rng.random((rows, 1)) > chance.cumsum(1)).sum(1)], group


def applicants(seed, rows):
    rng = np.random.default_rng(seed)
    group, product = rng.random(rows) < 0.3, rng.choice(["car", "home"], rows)
    X = pd.DataFrame({"income": rng.normal(-0.8 * group), "debts": rng.poisson(0.3 + 1.7 * group)})
    X = X.assign(hint=rng.normal(1.5 * group), product=product, spent=rng.lognormal(size=rows) ** 3)
    X["fit"] = rng.normal(1.0 * (group == (product == "car")))
    return (
        X,
        1.5 * X.income - 0.5 * X.debts + X.fit + np.sin(2 * X.debts) + rng.logistic(size=rows),
        group,
    )


def rates(decided, group):
    return pd.Series(np.asarray(decided, float)).groupby(np.asarray(group)).mean().to_numpy()


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    "constraint", ["demographic_parity", "equal_opportunity", "equalized_odds"]
)
@pytest.mark.parametrize("estimator", [None, "linear", LogisticRegression()])
def test_every_classs_rates_are_bounded_on_new_rows(estimator, constraint, known):
    (X, y, group), (new, truth, new_group) = graded(0, 10_000), graded(1, 60_000)
    model = FairClassifier(estimator, constraint, group_at_prediction=known).fit(
        X, y, sensitive_features=group
    )
    decided = model.predict(new, sensitive_features=new_group)
    gaps = []
    for grade in GRADES:
        counted = {
            "demographic_parity": [truth == truth],
            "equal_opportunity": [truth == grade],
            "equalized_odds": [truth == grade, truth != grade],
        }
        gaps += [np.ptp(rates(decided[c] == grade, new_group[c])) for c in counted[constraint]]
    assert max(gaps) < 0.055 < 0.08 < model.summary_.gap_without_bound
    assert max(gaps) <= model.summary_.gap_interval[1] + 0.01
    assert np.mean(decided == truth) > model.summary_.accuracy_without_bound - 0.06


def test_each_class_has_a_probability_and_a_cost(tmp_path):
    X, y, group = graded(0, 3000)
    model = FairClassifier("linear").fit(X, y, sensitive_features=group)
    model.save(tmp_path / "model")
    scored = predict(tmp_path / "model", X)
    chances = scored[[f"probability_{grade}" for grade in GRADES]].to_numpy()
    assert (GRADES[chances.argmax(1)] == scored.prediction).all()
    assert (load(tmp_path / "model").decision_function(X).argmax(1) == chances.argmax(1)).all()
    assert scored.calibrated_probability_low.mean() == pytest.approx(np.mean(y == "low"), abs=0.01)
    costly = FairClassifier("linear", max_gap=None, class_weight={"middle": 3}).fit(X, y)
    expected = GRADES[(costly.calibrated_proba(X) * [1, 1, 3]).argmax(1)]
    assert (costly.predict(X) == expected).all() and np.mean(expected == "middle") > np.mean(
        y == "middle"
    )


@pytest.mark.slow
@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("labels", [(False, True), ("stop", "go")])
def test_a_ratio_holds_where_positives_are_rare(labels, known):
    # Under 1% are approved, so on 30,000 rows the true ratio would vary by 0.14 from draw to draw.
    (X, merit, group), (new, _, new_group) = applicants(0, 120_000), applicants(1, 500_000)
    y, found = np.where(merit > 4.5, *labels[::-1]), []
    for options in ({}, {"min_ratio": 0.8}, {"min_ratio": 0.8, "max_gap": 1}):
        model = FairClassifier("linear", group_at_prediction=known, pos_label=labels[1], **options)
        model.fit(X, y, sensitive_features=group)
        shares = rates(model.predict(new, sensitive_features=new_group) == labels[1], new_group)
        found.append(shares.min() / shares.max())
        assert model.summary_.least_ratio < found[-1] + 0.03 and shares.max() > 0.002
    assert found[0] < 0.5 and min(found[1:]) > 0.72


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("estimator", [None, "linear"])
def test_the_bound_holds_within_each_stratum(estimator, known):
    (X, merit, group), (new, _, new_group) = applicants(0, 12_000), applicants(1, 60_000)

    def gap(**options):
        model = FairClassifier(estimator, group_at_prediction=known, **options)
        decided = model.fit(X, merit > 0, sensitive_features=group).predict(
            new, sensitive_features=new_group
        )
        assert (
            len(model.predict(new[:9].assign(product="boat"), sensitive_features=new_group[:9]))
            == 9
        )
        return max(
            np.ptp(rates(decided[new["product"] == p], new_group[new["product"] == p]))
            for p in ("car", "home")
        )

    assert gap(strata="product") < 0.045 < 0.08 < gap()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("estimator", [None, "trees", "linear"])
def test_no_monotone_input_ever_turns_a_decision_the_wrong_way(estimator, known, seed):
    X, merit, group = applicants(seed, 3000)
    X["twin"] = X.income + np.random.default_rng(seed).normal(0, 0.01, len(X))
    signs = {"debts": -1, "income": 1, "spent": -1, "fit": -1}  # the last goes against the data
    strata = "product" if seed else None
    model = FairClassifier(estimator, group_at_prediction=known, monotone=signs, strata=strata)
    model.fit(X, merit > 0, sensitive_features=group)
    before = model.decision_function(X, sensitive_features=group)
    assert 0.05 < np.mean(before > 0) < 0.95
    for name, sign in signs.items():
        for step in (0.01, 1, 3, 1e4):
            after = model.decision_function(
                X.assign(**{name: X[name] + step}), sensitive_features=group
            )
            assert (sign * (after - before) >= -1e-6).all()


def test_no_rule_is_less_accurate_than_one_decision_for_everyone():
    rng = np.random.default_rng(0)
    group = rng.random(4000) < 0.25
    X = pd.DataFrame({"income": rng.normal(-0.8 * group), "late": rng.poisson(0.3 + 1.7 * group)})
    y = 1.5 * X.income - 0.5 * X.late + rng.logistic(size=4000) > -1
    with pytest.warns(Notice, match="One decision for nearly everyone"):
        model = FairClassifier("linear", monotone={"late": -1}).fit(X, y, sensitive_features=group)
    assert model.score(X, y) >= y.mean() and model.summary_.gap <= 0.02


def test_monotone_wins_over_the_bound_and_says_so():
    rng = np.random.default_rng(0)
    group = rng.random(2000) < 0.5
    X = pd.DataFrame({"a": rng.normal(0.2 * group)})
    with pytest.warns(Notice, match="monotone inputs come first"):
        model = FairClassifier(monotone={"a": 1}).fit(X, X.a > 0, sensitive_features=group)
    assert model.summary_.gap > 0.02


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({"min_ratio": 0.8}, lambda m: m.round().clip(-1, 1), "for two classes"),
        ({"monotone": {"debts": -1}}, lambda m: m.round().clip(-1, 1), "for two classes"),
        ({"min_ratio": 0.8}, lambda m: np.where(m > 0, "go", "stop"), "pos_label="),
        ({"min_ratio": 80}, None, "at most 1"),
        ({"min_ratio": 0.8, "max_gap": None}, None, "Set max_gap"),
        ({"monotone": {"debt": -1}}, None, "Did you mean 'debts'"),
        ({"monotone": {"product": 1}}, None, "holds categories"),
        ({"monotone": {"debts": "down"}}, None, "1 or -1"),
        ({"monotone": {"debts": -1}, "constraint": "equalized_odds"}, None, "needs demographic"),
        ({"monotone": {"debts": -1}, "estimator": LogisticRegression()}, None, "built-in models"),
        ({"monotone": {"debts": -1}, "strata": "debts"}, None, "its own rule"),
        ({"strata": "income"}, None, "strata takes 1 to 100"),
        ({}, lambda m: m, "continuous"),
        ({}, lambda m: np.column_stack([m > 0, m > 1]), "several targets"),
    ],
)
def test_what_has_no_meaning_is_refused(options, target, message):
    X, merit, group = applicants(0, 500)
    with pytest.raises(InputError, match=message):
        FairClassifier(**options).fit(
            X, target(merit) if target else merit > 0, sensitive_features=group
        )


def test_monotone_is_about_the_positive_label_wherever_that_sorts():
    X, merit, group = applicants(0, 3000)
    model = FairClassifier("linear", monotone={"income": 1}, pos_label="approved")
    model.fit(X, np.where(merit > 0, "approved", "denied"), sensitive_features=group)
    before, after = (
        model.predict(X.assign(income=X.income + step)) == "approved" for step in (0, 1)
    )
    assert (after >= before).all() and after.mean() > before.mean() + 0.1


def test_a_forgotten_group_or_counter_is_named_and_a_respelt_label_refused():
    X, merit, group = applicants(0, 600)
    for name, values in {"sex": group, "index": np.arange(600)}.items():
        with pytest.warns(Notice, match=f"The input '{name}'"):
            FairClassifier("linear").fit(
                X.assign(**{name: values}), merit > 0, sensitive_features=group
            )
    with pytest.raises(InputError, match="several ways"):
        FairClassifier().fit(X, np.resize(["good", "bad", "Bad"], 600), sensitive_features=group)
