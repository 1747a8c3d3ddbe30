from dataclasses import replace

import numpy as np
import pytest

from fairlab.adversaries.attacks import ATTACKS
from fairlab.audit.remarks import remarks
from fairlab.data.builtin import folktables, toy_faces
from fairlab.data.splits import cut_into_sources
from fairlab.defenses.consensus import consensus
from fairlab.errors import InputError
from tests.defenses.consensus.pools import (
    as_loaded,
    attacked,
    changed,
    dropped,
    found,
    pool,
    relabelled,
)


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_bare_majority_outvotes_every_attack(attack):
    records = attacked(pool([700] * 9), [1, 3, 4, 8], attack)
    assert dropped(records) == [1, 3, 4, 8]


def test_far_decoys_do_not_hide_a_subtler_attack():
    records = attacked(pool([700] * 13), range(6), "flip_label", "shuffle_protected")
    assert dropped(records) == list(range(6))


@pytest.mark.parametrize(
    ("sizes", "groups"), [([150] * 5, 2), ([3, 8, 20, 40, 100, 300, 6000], 2), ([200] * 8, 4)]
)
def test_like_sources_lose_a_member_no_more_often_than_the_risk_says(sizes, groups):
    alarms = sum(bool(dropped(pool(sizes, seed, groups))) for seed in range(30))
    assert alarms <= 0.1 * 30 + 2


def test_a_rate_that_stands_out_is_only_flagged_and_passes_among_varied_ones():
    assert found(pool([3000] * 7, offsets=[0, 0, 0, 0, 0, 0, 2])) == {6: ("flagged", "label rate")}
    assert found(pool([3000] * 7, offsets=[-2, -1.2, -0.5, 0, 0.6, 1.3, 2])) == {}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("serves", "words"),
    [
        (
            lambda rows, chance: (rows.group == 1) | (chance < 0.05),
            "It has a different population: a = g1",
        ),
        (lambda rows, chance: rows.inputs[:, 0] > 1.5, "the median of 'x0'"),
        (lambda rows, chance: abs(rows.inputs @ [1.5, -1, 0.5, 1] - 1) < 1.5, "Its gap differs"),
    ],
)
def test_a_source_that_serves_other_people_is_described_and_kept(serves, words, seed):
    records = pool([1500] * 5 + [8000], seed)
    chance = np.random.default_rng(seed).random(len(records))
    verdicts = consensus(records[(records.source < 5) | serves(records, chance)])
    assert 5 in verdicts.kept and not verdicts.findings[5]
    assert words in " ".join(remarks(verdicts)[5])


def test_a_fault_is_not_described_as_a_different_population():
    verdicts = consensus(attacked(pool([900] * 5), [2], "flip_protected"))
    assert verdicts.findings[2] and not remarks(verdicts)[2]


def test_like_sources_are_not_described_as_different_for_a_column_with_two_peaks():
    records = pool([200] * 10)
    verdicts = consensus(records.replace(inputs=np.tanh(20 * records.inputs)))
    assert not any(remarks(verdicts))


def test_a_source_too_small_to_judge_is_flagged_and_not_dropped():
    verdicts = consensus(attacked(pool([500] * 4 + [28, 60]), [4, 5], "flip_label"))
    assert (verdicts.kept, verdicts.flagged) == ([0, 1, 2, 3, 4], (4,))
    assert "Too small to judge" in verdicts.reasons[4]


def test_small_sources_have_no_vote_however_many_they_are():
    records = attacked(pool([600] * 4 + [12] * 20), [0, *range(4, 24)], "flip_label")
    assert dropped(records) == [0]


def test_two_sources_do_not_outvote_each_other_but_a_fault_needs_no_vote():
    records = pool([800, 800, 1])
    assert dropped(attacked(records, [0], "flip_label")) == []
    assert dropped(relabelled(records, 0, lambda y: 0)) == [0]


def test_a_copy_has_no_vote_of_its_own():
    records = attacked(pool([600] * 5), [0], "flip_label")
    copies = [records[records.source == 0].replace(source=np.full(600, s)) for s in (1, 2)]
    verdicts = consensus(as_loaded(records[~np.isin(records.source, [1, 2])], *copies))
    assert not verdicts.findings[3] and not verdicts.findings[4]
    assert all("labels and inputs" in [f.kind for f in verdicts.findings[s]] for s in range(3))


def test_an_empty_column_in_one_source_hides_no_fault_in_another():
    records = attacked(pool([900] * 4), [2], "flip_protected")
    alone, beside = consensus(records), consensus(changed(records, 0, 3, lambda x: np.nan))
    assert (beside.kept, beside.flagged) == ([0, 1, 3], (0,))
    assert beside.scores[2] == pytest.approx(alone.scores[2], rel=0.25)


