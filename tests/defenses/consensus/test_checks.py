from dataclasses import replace

import numpy as np
import pytest

from fairlab.data.builtin import toy_table
from fairlab.data.records import Column
from fairlab.data.splits import cut_into_sources
from fairlab.defenses.consensus import consensus
from tests.defenses.consensus.pools import as_loaded, changed, found, pool, relabelled

LOANS = cut_into_sources(toy_table.load().records, 5, np.random.default_rng(0))
INCOME, DEBT, AGE, EDUCATION, HOUSING = range(5)


def every_fifth(code):
    return lambda x: np.where(np.arange(len(x))[:, None] % 5, x, code)


def coarse(sizes, seed=0):
    """So few kinds of row that most occur many times, in every source."""
    records = pool(sizes, seed)
    return records.replace(inputs=records.inputs.round().clip(-1, 2))


@pytest.mark.parametrize(
    ("columns", "change", "verdict", "words"),
    [
        (AGE, lambda x: x * 1000, ("dropped", "other units"), "'age' is about 1,000 times larger"),
        (DEBT, lambda x: x / 12, ("dropped", "other units"), "'debt' is about 12 times smaller"),
        (AGE, lambda x: x * 2.2, ("flagged", "other units"), "'age' is about 2.2 times larger"),
        (AGE, lambda x: x + 1900, ("flagged", "other range"), "'age' lies mostly between 19"),
        (AGE, lambda x: np.nan, ("flagged", "empty column"), "'age' is empty"),
        (AGE, lambda x: 0, ("dropped", "constant column"), "'age' is 0 in every row"),
        (AGE, lambda x: 40, ("flagged", "constant column"), "'age' is 40 in every row"),
        (HOUSING, lambda x: 2, ("flagged", "constant column"), "'housing' is 'family' in every"),
        (AGE, every_fifth(-999), ("dropped", "missing code"), "'age' is -999 in 20%"),
        (AGE, every_fifth(-1), ("dropped", "missing code"), "'age' is -1 in 20%"),
        (AGE, every_fifth(1234), ("flagged", "missing code"), "'age' is 1234 in 20%"),
        (AGE, every_fifth(0), ("flagged", "missing code"), "'age' is 0 in 20%"),
        ([DEBT, AGE], np.fliplr, ("dropped", "swapped columns"), "'debt' and 'age'"),
    ],
)
def test_a_faulty_column_is_named(columns, change, verdict, words):
    records = changed(LOANS, 1, columns, change)
    assert {source: kinds[:2] for source, kinds in found(records).items()} == {1: verdict}
    assert words in consensus(records).reasons[1]


@pytest.mark.parametrize(
    ("draw", "verdict"),
    [
        (lambda rng, n: rng.gamma(4, size=n) / 15, "dropped"),
        (lambda rng, n: rng.exponential(4, size=n) / 15, "flagged"),
    ],
)
def test_smaller_values_drop_a_source_only_if_they_keep_the_columns_shape(draw, verdict):
    records, rng = pool([400] * 6), np.random.default_rng(0)
    records.inputs[:, 3] = np.where(records.source, rng.gamma(4, size=2400), draw(rng, 2400))
    assert found(records) == {0: (verdict, "other units")}


def test_categories_in_other_words_or_in_each_others_place_are_named():
    levels = [LOANS.schema.columns[j].levels for j in (EDUCATION, HOUSING)]
    both = Column("education", levels[0] + levels[1]), Column("housing", levels[1] + levels[0])
    records = LOANS.replace(schema=replace(LOANS.schema, columns=LOANS.schema.columns[:3] + both))
    assert found(changed(records, 2, HOUSING, lambda x: x + 3)) == {2: ("flagged", "other words")}
    swapped = changed(records, 2, [EDUCATION, HOUSING], lambda x: np.fliplr(x) + 3)
    assert found(swapped) == {2: ("dropped", "swapped columns")}


def test_a_code_that_every_source_uses_is_held_against_none():
    records = LOANS
    for source in range(5):
        records = changed(records, source, AGE, every_fifth(-999))
    assert found(records) == {}


def test_the_rows_of_a_code_are_listed():
    records = changed(LOANS, 1, AGE, every_fifth(-999))
    rows = consensus(records).findings[1][0].rows
    assert rows.tolist() == np.flatnonzero(records.inputs[:, AGE] == -999).tolist()


@pytest.mark.parametrize("label", [0, 1])
def test_a_source_of_one_label_is_dropped_even_where_the_other_is_rare(label):
    records = pool([600] * 5, offsets=5.5 if label else -5.5)
    assert 0.02 < (records.label != label).mean() < 0.07
    assert found(relabelled(records, 3, lambda y: label)) == {3: ("dropped", "one label")}


@pytest.mark.parametrize("rows", [60, 150])
def test_a_source_whose_inputs_explain_its_one_label_is_kept(rows):
    records = relabelled(changed(pool([rows] + [400] * 5), 0, 0, lambda x: x - 6), 0, lambda y: 0)
    assert 0 in consensus(records).kept


def test_inputs_that_only_make_a_rare_label_rarer_do_not_explain_its_absence():
    records = changed(pool([3000] * 5, offsets=-5), 0, 0, lambda x: x - 1)
    assert found(records) == {}
    assert found(relabelled(records, 0, lambda y: 0)) == {0: ("dropped", "one label")}


def test_a_group_that_has_lost_its_positives_is_named():
    records = pool([600] * 5)
    spoilt = relabelled(records, 3, lambda y: y * (records.group[records.source == 3] == 0))
    assert "rows with a = g1 have y = no" in consensus(spoilt).reasons[3]
    assert found(spoilt) == {3: ("dropped", "one label")}


