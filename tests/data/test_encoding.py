import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore
from sklearn.preprocessing import OneHotEncoder, scale

from fairlab.data.encoding import Encoder, numbers
from fairlab.data.records import Schema
from fairlab.store import stored_objects
from tests.awkward import KINDS, awkward, records_of
from tests.examples import table

ROWS = table(20_000)


def test_matches_scikit_learn_and_appends_the_group():
    categories = np.column_stack([ROWS.inputs[:, 2], ROWS.group])
    one_hot = OneHotEncoder(drop="first", sparse_output=False).fit_transform(categories)
    expected = np.hstack([scale(ROWS.inputs[:, :2].astype(float)), one_hot - one_hot.mean(0)])
    encoded = Encoder.fit(ROWS, with_group=True)(ROWS.inputs, ROWS.group)
    assert_allclose(encoded, expected, atol=1e-5)


def test_missing_numbers_and_unseen_levels_count_as_average():
    encoder = Encoder.fit(ROWS[ROWS.inputs[:, 2] != 1], with_group=False)
    new = np.array([[np.nan, np.nan, level] for level in (1, 7, np.nan)], dtype=np.float32)
    assert_array_equal(encoder(new, np.zeros(3, int)), np.zeros((3, 3)))


def test_a_number_missing_in_training_gets_a_flag_and_a_constant_has_no_effect():
    inputs = ROWS.inputs[:4].copy()
    inputs[0, 0], inputs[:, 1] = np.nan, 5
    encoder = Encoder.fit(ROWS[:4].replace(inputs=inputs), with_group=False)
    inputs[:, 1] = 1e6
    assert_array_equal(encoder(inputs, ROWS.group[:4])[:, 1:3], [[1, 0], [0, 0], [0, 0], [0, 0]])


def test_encoder_and_schema_survive_json():
    encoder = Encoder.fit(ROWS, with_group=True)
    assert stored_objects.loads(stored_objects.dumps(encoder)) == encoder
    assert Schema.from_dict(json.loads(json.dumps(asdict(ROWS.schema)))) == ROWS.schema


def fitted(records):
    encoder = Encoder.fit(records, with_group=False)
    return encoder, encoder(records.inputs, records.group)


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_columns_stay_in_the_span_of_features_that_survive_json(kind):
    records, _ = awkward(kind, 2000)
    encoder, features = fitted(records)
    assert stored_objects.loads(stored_objects.dumps(encoder)) == encoder
    columns = np.nan_to_num(zscore(records.inputs, nan_policy="omit"))
    design = np.column_stack([features, np.ones(2000)])
    assert_allclose(design @ np.linalg.lstsq(design, columns)[0], columns, atol=1e-4)
    assert_array_equal(encoder(records.inputs[5:6], records.group[5:6]), features[5:6])


def test_ordinary_and_exactly_dependent_columns_get_one_feature_each():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(500, 20)), rng.integers(5, size=500), rng.random(500)])
    x = np.column_stack([x, 1.8 * x[:, 0] + 32, x[:, 1] + x[:, 2]])
    for dtype in (np.float32, np.float64):
        assert fitted(records_of(x.astype(dtype)))[0].width == 24


def test_a_remainder_of_mere_rounding_stays_small_on_rows_that_are_rounded_otherwise():
    kilos = np.random.default_rng(0).normal(70, 10, 500)
    encoder, features = fitted(records_of(np.column_stack([kilos, (2.2046 * kilos).round(4)])))
    coarse = encoder(np.column_stack([kilos, (2.2046 * kilos).round()]), np.zeros(500, int))
    assert features.shape[1] == 3
    assert np.abs(coarse[:, 2]).max() < 3


def test_a_published_table_is_only_standardised_and_keeps_every_level():
    def published(records):
        return fitted(records.replace(schema=replace(records.schema, is_published=True)))[1]

    records, _ = awkward("balances with a sentinel", 1000)
    assert_allclose(published(records), zscore(records.inputs), atol=1e-5)
    assert published(records_of(np.arange(5.0)[:, None], levels=tuple("abcde"))).shape == (5, 4)


def test_levels_of_few_people_share_a_feature_with_unseen_ones():
    level = np.repeat(np.arange(5.0), [30, 10, 9, 5, 40])[:, None]
    person = np.minimum(np.arange(94), 54)  # the last level's 40 rows are one person's
    records = records_of(level, levels=tuple("abcdef"), person=person)
    encoder, _ = fitted(records)
    new = np.array([[0, 1, 2, 3, 4, 5, np.nan]]).T
    assert_array_equal(encoder.sparse(new, new[:, 0]).toarray(), [[0, 0], [1, 0]] + [[0, 1]] * 5)
    assert_array_equal(encoder.known(new)[:, 0], [0, 1] + [np.nan] * 5)


def test_too_few_rare_rows_count_as_the_commonest_level():
    level = np.repeat([0.0, 1, 2], [20, 30, 3])[:, None]
    _, features = fitted(records_of(level, levels=tuple("abc")))
    assert_allclose(features, (level > 0) - 33 / 53, atol=1e-6)


@pytest.mark.parametrize("kind", ["offset", "two sentinels", "heavy tail, linear"])
def test_a_glance_at_a_long_column_misses_nothing(kind, monkeypatch):
    records, _ = awkward(kind, 9001)
    _, quick = fitted(records)
    monkeypatch.setattr(numbers, "_GLANCE", 9001)
    assert_allclose(quick, fitted(records)[1], atol=1e-5)


@pytest.mark.parametrize("rows", [5, 25, 1000])
def test_the_sparse_features_are_the_dense_ones_plus_their_centre(rows):
    encoder, new = Encoder.fit(ROWS[:rows], with_group=True), ROWS[:50]
    inputs = np.vstack([new.inputs[:48], [[np.nan, 1, 9], [1, np.nan, np.nan]]])
    expected = encoder(inputs, new.group) + encoder.centre
    assert_allclose(encoder.sparse(inputs, new.group).toarray(), expected, atol=1e-6)


def test_an_encoder_of_the_first_release_still_reads_float32():
    stored = {"codes": [{"mean": 1.7e9, "scale": 100.0, "flags_missing": False}], "with_group": 0}
    assert Encoder.from_dict(stored)(np.array([[1.7e9 + 100]]), np.zeros(1)) == np.float32(1.28)