def test_named_sources_are_kept_and_flagged():
    records = attacked(pool([500] * 5), [1, 2], "flip_label")
    verdicts = consensus(records, keep=["1", "3"])
    assert (verdicts.kept, verdicts.flagged) == ([0, 1, 3, 4], (1,))
    assert verdicts.reasons[1].startswith("Kept as you asked. Labels")


def test_pictures_are_judged_too():
    faces = cut_into_sources(toy_faces.load().records, 5, np.random.default_rng(0))
    assert dropped(attacked(faces, [3], "overwrite_label")) == [3]


def test_a_source_with_most_of_the_rows_has_one_vote():
    assert dropped(attacked(pool([20000, 200, 300, 200, 250], seed=1), [0], "flip_label")) == [0]


def test_a_shuffled_attribute_is_found_among_four_groups():
    assert dropped(attacked(pool([900] * 5, groups=4), [0, 2], "shuffle_protected")) == [0, 2]


def test_repeats_of_a_person_are_no_further_evidence():
    records = pool([100] * 6, seed=1)
    repeated = records[np.repeat(np.arange(len(records)), 40)]
    np.testing.assert_allclose(consensus(repeated).scores, consensus(records).scores, atol=0.02)
    assert found(as_loaded(repeated)) == {}


@pytest.mark.parametrize(
    ("attack", "start"),
    [
        ("flip_label", "Labels: they run against the inputs"),
        ("flip_protected", "Protected attribute"),
        ("shuffle_protected", "Protected attribute"),
        ("resample_protected", "Association"),
    ],
)
def test_the_reason_names_what_was_changed(attack, start):
    assert consensus(attacked(pool([900] * 5), [2], attack)).reasons[2].startswith(start)


def test_one_wild_value_costs_no_source_its_place():
    records = pool([300] * 5)
    records.inputs[0, 0] = 1e9
    assert dropped(records) == []


def test_a_bound_limits_how_many_are_dropped_and_forces_none_out():
    clean = pool([500] * 7)
    assert dropped(clean, max_corrupted=3) == []
    selection = consensus(attacked(clean, [0, 1], "flip_label"), max_corrupted=1)
    (spared,) = {0, 1} & set(selection.kept)
    assert len(selection.kept) == 6
    assert selection.scores[spared] > selection.scores[2:].max()


def test_the_order_of_rows_and_sources_does_not_matter():
    records = attacked(pool([200, 300, 400, 500, 600]), [1], "flip_both")
    turned = records[np.random.default_rng(0).permutation(len(records))]
    turned = turned.replace(source=4 - turned.source)
    np.testing.assert_allclose(consensus(turned).scores[::-1], consensus(records).scores, atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_input_leaves_a_majority_with_finite_scores(seed):
    rng = np.random.default_rng(seed)
    count, width = rng.integers(3, 9), rng.integers(0, 5)
    records = pool(rng.choice([1, 2, 5, 60], count), seed, groups=rng.integers(2, 5))
    inputs = records.inputs[:, :width] * rng.choice([0, 1, 1e20, 1e-20, np.nan], width)
    inputs[rng.random((count, width))[records.source] < 0.2] = np.nan
    records = records.replace(
        schema=replace(records.schema, columns=records.schema.columns[:width]),
        inputs=inputs.astype(np.float32),
        label=records.label * rng.integers(2, size=count)[records.source],
        group=records.group * rng.integers(2, size=count)[records.source],
    )
    selection = consensus(records)
    assert len(selection.kept) > count / 2
    assert np.isfinite(selection.scores).all() and np.isfinite(selection.distances).all()
    assert "nan" not in " ".join(map(" ".join, (selection.reasons, *remarks(selection))))


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        (2, {}, "none can be outvoted"),
        (2001, {}, "3 to 2,000 sources"),
        (4, {"max_corrupted": 2}, "majority"),
        (4, {"keep": ["9"]}, "'9', which is no source"),
        (4, {"risk": 0}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_refused(sources, options, words):
    with pytest.raises(InputError, match=words):
        consensus(pool([2] * sources), **options)


@pytest.mark.slow
@pytest.mark.parametrize("group", ["white", "race", "young"])
def test_no_census_region_is_dropped_for_who_its_minorities_are(real_data, group):
    records = folktables.load(group=group).records
    assert not dropped(records)
    assert dropped(attacked(records, range(0, 50, 5), "flip_protected")) == [*range(0, 50, 5)]


@pytest.mark.slow
def test_census_regions_are_kept_and_25_shuffled_ones_are_not(real_data):
    records = folktables.load().records
    assert not dropped(records)
    partly = attacked(records, range(0, 50, 2), "flip_protected", strength=0.25)
    assert dropped(partly) == [*range(0, 50, 2)]
    assert dropped(attacked(records, range(0, 50, 2), "shuffle_protected")) == [*range(0, 50, 2)]
