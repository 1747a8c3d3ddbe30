import numpy as np
import pytest
import torch
from fairlearn import metrics as fairlearn
from scipy.special import softmax
from sklearn import metrics as sklearn

from fairlab.data.records import Records, Schema
from fairlab.evaluation import metrics
from fairlab.evaluation.metrics import Fairness, balanced_accuracy, group_recall
from tests.examples import evaluate


def example(seed, groups):
    rng = np.random.default_rng(seed)
    label, group = rng.integers(2, size=300), rng.integers(groups, size=300)
    return (rng.normal(size=300) + label - 0.4 * group).round(1), label, group


@pytest.mark.parametrize(("seed", "groups"), [(0, 2), (1, 2), (2, 3), (3, 5)])
def test_figures_agree_with_fairlearn_and_scikit_learn(seed, groups):
    scores, y, a = example(seed, groups)
    decided, by = (scores > 0).astype(int), {"sensitive_features": a}
    expected = {
        "accuracy": sklearn.accuracy_score(y, decided),
        "balanced_accuracy": sklearn.balanced_accuracy_score(y, decided),
        "auc": sklearn.roc_auc_score(y, scores),
        "majority_accuracy": np.bincount(y).max() / len(y),
        "dp_gap": fairlearn.demographic_parity_difference(y, decided, **by),
        "eo_gap": fairlearn.equalized_odds_difference(y, decided, **by),
        "equal_opportunity_gap": fairlearn.equal_opportunity_difference(y, decided, **by),
    }
    found = evaluate(scores, y, a, "abcde"[:groups])
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_many_classes_agree_with_scikit_learn():
    rng, schema = np.random.default_rng(0), Schema("y", tuple("abcde"), "g", ("f", "m"))
    y, a = rng.integers(5, size=300), rng.integers(2, size=300)
    scores = rng.normal(size=(300, 5)) + np.eye(5)[y]
    found = metrics.evaluate(scores, Records.of(schema, np.empty((300, 0)), y, a))
    chances = softmax(scores, axis=1)
    expected = {
        "auc": sklearn.roc_auc_score(y, chances, multi_class="ovr"),
        "loss": sklearn.log_loss(y, chances),
        "balanced_accuracy": sklearn.balanced_accuracy_score(y, scores.argmax(1)),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_scores_whose_probabilities_round_to_1_keep_their_auc():
    scores, y, a = example(0, 2)
    assert evaluate(scores + 200, y, a, "ab")["auc"] == evaluate(scores, y, a, "ab")["auc"]


@pytest.mark.parametrize("size", [1, 7, 300])
def test_batches_that_lack_a_group_change_nothing(size):
    scores, y, a = example(0, 2)
    metric, order = Fairness("ab"), np.argsort(-a)
    for rows in np.array_split(order, 300 // size):
        metric.update(*(torch.as_tensor(x[rows]) for x in (scores > 0, y, a)))
    assert metric.compute().items() <= evaluate(scores, y, a, "ab").items()


def test_undefined_figures_are_none_and_never_zero():
    y = np.array([1, 0, 0, 0])
    assert evaluate(y - 0.5, y, np.zeros(4, int), "ab")["dp_gap"] is None
    no_positives_in_b = evaluate(y - 0.5, y, np.array([0, 0, 1, 1]), "ab")
    assert (no_positives_in_b["dp_gap"], no_positives_in_b["eo_gap"]) == (0.5, None)
    one_class = evaluate(y - 0.5, 0 * y, np.array([0, 0, 1, 1]), "ab")
    assert one_class["auc"] is one_class["balanced_accuracy"] is None


def test_the_group_heads_balanced_accuracy_agrees_with_scikit_learn():
    guess, group = torch.randint(3, (2, 200), generator=torch.Generator().manual_seed(0))
    found = balanced_accuracy(group_recall(guess, group, 3).numpy())
    assert found == pytest.approx(sklearn.balanced_accuracy_score(group, guess))


def test_a_gap_without_small_groups_is_that_of_the_other_groups_rows_alone():
    scores, y, a = example(0, 3)
    alone = evaluate(scores, y, a, "abc")
    assert set(alone["without_small_groups"].values()) == {None}
    more = np.r_[scores, 1, 1], np.r_[y, 0, 0], np.r_[a, 3, 3]
    found = evaluate(*more, "abcde")
    assert found["dp_gap"] > alone["dp_gap"] and found["eo_gap"] is None
    for key, interval in alone["intervals"].items():
        expected = {"gap": pytest.approx(alone[key]), "interval": interval, "left_out": ["d"]}
        assert found["without_small_groups"][key] == expected
