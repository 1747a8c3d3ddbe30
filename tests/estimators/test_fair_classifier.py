import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from fairlearn.metrics import demographic_parity_difference
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from fairlab import FairClassifier
from fairlab.errors import InputError, Notice
from fairlab.estimators import columns


def people(seed, rows):
    """A table with text and holes, where men are favoured and the job hints at the sex."""
    rng = np.random.default_rng(seed)
    is_man = rng.random(rows) < 0.6
    job = np.where(rng.random(rows) < np.where(is_man, 0.85, 0.15), "mason", "nurse").astype(object)
    skill = rng.normal(0.6 * is_man)
    chance = expit(2 * skill - 1)
    job[rng.random(rows) < 0.05] = None
    X = pd.DataFrame({"skill": skill, "job": job, "noise": rng.normal(size=rows)})
    y = np.where(rng.random(rows) < chance, "yes", "no")
    return X, y, np.where(is_man, "m", "f"), chance


X, Y, SEX, _ = people(0, 4000)
NEW, NEW_Y, NEW_SEX, NEW_CHANCE = people(1, 20_000)


def new_gap(decisions):
    return demographic_parity_difference(
        NEW_Y == "yes", decisions == "yes", sensitive_features=NEW_SEX
    )


def encoded(classifier):
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    return make_pipeline(encoder, classifier)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("estimator", ["trees", "linear", encoded(LogisticRegression())])
def test_the_gap_holds_on_new_rows_and_the_calibrated_probability_stays(estimator, known):
    model = FairClassifier(estimator, group_at_prediction=known).fit(X, Y, sensitive_features=SEX)
    model = pickle.loads(pickle.dumps(model))
    given = {"sensitive_features": NEW_SEX} if known else {}
    decisions, calibrated = model.predict(NEW, **given), model.calibrated_proba(NEW, **given)[:, 1]
    assert abs(np.subtract(*((decisions[s == NEW_SEX] == "yes").mean() for s in "mf"))) < 0.05
    assert (decisions == NEW_Y).mean() > 0.73
    assert ((model.predict_proba(NEW, **given)[:, 1] > 0.5) == (decisions == "yes")).all()
    for sex in "mf":
        assert abs((calibrated - NEW_CHANCE)[sex == NEW_SEX].mean()) < 0.025


def test_a_model_that_memorises_is_judged_on_held_out_rows():
    numbers = ["skill", "noise"]
    memoriser = KNeighborsClassifier(15, weights="distance")
    model = FairClassifier(memoriser, group_at_prediction=True)
    model.fit(X[numbers], Y, sensitive_features=SEX)
    assert new_gap(model.predict(NEW[numbers], sensitive_features=NEW_SEX)) < 0.05


def test_the_default_takes_whichever_model_validates_better():
    rng = np.random.default_rng(0)
    base, step = rng.normal(size=(2, 2000))
    collinear = (
        np.column_stack([1000 * base, 1000 * base + step]),
        step > rng.logistic(size=2000) / 2,
    )
    crossed = np.column_stack([base, step]), base * step > 0
    for inputs, label in (collinear, crossed):
        model = FairClassifier(max_gap=None).fit(inputs[:1500], label[:1500])
        assert model.score(inputs[1500:], label[1500:]) > 0.74


def test_a_search_over_a_pipeline_routes_the_groups():
    pipeline = encoded(FairClassifier("linear", group_at_prediction=True))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"fairclassifier__max_gap": [0.02, 0.5]}, cv=2)
        search.fit(X, Y, sensitive_features=SEX)
        assert search.best_params_ == {"fairclassifier__max_gap": 0.5}
        assert new_gap(search.best_estimator_.predict(NEW, sensitive_features=NEW_SEX)) > 0.15


def test_weights_give_the_fit_of_repeated_rows():
    weight = np.where((Y == "yes") & (X.noise > 0), 4, 1)
    copies = np.arange(len(X)).repeat(weight)
    model = FairClassifier("linear", max_gap=None)
    weighted = clone(model).fit(X, Y, weight).predict_proba(NEW)
    repeated = clone(model).fit(X.iloc[copies], Y[copies]).predict_proba(NEW)
    assert np.abs(weighted - repeated).mean() < 0.005
    assert np.abs(model.fit(X, Y).predict_proba(NEW) - repeated).mean() > 0.05


def test_class_weights_find_a_rare_label():
    rare = (Y == "yes") & (np.arange(len(Y)) % 10 == 0)
    model = FairClassifier("linear", class_weight="balanced").fit(X, rare, sensitive_features=SEX)
    assert balanced_accuracy_score(NEW_Y == "yes", model.predict(NEW)) > 0.7
    assert model.calibrated_proba(NEW)[:, 1].mean() == pytest.approx(rare.mean(), abs=0.01)


def test_an_age_needs_bins_which_also_cut_new_rows():
    age = np.where(SEX == "m", 50, 20) + np.arange(len(X)) % 30
    model = FairClassifier("linear", group_at_prediction=True)
    with pytest.raises(InputError, match="bins="):
        model.fit(X, Y, sensitive_features=age)
    model.set_params(bins=[50]).fit(X, Y, sensitive_features=age)
    assert list(model.groups_) == ["under 50", "50 and over"]
    assert new_gap(model.predict(NEW, sensitive_features=np.where(NEW_SEX == "m", 99, 7))) < 0.05


