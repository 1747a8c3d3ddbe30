import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as sklearn

from fairlab import measure_fairness
from fairlab.errors import InputError, Notice
from tests.examples import evaluate

RATES = {
    "selection_rate": fairlearn.selection_rate,
    "true_positive_rate": fairlearn.true_positive_rate,
    "false_positive_rate": fairlearn.false_positive_rate,
    "false_negative_rate": fairlearn.false_negative_rate,
    "precision": sklearn.precision_score,
    "accuracy": sklearn.accuracy_score,
}


def example(seed=0, groups=3, rows=400):
    """Each group has each label with each decision, so that all rates are defined."""
    rng = np.random.default_rng(seed)
    group, y = rng.integers(groups, size=rows), rng.integers(2, size=rows)
    scores = expit(rng.normal(size=rows) + y - 0.3 * group).round(2)
    decided = (scores >= 0.5).astype(int)
    group[: 4 * groups], y[: 4 * groups], decided[: 4 * groups] = np.indices(
        (groups, 2, 2)
    ).reshape(3, -1)
    return y, decided, group, scores


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(30, 300), st.floats(0, 2))
def test_figures_equal_fairlearns(seed, groups, rows, spread):
    y, decided, group, scores = example(seed, groups, rows)
    weight = np.random.default_rng(seed).lognormal(0, spread, rows)
    by, weighted = {"sensitive_features": group}, {"sample_weight": weight}
    found = measure_fairness(y, decided, scores=scores, **by, **weighted)
    frame = fairlearn.MetricFrame(
        metrics=RATES, y_true=y, y_pred=decided, sample_params=dict.fromkeys(RATES, weighted), **by
    )
    pd.testing.assert_frame_equal(found.by_group[list(RATES)], frame.by_group, check_names=False)
    compared = {
        "demographic_parity": ["selection_rate"],
        "equal_opportunity": ["true_positive_rate"],
        "equalized_odds": ["true_positive_rate", "false_positive_rate"],
        "predictive_equality": ["false_positive_rate"],
        "predictive_parity": ["precision"],
        "accuracy_parity": ["accuracy"],
    }
    for criterion, rates in compared.items():
        line = found.gaps.loc[criterion]
        assert line.gap == pytest.approx(frame.difference()[rates].max())
        assert line.ratio == pytest.approx(frame.ratio()[rates].min())
        assert line.low <= line.gap <= line.high and line.ratio_low <= line.ratio <= line.ratio_high
    for g, line in found.by_group.iterrows():
        y_g, scores_g, weight_g = (each[group == g] for each in (y, scores, weight))
        assert line.auc == pytest.approx(
            sklearn.roc_auc_score(y_g, scores_g, sample_weight=weight_g)
        )
        assert line.calibration == pytest.approx(np.average(scores_g - y_g, weights=weight_g))


def test_strata_and_intersections_equal_fairlearns_control_features():
    y, decided, group, _ = example(rows=2000)
    rng = np.random.default_rng(1)
    both = pd.DataFrame({"a": group, "b": rng.choice(["f", "m"], 2000)})
    strata = rng.choice(["x", "y", "z"], 2000)
    found = measure_fairness(y, decided, sensitive_features=both, strata=strata)
    given = {"y_true": y, "y_pred": decided, "sensitive_features": both, "control_features": strata}
    frame = fairlearn.MetricFrame(metrics=fairlearn.selection_rate, **given)
    assert found.by_group.selection_rate.tolist() == pytest.approx(frame.by_group.tolist())
    assert found.gaps.gap.demographic_parity == pytest.approx(frame.difference().max())


def test_each_of_many_classes_is_set_against_the_rest():
    rng, classes = np.random.default_rng(0), np.array(["Mid", "high", "low"])
    label, group = rng.integers(3, size=(2, 900))
    scores = softmax(rng.normal(size=(900, 3)) + np.eye(3)[label], axis=1)
    y, decided = classes[label], classes[scores.argmax(1)]
    found = measure_fairness(y, decided, sensitive_features=group, scores=scores).by_group
    for k, name in enumerate(classes):
        line, own = found.loc[name, 2], group == 2
        assert line.precision == pytest.approx(np.mean(y[own & (decided == name)] == name))
        assert line.auc == pytest.approx(sklearn.roc_auc_score(y[own] == name, scores[own, k]))


@pytest.mark.parametrize("positive", [0, 1])
def test_of_two_columns_of_probabilities_the_positive_labels_is_taken(positive):
    y, decided, group, scores = example()
    both, by = np.c_[1 - scores, scores], {"sensitive_features": group, "pos_label": positive}
    found = measure_fairness(1.0 * y, decided, scores=both, **by)
    assert found == measure_fairness(y, decided, scores=both[:, positive], **by)


