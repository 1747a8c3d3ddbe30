from dataclasses import replace

import numpy as np
import pytest

from fairlab import FleaFilter
from fairlab.adversaries.attacks import ATTACKS
from fairlab.adversaries.per_source import attack_each
from fairlab.data.builtin import lfwa
from fairlab.data.records import Column
from fairlab.data.splits import cut_into_sources, hold_out
from fairlab.defenses.flea import flea, select
from fairlab.defenses.konstantinov import konstantinov
from fairlab.errors import InputError, Notice
from tests.awkward import records_of
from tests.examples import table


def attacked(records, name):
    return attack_each(records, [1, 3], np.random.default_rng(0), attack=ATTACKS[name])


def test_a_score_is_the_kth_smallest_distance_counting_the_own_zero():
    places = np.array([0.0, 1, 3, 10, 11])
    d = np.abs(places[:, None] - places)
    assert select([d, d], 3, "sum").scores.tolist() == [6, 4, 6, 14, 16]
    assert select([d, d / 2], 3, "max").scores.tolist() == [3, 2, 3, 7, 8]
    assert select([d], 3, "sum").kept == [0, 1, 2]


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_clean_sources_are_kept(attack):
    assert flea(attacked(table(10_000), attack), max_corrupted=2).kept == [0, 2, 4]


def test_only_the_chosen_scores_count_and_the_bound_sets_how_many_stay():
    records = attacked(table(), "flip_label")
    assert flea(records, max_corrupted=2, scores=["disbalance"]).scores.max() < 0.15
    assert flea(records, max_corrupted=2, scores=["discrepancy"]).scores.max() > 0.4
    assert len(flea(records, max_corrupted=1).kept) == 4


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"max_corrupted": 3}, "between 0 and 2"),
        ({"max_corrupted": None}, "sources.max_corrupted"),
        ({"max_corrupted": 1, "scores": ["disparty"]}, "Did you mean 'disparity'"),
        ({"max_corrupted": 1, "combine": "mean"}, "sum, max"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(options, remedy):
    with pytest.raises(InputError, match=remedy):
        flea(table(sources=6), **options)


def test_konstantinov_rejects_only_once_the_sources_are_large():
    small, large = (attacked(table(rows), "flip_label") for rows in (500, 25_000))
    assert konstantinov(small, max_corrupted=2).kept == [0, 1, 2, 3, 4]
    assert konstantinov(large, max_corrupted=2).kept == [0, 2, 4]


@pytest.mark.parametrize("defense", [flea, konstantinov])
def test_more_than_two_classes_are_refused(defense):
    records = table()
    schema = replace(records.schema, label_levels=("a", "b", "c"))
    with pytest.raises(InputError, match="label of two values"):
        defense(records.replace(schema=schema, label=records.row % 3), max_corrupted=2)


def wide(seed, copies=1):
    """Five sources of 200 people with 200 columns."""
    rng = np.random.default_rng(seed)
    inputs, group = rng.normal(size=(1000, 200)), rng.integers(2, size=1000)
    label = inputs @ rng.normal(size=200) / 7 + rng.logistic(size=1000) > 0
    inputs[:, :3] += group[:, None]
    records = records_of(inputs, label).replace(group=group, source=np.arange(1000) % 5)
    records = records.replace(schema=replace(records.schema, sources=tuple("abcde")))
    return records[np.tile(np.arange(1000), copies)].replace(row=np.arange(1000 * copies))


@pytest.mark.filterwarnings("ignore::fairlab.errors.Notice")
def test_as_many_columns_as_a_source_has_rows_seldom_hide_flipped_labels():
    tables = (attacked(wide(seed), "flip_label") for seed in range(8))
    assert sum(flea(records, max_corrupted=2).kept != [0, 2, 4] for records in tables) <= 1


def regions(seed):
    """Most people were born in their own region. The last region is poor, and the rest alike."""
    rng, source = np.random.default_rng(seed), np.arange(5000) % 5
    born = np.where(rng.random(5000) < 0.9, source, rng.integers(200, size=5000))
    x, group = rng.normal(size=5000), rng.integers(2, size=5000)
    label = x - 0.7 - 2 * (born == 4) + rng.logistic(size=5000) > 0
    job = rng.integers(200, size=5000)
    records = records_of(np.column_stack([x, born, job]), label)
    levels = tuple(map(str, range(200)))
    columns = Column("x"), Column("born", levels), Column("job", levels)
    schema = replace(records.schema, sources=tuple("abcde"), columns=columns)
    return records.replace(schema=schema, group=group, source=source)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_tells_the_sources_apart_hides_no_flipped_labels(seed):
    with pytest.warns(Notice, match="held-out"):
        selection = flea(attacked(regions(seed), "flip_label"), max_corrupted=2)
    assert selection.kept == [0, 2, 4]
    assert selection.parts["discrepancy"][np.ix_([0, 2, 4], [0, 2, 4])].max() < 0.1


def test_scarce_rows_are_held_out_by_person_with_a_notice_that_survives_the_cache():
    records = attacked(wide(0, copies=2), "flip_protected")
    for _ in ("computed", "cached"):
        with pytest.warns(Notice, match="200 rows for 200 encoded columns"):
            selection = flea(records, max_corrupted=2)
        assert selection.kept == [0, 2, 4]
    assert selection.parts["discrepancy"][0, 2] < 0.15  # 1 on the rows that it was fitted to


@pytest.mark.filterwarnings("error::fairlab.errors.Notice")
def test_agrees_with_the_authors_program_on_its_28_cases(shared):
    paths = sorted((shared / "reference" / "flea-cases").glob("*.npz"))
    corrupted_kept = 0
    for path, case in zip(paths, map(np.load, paths), strict=True):
        found = FleaFilter(2).fit(
            case["X"], case["y"], sensitive_features=case["a"], sources=case["source"]
        )
        np.testing.assert_allclose(found.discrepancy_, case["discrepancy"], atol=0.01)
        np.testing.assert_allclose(found.disbalance_, case["disbalance"], atol=1e-6)
        if "-ID-" not in path.name:
            corrupted_kept += case["corrupted"][found.kept_].sum()
    assert len(paths) == 28
    assert corrupted_kept <= 5


@pytest.mark.slow
@pytest.mark.parametrize("attack", ["flip_label", "overwrite_label", "flip_protected"])
def test_the_clean_sources_of_lfwa_are_kept(real_data, attack):
    records, rng = lfwa.load().records, np.random.default_rng(0)
    pool = cut_into_sources(records[~hold_out(records, 0.2, rng)], 5, rng)
    assert flea(attacked(pool, attack), max_corrupted=2).kept == [0, 2, 4]
