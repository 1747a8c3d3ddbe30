from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score

from fairlab.evaluation.leakage import Probed, probe_splits


def draw(plant, rows, seed, shares=(0.75, 0.25), width=8):
    rng = np.random.default_rng(seed)
    group = rng.choice(len(shares), rows, p=shares)
    label = (rng.random(rows) < np.where(group == 1, 0.7, 0.3)).astype(int)
    features = plant(rng.normal(size=(rows, width)), group)
    return Probed(features.astype(np.float32), group, label, np.arange(rows))


def splits(plant, rows=1200, tested=150, **options):
    return draw(plant, rows, 0, **options), draw(plant, tested, 1, **options)


def measure(train, test, validation=None, groups=2, seed=0):
    return probe_splits(train, test, validation, names=range(groups), seed=seed, device="cpu")


def noise(x, group):
    return x


def shift(x, group):
    x[:, 0] += 4 * group
    return x


def xor(x, group):
    x[:, 1] = np.abs(x[:, 1]) * np.sign(x[:, 0]) * (2 * group - 1)
    return x


def tiny(plant, rotated):
    def shrunk(x, group):
        x = plant(x, group)
        x[:, :2] *= 1e-4
        rotation = np.linalg.qr(np.random.default_rng(9).normal(size=(8, 8)))[0]
        return x @ rotation if rotated else x

    return shrunk


def group_itself(x, group):
    return group[:, None]


def test_every_probe_finds_a_linear_signal():
    leakage = measure(*splits(shift, 400))
    assert min(leakage.linear, leakage.mlp, leakage.knn, leakage.trees) > 0.9


def test_only_the_nonlinear_probes_find_an_xor_signal():
    leakage = measure(*splits(xor))
    assert leakage.linear < 0.68
    assert leakage.knn > 0.7
    assert min(leakage.mlp, leakage.trees) > 0.9


@pytest.mark.parametrize(("plant", "rotated"), [(shift, False), (xor, True)])
def test_a_signal_cannot_hide_at_a_tiny_scale(plant, rotated):
    assert measure(*splits(tiny(plant, rotated))).worst > 0.9


def test_the_quadratic_probe_adds_up_differences_in_spread_too_faint_for_the_others():
    def stretched(x, group):
        return x * 1.15 ** ((2 * group[:, None] - 1) * (-1) ** np.arange(60))

    leakage = measure(*splits(stretched, 1000, width=60))
    assert leakage.worst == leakage.quadratic > leakage.linear + 0.15


def test_a_code_that_only_a_lookup_table_can_read_is_found():
    codes = np.random.default_rng(3).normal(size=(100, 2))

    def coded(x, group):
        return codes[(np.abs(x[:, :1]) * 1000).astype(int) % 100, group[:, None]]

    assert measure(*splits(coded)).knn > 0.97


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.5, 0.3, 0.2), (0.49, 0.49, 0.02)])
def test_the_interval_of_noise_covers_chance_however_unequal_the_groups(shares):
    leakage = measure(*splits(noise, 300, 600, shares=shares), groups=len(shares), seed=1)
    assert leakage.interval[0] <= leakage.chance == 0.5
    assert leakage.worst < 0.58


def test_a_handful_of_people_gives_a_wide_interval_even_if_all_are_guessed_right():
    test = Probed(np.arange(104.0)[:, None] // 100, np.arange(104) // 100, None, np.arange(104))
    leakage = measure(test, test)
    assert leakage.worst == 1
    assert leakage.interval[0] < 0.7


def test_rare_groups_do_not_dilute_two_that_are_plain_to_see():
    def two_differ(x, group):
        x[:, 0] += 8 * (group == 1)
        return x

    leakage = measure(*splits(two_differ, 400, 400, shares=(0.44, 0.44, *[0.03] * 4)), groups=6)
    assert leakage.pair == (0, 1)
    assert leakage.interval[0] > 0.95


def test_rows_bent_to_look_independent_do_not_flatter():
    leakage = measure(draw(noise, 300, 0), draw(shift, 300, 1))
    assert leakage.seen < 0.8 < 0.93 < leakage.unseen == leakage.worst


def test_a_probe_that_is_always_wrong_counts_as_its_mirror_image():
    train, test = splits(group_itself, 100)
    assert measure(train, replace(test, group=1 - test.group)).seen == 1


def test_scores_are_balanced_accuracies_on_their_own_split():
    train, test = splits(noise, 200, 200)
    validation = draw(noise, 200, 2)
    leakage = measure(*(replace(s, features=s.label[:, None]) for s in (train, test, validation)))
    expected = pytest.approx(balanced_accuracy_score(test.group, test.label))
    assert (leakage.label_only, leakage.linear, leakage.knn, leakage.trees) == (expected,) * 4
    assert leakage.validation_worst == pytest.approx(
        balanced_accuracy_score(validation.group, validation.label)
    )


def test_the_interval_counts_people_not_photos():
    train, test = (replace(s, features=s.label[:, None]) for s in splits(noise, 200, 400))
    copies = Probed(*(np.repeat(array, 5, axis=0) for array in astuple(test)))
    once, repeated = measure(train, test), measure(train, copies)
    assert repeated.interval == pytest.approx(once.interval)

    right = [test.label[test.group == group] == group for group in (0, 1)]
    error = np.sqrt(sum(r.var() / len(r) for r in right)) / 2
    ends = norm.ppf([0.025 / 10, 0.975])  # the lower one allows for the best of ten probes
    assert once.interval == pytest.approx(once.worst + ends * error, abs=0.005)


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
def test_constant_or_broken_features_leak_nothing(value):
    leakage = measure(*splits(lambda x, group: np.full_like(x, value), 100))
    assert leakage.worst == pytest.approx(0.5, abs=0.02)


def test_two_people_of_a_group_are_too_few_to_measure():
    group = np.array([0, 0, 0, 1, 1, 1])
    assert measure(None, Probed(np.eye(6), group, None, np.array([0, 1, 2, 3, 4, 4]))) is None
    assert measure(None, Probed(np.eye(6), group, None, np.arange(6))).interval[0] < 0.1


def test_groups_missing_from_a_split_take_no_part():
    train, test = splits(group_itself, 300, shares=(0.4, 0.3, 0.3))

    def only(*groups):
        return Probed(*(array[np.isin(test.group, groups)] for array in astuple(test)))

    leakage = measure(train, only(0, 2), only(1), groups=3)
    assert (leakage.worst, leakage.pair, leakage.validation_worst) == (1, (0, 2), None)
    assert measure(train, only(2), groups=3) is None


def test_the_seed_alone_decides_and_the_global_generator_is_untouched():
    train, test = splits(xor, 100, 60)
    first = measure(train, test)
    state = torch.manual_seed(5).get_state()
    with torch.inference_mode():
        assert measure(train, test) == first
    assert torch.equal(torch.get_rng_state(), state)