def test_a_run_reports_the_same_figures():
    y, _, group, scores = example()
    found = measure_fairness(y, scores > 0.5, sensitive_features=group).gaps
    run = evaluate(scores - 0.5, y, group, "012")
    assert found.loc["equalized_odds", ["gap", "low", "high"]].tolist() == pytest.approx(
        [run["eo_gap"], *run["intervals"]["eo_gap"]]
    )


def test_copies_of_a_person_do_not_narrow_any_interval():
    y, decided, group, scores = example()
    decided[group == 0] = 0  # a rate of 0 can't show that the copies are alike
    once = measure_fairness(y, decided, sensitive_features=group, scores=scores).by_group
    i = np.arange(len(y)).repeat(5)
    copied = {"sensitive_features": group[i], "scores": scores[i]}
    known = measure_fairness(y[i], decided[i], people=i, **copied).by_group
    careless = measure_fairness(y[i], decided[i], **copied).by_group
    assert (known.people == once.rows).all()
    for end in ("selection_rate_high", "accuracy_high", "auc_high", "calibration_high"):
        assert known[end].tolist() == pytest.approx(once[end].tolist(), abs=0.02)
        assert (careless[end] < once[end] - 0.02).all()


def test_an_undefined_figure_is_missing_and_its_group_is_named():
    found = measure_fairness([1, 0, 0, 0], [1, 0, 0, 0], sensitive_features=list("aabb"))
    assert np.isnan(found.by_group.true_positive_rate["b"])
    assert np.isnan(found.gaps.gap.equalized_odds) and "'b'" in found.gaps.statement.equalized_odds
    assert "too few" in found.gaps.statement.demographic_parity


def test_without_labels_only_selection_is_compared_and_dropped_rows_are_counted():
    with pytest.warns(Notice, match="Dropped 1 row"):
        found = measure_fairness(
            None, scores=[1, 5, 9, 2, 7], threshold=5, sensitive_features=[3, 3, None, 4, 3]
        )
    assert found.by_group.selection_rate.to_dict() == pytest.approx({3: 2 / 3, 4: 0})
    assert list(found.gaps.index) == ["demographic_parity"]


@pytest.mark.parametrize(
    ("y", "decided", "positive", "selected"),
    [
        (["no", "yes"], [True, True], None, 1),
        ([-1, 1], [0, 0], None, 0),
        ([0, 1], [1, 1], 0, 0),
        (["bad", "good"], ["bad", "bad"], "bad", 1),
        ([0, 1], ["High", "Medium"], [1, "High", "Medium"], 1),
    ],
)
def test_labels_and_decisions_may_use_different_words(y, decided, positive, selected):
    by = list("aabb")
    found = measure_fairness(y * 2, decided * 2, sensitive_features=by, pos_label=positive)
    assert found.by_group.selection_rate.tolist() == [selected] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y, s: {"y_pred": s}, "Give a model's scores as scores"),
        (lambda y, s: {"y_pred": s.round(1)}, "scores|pos_label"),
        (lambda y, s: {"y_pred": s.round(1), "y_true": None}, "Give a model's scores"),
        (lambda y, s: {"y_pred": None, "scores": s}, "threshold"),
        (lambda y, s: {"y_true": y + 1, "y_pred": y + 1}, "pos_label"),
        (lambda y, s: {"y_pred": np.take(["no", "yes"], y), "pos_label": 0}, "pos_label"),
        (lambda y, s: {"y_pred": s.round(1).clip(max=0.8) / 0.8, "pos_label": 1}, "scores"),
        (lambda y, s: {"y_pred": (10 * s).round(), "pos_label": 1}, "pos_label"),
        (lambda y, s: {"y_pred": y[1:]}, "399 rows"),
        (lambda y, s: {"sensitive_features": s}, "bins"),
        (lambda y, s: {"sensitive_features": (100 * s).astype(int)}, "bins"),
        (lambda y, s: {"sensitive_features": 0 * y}, "1 group"),
        (lambda y, s: {"sample_weight": s - 0.5}, "negative"),
    ],
)
def test_nothing_is_guessed(change, message):
    y, decided, group, scores = example()
    arguments = {"y_true": y, "y_pred": decided, "sensitive_features": group}
    with pytest.raises(InputError, match=message):
        measure_fairness(**arguments | change(y, scores))


def test_several_positive_labels_may_be_decided_under_their_joint_name():
    label, by = (
        list("0120") * 10,
        {"sensitive_features": list("ffmm") * 10, "pos_label": ["1", "2"]},
    )
    found = measure_fairness(label, ["0", "1, 2", "1, 2", "1, 2"] * 10, **by)
    assert found.by_group.selection_rate.tolist() == [0.5, 1]
    with pytest.raises(InputError, match="positive"):
        measure_fairness(label, ["0", "ill", "ill", "ill"] * 10, **by)
