"""The degender loss, against its definition written out pair by pair."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from fairlab.datamodule.batch import Batch
from fairlab.learners.mmd import degender_loss, squared_mmd, whitened


def literal_mmd(points, group, weight):
    def mean(pairs):
        pairs = list(pairs)
        d = np.array([np.mean((points[i] - points[j]) ** 2) for i, j in pairs])
        weights = [weight[i] * weight[j] for i, j in pairs]
        return np.average(np.exp(-d) + np.exp(-d / 4), weights=weights)

    members = [rows for g in set(group) if len(rows := np.flatnonzero(group == g)) > 1]
    return np.mean(
        [
            mean(permutations(a, 2)) + mean(permutations(b, 2)) - 2 * mean(product(a, b))
            for a, b in combinations(members, 2)
        ]
    )


def example(rows=200, width=4):
    torch.manual_seed(0)
    group, features = torch.arange(rows) % 2, torch.randn(rows, width)
    features[:, 0] += 2 * group
    return Batch(features, (features[:, 1] > 0).float(), group)


def gradients(batch, head):
    """The task's and the degender loss's, at the features."""
    features = batch.inputs.clone().requires_grad_()
    task = binary_cross_entropy_with_logits(features @ head, batch.label)
    loss, _ = degender_loss(features, task, batch, 3)
    return [torch.autograd.grad(each, features, retain_graph=True)[0] for each in (task, loss)]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("sizes", [(9, 4), (5, 0, 3, 1, 6, 2)])
def test_the_statistic_is_the_unbiased_estimate_averaged_over_pairs(sizes, is_weighted):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    points = rng.normal(group[:, None] / 2, size=(len(group), 3))
    weight = rng.uniform(0.2, 3, len(group)) if is_weighted else np.ones(len(group))
    given = torch.tensor(weight) if is_weighted else None
    found = squared_mmd(torch.tensor(points), torch.tensor(group), len(sizes), given)
    assert found.item() == pytest.approx(literal_mmd(points, group, weight))


def test_shrinking_the_groups_direction_hides_nothing():
    features, _, group = example()
    shrunk = features * torch.tensor([0.1, 1, 1, 1]) @ torch.linalg.qr(torch.randn(4, 4)).Q
    before, after = (squared_mmd(whitened(x)[0], group, 2).item() for x in (features, shrunk))
    assert after == pytest.approx(before, rel=0.02)
    assert squared_mmd(shrunk, group, 2) < before / 10


def test_the_gradient_is_about_as_long_as_the_tasks_and_absent_with_constant_logits():
    batch = example()
    batch.inputs = whitened(batch.inputs)[0]
    for size in (0, 0.1, 3):
        task, degender = gradients(batch, torch.tensor([0.0, size, 0, 0]))
        # Whitening takes back the part that would only shift or stretch all rows.
        assert 0.3 * task.norm() <= degender.norm() <= 1.01 * task.norm()


@pytest.mark.parametrize("group", [[0], [0, 1], [1, 1, 1, 1], [0, 0, 0, 2]])
def test_a_batch_without_two_groups_contributes_nothing(group):
    batch = example(len(group))
    batch.group = torch.tensor(group)
    assert not gradients(batch, torch.ones(4))[1].any()


@pytest.mark.parametrize("change", [torch.zeros_like, lambda x: x[:, :1].repeat(1, 4), torch.sign])
def test_degenerate_features_have_a_finite_gradient(change):
    batch = example()
    batch.inputs = change(batch.inputs)
    assert gradients(batch, torch.ones(4))[1].isfinite().all()


def test_rows_that_are_fewer_than_the_features_still_show_their_groups():
    features, _, group = example(12, 16)
    features[:, 0] += 10 * group
    assert squared_mmd(whitened(features)[0], group, 2) > 0.02
