from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import ordinary_flea as ordinary
from benchmarks.pools import pool
from fairlab.adversaries.attacks import ATTACKS
from fairlab.adversaries.per_source import attack_each
from fairlab.data.encoding import encoder
from fairlab.defenses import distances as module
from fairlab.defenses import pairs, samples
from fairlab.defenses.distances import DISTANCES, distances
from fairlab.defenses.features import features
from fairlab.errors import InputError, Notice
from fairlab.fitting.products import Product
from tests.examples import table


def measured(records):
    return distances(records, list(DISTANCES), "cpu", store=False)


def attacked(name, rows=3000):
    records = table(rows, sources=3)
    records = records[(records.source != 1) | (records.row % 2 == 0)]  # unequal sizes
    return attack_each(records, [2], np.random.default_rng(0), attack=ATTACKS[name])


@pytest.mark.parametrize("attack", ["flip_label", "flip_protected", "resample_protected"])
def test_distances_equal_those_of_one_ordinary_fit_a_pair(attack):
    records = attacked(attack)
    ours, X = measured(records), np.column_stack([features(records), records.group])
    parts = [
        ordinary.Source(X[r], records.label[r], records.group[r]) for r in records.rows_by_source()
    ]
    for (s, S), (t, T) in combinations(enumerate(parts), 2):
        disparity = max(ordinary.disparity(*pair, ftol=1e-13) for pair in ((S, T), (T, S)))
        assert ours["discrepancy"][s, t] == pytest.approx(
            ordinary.discrepancy(S, T, tol=1e-8), abs=0.01
        )
        assert ours["disparity"][s, t] == pytest.approx(disparity, abs=0.03)
        assert ours["disbalance"][s, t] == pytest.approx(abs(S.a.mean() - T.a.mean()), abs=1e-6)


def test_memory_budgets_change_nothing(monkeypatch):
    whole = measured(records := attacked("flip_protected"))
    monkeypatch.setattr(pairs, "_HESSIAN_BUDGET", 80)
    monkeypatch.setattr(pairs, "_LOGIT_BUDGET", 1)
    for name, matrix in measured(records).items():
        assert_allclose(matrix, whole[name], atol=0.01)


@pytest.mark.parametrize("budget", [1, 2**19])
def test_sparse_features_give_the_same_distances(monkeypatch, budget):
    dense = measured(records := attacked("flip_protected"))
    monkeypatch.setattr(encoder, "_WIDE", 0)
    monkeypatch.setattr(pairs, "_LOGIT_BUDGET", budget)
    assert isinstance(samples.Samples.of(records, "cpu").whole[0].inputs, Product)
    for name, matrix in measured(records).items():
        assert_allclose(matrix, dense[name], atol=0.01)


def test_units_and_row_order_change_nothing():
    records = attacked("flip_label")
    shuffled = records[np.random.default_rng(0).permutation(len(records))]
    changed = measured(shuffled.replace(inputs=shuffled.inputs * np.float32([1e6, 1e-6, 1])))
    for name, matrix in measured(records).items():
        assert_allclose(matrix, changed[name], atol=0.01)


@pytest.mark.filterwarnings("ignore::fairlab.errors.Notice")
@pytest.mark.parametrize("field", ["label", "group"])
def test_a_source_with_one_class_one_group_or_one_row_has_finite_distances(field):
    records = table(400, sources=4)
    records = records[((records.source != 0) | (getattr(records, field) == 1))]
    for matrix in measured(records[(records.source != 3) | (records.row == 3)]).values():
        assert ((matrix >= 0) & (matrix <= 1 + 1e-6)).all()
        assert_allclose(matrix, matrix.T)
        assert not matrix.diagonal().any()


def test_many_rows_of_one_person_count_as_one():
    records = table(600, sources=3)
    copies = records[np.r_[0:600, np.zeros(500, int)]].replace(row=np.arange(1100))
    assert_allclose(measured(copies)["disbalance"], measured(records)["disbalance"], atol=1e-6)


def test_a_matrix_is_computed_once_for_the_same_data_and_code(monkeypatch):
    calls, records = [], table(300, seed=9)
    monkeypatch.setitem(DISTANCES, "disbalance", lambda s: calls.append(1) or module.disbalance(s))

    def computations(data):
        distances(data, ["disbalance"], "cpu")
        return len(calls)

    assert [computations(records), computations(table(300, seed=9))] == [1, 1]
    assert computations(records.replace(label=1 - records.label)) == 2
    monkeypatch.setattr(module, "code_digest", lambda *_: "edited")
    assert computations(records) == 3


def test_three_groups_and_too_many_sources_are_refused():
    with pytest.raises(InputError, match="two groups"):
        measured(table(groups=3))
    with pytest.raises(InputError, match="at most 1000 sources"):
        measured(table(2002, sources=1001))


def test_wide_sources_that_share_one_hessian_are_as_far_apart_as_with_their_own(monkeypatch):
    records = pool(2400, columns=60, sources=4)

    def found(wide):
        monkeypatch.setattr(pairs, "_WIDE", wide)
        return distances(records, ["discrepancy", "disparity"], "cpu", store=False)

    with pytest.warns(Notice, match="held-out"):
        shared, own = found(wide=10), found(wide=1000)
    assert own["discrepancy"][0, 1] > 0.3  # the first source flips its labels
    for name in own:
        assert_allclose(shared[name], own[name], atol=0.02)
