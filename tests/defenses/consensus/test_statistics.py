from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import false_discovery_control, norm
from sklearn.metrics import roc_auc_score

from fairlab.defenses.consensus.centred_inputs import CentredInputs
from fairlab.defenses.consensus.findings import Gravity, graded, strengths, two_sided
from fairlab.defenses.consensus.forecasts import RANK_SPREAD
from fairlab.defenses.consensus.majority import Offsets, Statistics, like_minded, outlyingness
from fairlab.defenses.consensus.relations import Relations
from fairlab.defenses.consensus.sources import Sources
from tests.defenses.consensus.pools import pool
from tests.examples import table


def test_the_link_of_labels_is_the_auc_of_the_others_rule():
    records = pool([400] * 3)
    schema = replace(records.schema, columns=records.schema.columns[:1])
    records = records.replace(schema=schema, inputs=records.inputs[:, :1])
    seen = Relations.of(Sources.of(records)).labels.seen
    aucs = [roc_auc_score(records.label[r], records.inputs[r]) for r in records.rows_by_source()]
    np.testing.assert_allclose(0.5 + RANK_SPREAD * seen, aucs, atol=0.005)


def test_the_covariance_is_that_of_the_dense_features_within_sources():
    design = CentredInputs.of(Sources.of(table(500)))
    blocks = [np.hstack([block.numbers, block.levels.toarray()]) for block in design.blocks]
    centred = np.vstack([block - block.mean(axis=0) for block in blocks])
    np.testing.assert_allclose(design.covariance, np.cov(centred.T, bias=True), atol=1e-5)


@pytest.mark.parametrize("count", [4, 5])
def test_elsewhere_is_the_median_of_the_other_voters(count):
    sources, rng = Sources.of(pool([50] * count + [3])), np.random.default_rng(count)
    values = rng.choice([0, 1, 2, 2.5, 7, np.nan], (count + 1, 200))
    values[:2] = rng.integers(3, size=(2, 200))
    expected = [np.nanmedian(values[sources.others(s)], axis=0) for s in range(count + 1)]
    np.testing.assert_array_equal(sources.elsewhere(values), expected)


def test_findings_are_those_of_benjamini_and_hochberg():
    deviations = np.random.default_rng(0).normal(np.arange(200) % 4 == 0, 1.3)
    expected = false_discovery_control(norm.sf(deviations)) < 0.1
    assert 1 < expected.sum() < 50
    np.testing.assert_array_equal(strengths(deviations, 0.1) > 1, expected)


def test_evidence_for_a_drop_comes_before_stronger_evidence_for_a_flag():
    odd, grave = np.array([[[5, 3], [4, 0], [1, 0]], [[0, 2], [1, 0], [0, 0]]])
    found = list(graded(odd, grave, Gravity.FAULT))
    assert found == [(0, 1, Gravity.FAULT, 2), (1, 0, Gravity.ODD, 4)]


def test_a_test_in_either_direction_errs_as_often_as_its_risk_says():
    noise = np.random.default_rng(0).normal(size=(4000, 20))
    assert np.mean([two_sided(each, 0.1).max() > 1 for each in noise]) == pytest.approx(0.1, 0.15)


def test_a_source_outside_the_members_moves_nobodys_limit():
    values = np.random.default_rng(0).normal(0, 0.1, (8, 1))
    members = np.arange(8) > 0

    def offsets(values):
        return Offsets.of(
            Statistics.of(values, np.full((8, 1), 1e-3), 0.02, 1, 0, is_link=True), members
        )

    near, far = offsets(values), offsets(values + 5 * ~members[:, None])
    np.testing.assert_allclose(far.spread, near.spread)
    np.testing.assert_allclose(far.deviations[1:], near.deviations[1:])


def test_a_tight_clique_does_not_pass_for_the_majority():
    points = np.random.default_rng(0).normal(size=(21, 3))
    points[:10] = [20, 0, 0]
    assert outlyingness(points)[:10].min() > outlyingness(points)[10:].max()


def test_a_minority_that_agrees_perfectly_does_not_fit_the_first_rules():
    points = np.random.default_rng(0).normal([0, 3, 0], size=(21, 3))
    points[:10] = [20, 0, 0]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert like_minded(points @ points.T, np.ones(21, bool)).tolist() == [False] * 10 + [True] * 11