def test_swapped_labels_are_dropped_where_the_inputs_say_nothing():
    records = pool([600] * 5)
    records = records.replace(label=(np.random.default_rng(5).random(3000) < 0.1).astype(int))
    assert found(relabelled(records, 3, lambda y: 1 - y)) == {3: ("dropped", "label rate")}


@pytest.mark.parametrize(
    ("step", "words"), [(1, "1 row(s) further up"), (-2, "2 row(s) further down")]
)
def test_labels_out_of_step_are_told_from_shuffled_ones(step, words):
    slipped = relabelled(LOANS, 4, lambda y: np.roll(y, step))
    assert found(slipped) == {4: ("dropped", "labels out of step")}
    assert words in consensus(slipped).reasons[4]
    shuffled = relabelled(LOANS, 4, np.random.default_rng(0).permutation)
    assert found(shuffled) == {4: ("dropped", "labels and inputs")}


def past_the_peak(seed):
    """The risk peaks where x0 is 1.5. Only the first source has many people beyond that."""
    records, rng = pool([3000] + [1000] * 6, seed), np.random.default_rng(seed)
    x = np.where(records.source, rng.normal(-0.5, size=9000), rng.uniform(0.5, 4, size=9000))
    records.inputs[:, 0] = x
    merit = np.where(records.source, 0.6, 3) * (1 - abs(x - 1.5))
    return records.replace(label=(merit + rng.logistic(size=9000) > 0).astype(int))


@pytest.mark.parametrize("seed", range(3))
def test_other_peoples_labels_that_follow_their_own_inputs_are_only_flagged(seed):
    records = past_the_peak(seed)
    verdicts = consensus(records)
    assert 0 in verdicts.flagged and "by another rule" in verdicts.reasons[0]
    shuffled = relabelled(records, 0, np.random.default_rng(seed).permutation)
    assert found(shuffled)[0][0] == "dropped"


def test_a_rule_of_its_own_excuses_neither_swapped_labels_nor_the_same_people():
    records = pool([3000] * 5)
    own = records.inputs[records.source == 0]
    verdict = {0: ("dropped", "labels and inputs")}
    assert found(relabelled(records, 0, lambda y: abs(own[:, 3]) > 0.7)) == verdict
    records = changed(records, 0, 2, lambda x: x + 1)
    x, noise = records.inputs.T, np.random.default_rng(0).logistic(size=len(records))
    records = records.replace(label=(x[0] + 4 * (abs(x[1]) - 0.8) + noise > 0).astype(int))
    assert found(relabelled(records, 0, lambda y: 1 - y)) == verdict


@pytest.mark.parametrize("make", [pool, coarse])
def test_repeated_rows_are_flagged_and_rows_equal_by_chance_are_not(make):
    records = make([900, 900, 900, 6000])
    assert found(records) == {}
    own = records[records.source == 1]
    assert found(as_loaded(records, own, own)) == {1: ("flagged", "repeated rows")}


@pytest.mark.parametrize("make", [pool, coarse])
def test_two_equal_sources_are_both_flagged(make):
    records = make([900] * 5)
    copy = records[records.source == 0].replace(source=np.full(900, 3))
    both = dict.fromkeys([0, 3], ("flagged", "copied rows"))
    assert found(as_loaded(records[records.source != 3], copy)) == both


def test_a_source_that_is_part_of_a_much_larger_one_is_flagged_alone():
    records = pool([3000, 100, 500, 500])
    copy = records[:100].replace(source=np.ones(100, int))
    assert found(as_loaded(records[records.source != 1], copy)) == {1: ("flagged", "copied rows")}


@pytest.mark.parametrize(
    ("name", "other", "rows", "is_slip"),
    [
        ("Santaigo", "Santiago", 300, True),
        ("Santiag", "Santiago", 1, True),
        ("St Mary", "St. Mary", 300, True),
        ("SAA", "SA", 1, True),
        ("Gambia", "Zambia", 300, False),
        ("Ward A", "Ward B", 30, False),
        ("inpatient ward w", "inpatient ward a", 1, False),
        ("picu", "icu", 1, False),
        ("Ward III", "Ward II", 1, False),
        ("site 11", "site 1", 1, False),
    ],
)
def test_a_misspelt_name_is_told_from_a_similar_one(name, other, rows, is_slip):
    records = pool([rows, 400, 400, 400])
    records = records.replace(schema=replace(records.schema, sources=(name, other, "x", "y")))
    assert found(records) == ({0: ("flagged", "misspelt name")} if is_slip else {})


def test_many_sources_and_columns_bring_no_more_false_findings():
    records, rng = pool([40] * 300), np.random.default_rng(0)
    shape = len(records), 20
    more = [rng.lognormal(size=shape), rng.poisson(0.3, shape), rng.normal(size=shape)]
    inputs = np.column_stack([records.inputs, *more])
    inputs[rng.random(inputs.shape) < 0.1] = np.nan
    schema = replace(records.schema, columns=tuple(Column(f"x{j}") for j in range(64)))
    verdicts = consensus(records.replace(schema=schema, inputs=inputs))
    assert len(verdicts.kept) == 300 and len(verdicts.flagged) <= 3


def test_a_code_that_fills_most_of_the_table_drops_nobody():
    records = changed(pool([3000, 300, 300, 300]), 0, AGE, lambda x: 999)
    records = changed(records, 1, AGE, every_fifth(999))
    assert 1 in consensus(records).kept
