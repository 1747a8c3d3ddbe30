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

from fairlab import FairClassifier, load
from fairlab.errors import InputError, Notice
from fairlab.predict import DataWarning, predict
from tests.run.runs import run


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


def test_the_default_leans_on_whichever_model_validates_better():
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


def test_a_sparse_matrix_stays_sparse(monkeypatch):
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
    assert model.model_.predictor.scorers[0].estimator[-1].intercept_ > 0


def test_the_summary_gives_the_figures_of_new_rows_with_the_bound_and_without_it():
    summary = (model := FairClassifier().fit(X, Y, sensitive_features=SEX)).summary_
    fair, free = model.predict(NEW), FairClassifier(max_gap=None).fit(X, Y).predict(NEW)
    assert summary.gap_interval[0] <= new_gap(fair) <= summary.gap_interval[1] < 0.06
    assert summary.gap_without_bound == pytest.approx(new_gap(free), abs=0.03)
    found = summary.accuracy, summary.accuracy_without_bound
    assert found == pytest.approx([np.mean(d == NEW_Y) for d in (fair, free)], abs=0.015)
    assert not summary.doubtful and summary.accuracy < summary.accuracy_without_bound


def test_few_rows_make_the_bound_doubtful():
    with pytest.warns(Notice, match=r"may not hold.*Add rows.* 'f' has \d+ rows"):
        model = FairClassifier().fit(X[:300], Y[:300], sensitive_features=SEX[:300])
    assert model.summary_.doubtful and model.summary_.gap_interval[1] > 0.07


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("estimator", [None, "trees"])
def test_the_bound_holds_where_the_label_follows_a_cut_off(estimator, known):
    model = FairClassifier(estimator, group_at_prediction=known)
    model.fit(X, X.skill > 0.2, sensitive_features=SEX)
    decided = model.predict(NEW, sensitive_features=NEW_SEX)
    assert new_gap(np.where(decided, "yes", "no")) < 0.045 < 0.2 < model.summary_.gap_without_bound


@pytest.mark.parametrize("known", [False, True])
def test_many_like_groups_cost_less_than_a_point(known):
    group, new_group = (np.arange(len(rows)) % 35 for rows in (X, NEW))
    with pytest.warns(Notice, match="may not hold"):
        fair = FairClassifier(group_at_prediction=known).fit(X, Y, sensitive_features=group)
    free = FairClassifier(max_gap=None).fit(X, Y).score(NEW, NEW_Y)
    assert fair.score(NEW, NEW_Y, sensitive_features=new_group) > free - 0.01


@pytest.mark.parametrize("estimator", [None, "linear", LogisticRegression()])
def test_an_input_whose_effect_the_rule_reverses_is_named(estimator, recwarn):
    rng = np.random.default_rng(0)
    group = rng.random(6000) < 0.25
    inputs = {"income": rng.normal(-0.8 * group), "debts": rng.poisson(0.3 + 1.7 * group)}
    table = pd.DataFrame(inputs | {"proxy": rng.normal(0.3 * group)})
    label = 1.5 * table.income - 0.5 * table.debts + rng.logistic(size=6000) > -1
    FairClassifier(estimator, group_at_prediction=True).fit(table, label, sensitive_features=group)
    assert not recwarn.list
    with pytest.warns(Notice, match="reverses the effect of 'debts':"):
        FairClassifier(estimator).fit(table, label, sensitive_features=group)


def test_equal_opportunity_asks_for_the_positive_label_only_where_it_is_unclear():
    named = np.where(Y == "yes", "approved", "denied")
    model = FairClassifier("linear", "equal_opportunity", group_at_prediction=True)
    evident = (
        clone(model).fit(X, Y, sensitive_features=SEX).predict(NEW, sensitive_features=NEW_SEX)
    )
    with pytest.raises(InputError, match="pos_label="):
        model.fit(X, named, sensitive_features=SEX)
    model.set_params(pos_label="approved").fit(X, named, sensitive_features=SEX)
    found = model.predict(NEW, sensitive_features=NEW_SEX)
    assert list(model.classes_) == ["approved", "denied"]
    assert np.mean((found == "approved") == (evident == "yes")) > 0.98
    assert FairClassifier("linear").fit(X, named, sensitive_features=SEX).score(X, named) > 0.7


def test_respelt_values_decide_alike_and_changed_columns_are_named():
    table = X.assign(branch=pd.Categorical(np.arange(len(X)) % 4 * 10))
    label = table.skill + 2 * (np.arange(len(X)) % 2) + (table.job == "mason") > 1.5
    model = FairClassifier().fit(table, label, sensitive_features=SEX)
    respelt = table.astype({"branch": str, "noise": str}).assign(job=table.job.str.upper())
    assert (model.predict(respelt) == model.predict(table)).all()
    with pytest.warns(DataWarning, match="'skill' is far outside"):
        model.predict(table.assign(skill=1000 * table.skill))
    with pytest.warns(DataWarning, match="'noise' is empty"):
        model.predict(table.assign(noise=np.nan))


