import numpy as np
import pytest
import torch

from fairlab.evaluation import probes


def guess(features, group, person):
    """Each probe's likelihoods (probes, n, groups) for the rows that it trained on."""
    options = {"rng": np.random.default_rng(0), "device": torch.device("cpu")}
    features = features.astype(np.float32)
    return probes.guess_groups(features, group, person, features, groups=2, **options)


@pytest.mark.parametrize("probe", probes.PROBES.values())
def test_each_setting_gives_guesses_of_its_own_and_gives_them_again(probe):
    points = torch.randn(300, 4, generator=torch.manual_seed(0))
    guesser = probe(points, torch.eye(2)[(points[:, 0] > 0).long()] / 300)
    first = guesser(points)
    assert len(np.unique(first, axis=0)) == len(first)
    assert np.array_equal(guesser(points.clone()), first)


def test_settings_are_chosen_on_other_people_so_memorising_does_not_win():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 2))
    group = (x[:, 0] + rng.normal(size=700) > 0).astype(int)
    votes = guess(x, group, np.arange(700))[list(probes.PROBES).index("knn")]
    assert 0.7 < (votes.argmax(1) == group).mean() < 0.85  # one neighbour would score 0.95


def test_a_group_of_one_person_keeps_its_rows_to_fit_on():
    group = np.repeat([0, 1], 10)
    assert (guess(group[:, None], group, group)[0].argmax(1) == group).all()