def test_a_bound_that_only_a_constant_meets_is_noticed():
    is_top = X.skill > 1.5
    with pytest.warns(Notice, match="One decision for nearly everyone.*larger max_gap"):
        FairClassifier("linear", max_gap=0).fit(X[["skill"]], is_top, sensitive_features=is_top)


def test_a_decision_depends_on_its_row_alone():
    groups = pd.DataFrame({"sex": SEX, "odd": np.arange(len(X)) % 2})
    model = FairClassifier("trees", "equalized_odds", group_at_prediction=True)
    model.fit(X, Y, sensitive_features=groups)
    rows = X[:8].assign(job=["pilot", None, *X.job[2:8]])
    together = model.decision_function(rows, sensitive_features=groups[:8])
    apart = [
        model.decision_function(rows[i : i + 1], sensitive_features=groups[i : i + 1])
        for i in range(8)
    ]
    assert together == pytest.approx(np.concatenate(apart))


def test_a_large_sparse_matrix_stays_sparse(monkeypatch):
    monkeypatch.setattr(columns, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(sparse.csr_matrix, "toarray", None)
    wide, new = (sparse.csr_matrix(pd.get_dummies(table).astype(float)) for table in (X, NEW))
    assert new_gap(FairClassifier().fit(wide, Y, sensitive_features=SEX).predict(new)) < 0.05


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({}, None, "needs sensitive_features"),
        ({}, SEX[:5], "one for each row"),
        ({"constraint": "parity"}, SEX, "no constraint"),
        ({"constraint": "equal_opportunity"}, Y, "nothing to compare"),
        ({"max_gap": 2}, SEX, "between 0 and 1"),
        ({"confidence": 0.95, "estimator": "linear"}, SEX, "too few"),
        ({"class_weight": {"maybe": 2}}, SEX, "no label"),
        ({"bins": 3}, SEX, "numeric column"),
        ({"estimator": LinearSVC()}, SEX, "no predict_proba"),
    ],
)
def test_bad_input_is_explained(options, groups, message):
    with pytest.raises(InputError, match=message):
        FairClassifier(**options).fit(X, Y, sensitive_features=groups)


class Grouped(FairClassifier):
    """scikit-learn's checks pass no groups, so this takes the rows in turn."""

    def fit(self, X, y, sample_weight=None):
        rows = 0 if y is None else len(np.asarray(y))
        return super().fit(X, y, sample_weight, sensitive_features=np.arange(rows) % 2)


@pytest.mark.slow
def test_scikit_learns_estimator_checks_pass():
    inapplicable = {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows fall into other folds"
        for kind in ("dense", "sparse")
    }
    results = check_estimator(
        Grouped(), expected_failed_checks=inapplicable, on_skip=None, on_fail=None
    )
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 50


@pytest.mark.slow
def test_it_imports_neither_lightning_nor_torch():
    code = """
import sys, numpy as np, fairlab
X = np.random.default_rng(0).normal(size=(300, 2))
fairlab.FairClassifier().fit(X, X[:, 0] > 0, sensitive_features=X.sum(1) > 0).predict(X)
sys.exit(bool({"lightning", "torch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("strays", [1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_stray_rows_of_a_third_group_change_little(strays, seed):
    X, y, sex, _ = people(10 + seed, 6000)
    clean = FairClassifier("linear").fit(X, y, sensitive_features=sex).predict(NEW)
    sex[:strays] = "x"
    found = FairClassifier("linear").fit(X, y, sensitive_features=sex).predict(NEW)
    assert new_gap(found) < new_gap(clean) + 0.01
    assert np.mean(found == NEW_Y) > np.mean(clean == NEW_Y) - 0.01


@pytest.mark.parametrize("seed", [1, 14])  # draws in which the 300 rows are unusual by luck
def test_the_luck_of_a_small_group_that_the_inputs_hide_costs_no_accuracy(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=20_000)
    inputs = rng.normal(size=(20_000, 2)) + np.outer(1 - 2 * group, [0.3, 0.6])
    label = rng.random(20_000) < expit(1.5 * inputs[:, 0] - 0.5)
    with_third = np.where(np.arange(20_000) < 300, 2, group)
    clean, found = (
        FairClassifier("linear").fit(inputs, label, sensitive_features=groups).predict(inputs)
        for groups in (group, with_third)
    )
    assert np.mean(found == label) > np.mean(clean == label) - 0.005
    assert demographic_parity_difference(label, found, sensitive_features=group) < 0.025


@pytest.mark.parametrize("is_known", [False, True])
def test_the_bound_holds_around_a_classifier_with_coarse_unsteady_scores(is_known):
    numbers, new = (table.assign(job=table.job == "mason") for table in (X, NEW))
    model = FairClassifier(KNeighborsClassifier(), group_at_prediction=is_known)
    found = model.fit(numbers, Y, sensitive_features=SEX).predict(new, sensitive_features=NEW_SEX)
    assert new_gap(found) < 0.05
    assert np.mean(found == NEW_Y) > np.mean(NEW_Y == "no") + 0.08


def test_weights_reach_the_last_step_of_a_pipeline():
    inner = make_pipeline(make_column_transformer(("passthrough", ["skill"])), LogisticRegression())
    model = FairClassifier(inner, max_gap=None).fit(X, Y, np.where(Y == "yes", 9, 1))
    assert model.model_.bag.models[0].estimator[-1].intercept_ > 0