@pytest.mark.parametrize(
    "column",
    [
        lambda n: pd.to_datetime(n, unit="D"),
        lambda n: pd.to_timedelta(n, unit="s"),
        lambda n: pd.to_datetime(n // 100, unit="D").astype(str),
        lambda n: np.where(n < 2000, "usual", n.astype(str).astype(object) + "x"),
        lambda n: [f"${value:,}.50" for value in n],
        lambda n: n >= 2000,
        lambda n: n,
    ],
)
def test_no_column_is_left_out_whatever_it_holds(column):
    count = np.arange(len(X))
    table = pd.DataFrame({"ID": X.noise, "id": column(count)})
    assert FairClassifier(max_gap=None).fit(table, count >= 2000).score(table, count >= 2000) > 0.98


def test_a_linear_model_of_a_sparse_matrix_stays_linear():
    rng = np.random.default_rng(0)
    wide = sparse.random(7000, 5000, 0.004, format="csr", rng=rng, data_rvs=np.ones)
    label = wide @ rng.normal(size=5000) > 0
    model = FairClassifier("linear").fit(
        wide[:4500], label[:4500], sensitive_features=np.arange(4500) % 2
    )
    assert model.score(wide[4500:], label[4500:]) > 0.7


@pytest.mark.parametrize("groups", ["sex", SEX])
def test_a_search_with_a_scorer_finds_the_group_among_the_columns(groups):
    model = FairClassifier("linear", group_at_prediction=True)
    search = GridSearchCV(model, {"max_gap": [0.02, 0.5]}, scoring="accuracy", cv=2)
    search.fit(X.assign(sex=SEX), Y, sensitive_features=groups)
    assert search.best_params_ == {"max_gap": 0.5}
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_labels_that_no_scorer_could_read_are_refused():
    with pytest.raises(ValueError, match="Unknown label type"):
        FairClassifier(max_gap=None).fit(X, (Y == "yes").astype(int).astype(object))


def test_a_numbered_column_can_be_named_as_the_group():
    table = X.assign(sex=SEX).set_axis(range(4), axis=1)
    model = FairClassifier("linear", group_at_prediction=True)
    by_name = clone(model).fit(table, Y, sensitive_features=3).predict(table)
    by_value = model.fit(X, Y, sensitive_features=SEX).predict(X, sensitive_features=SEX)
    assert (by_name == by_value).all()


def test_a_column_that_only_shares_the_groups_name_is_not_taken_for_it():
    table, groups = X.assign(sex=SEX[::-1]), pd.Series(SEX, name="sex")
    model = FairClassifier("linear", group_at_prediction=True).fit(
        table, Y, sensitive_features=groups
    )
    with pytest.raises(InputError, match="pass sensitive_features="):
        model.predict(table)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        lambda t: t,
        lambda t: t[["skill", "noise"]].to_numpy(),
        lambda t: sparse.csr_array(t[["skill", "noise"]]),
    ],
)
def test_a_saved_model_decides_as_the_fitted_one(form, known, tmp_path):
    model = FairClassifier(group_at_prediction=known).fit(
        form(X), Y == "yes", sensitive_features=SEX
    )
    model.save(tmp_path / "model")
    loaded, given = load(tmp_path / "model"), {"sensitive_features": NEW_SEX}
    for method in ("predict", "predict_proba", "calibrated_proba", "decision_function"):
        ours, theirs = (getattr(each, method)(form(NEW), **given) for each in (model, loaded))
        assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
    assert loaded.summary_ == model.summary_


def test_a_callers_own_estimator_is_not_saved(tmp_path):
    model = FairClassifier(LogisticRegression(), max_gap=None).fit(X[["skill"]], Y)
    with pytest.raises(InputError, match="holds no code"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(("name", "estimator"), [("auto", None), ("linear", "linear")])
def test_the_command_line_fits_the_same_model(name, estimator, tmp_path, monkeypatch):
    X.assign(y=Y, sex=SEX).to_csv(path := tmp_path / "train.csv", index=False)
    NEW[:500].assign(y=NEW_Y[:500], sex=NEW_SEX[:500]).to_csv(
        test := tmp_path / "test.csv", index=False
    )
    seed = np.random.RandomState(0).randint(2**31)
    monkeypatch.setattr("fairlab.learners.plain.stream", lambda *_: np.random.default_rng(seed))
    table = f"dataset=table dataset.path={path} dataset.test={test} dataset.target=y"
    run(
        tmp_path,
        *f"{table} dataset.protected=sex strategy=pooled split.validation=0 model={name}".split(),
    )
    ours = FairClassifier(estimator).fit(X, Y, sensitive_features=SEX).predict_proba(NEW[:500])
    np.testing.assert_allclose(predict(tmp_path, test).probability, ours[:, 1], atol=1e-4)
