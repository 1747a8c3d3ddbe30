"""GroupDRO against its algorithm written out, and LEACE against its authors' package."""

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from fairlab import load
from fairlab.learners.group_dro import GroupDRO
from fairlab.learners.leace import Leace, leace
from fairlab.learners.plain import Plain
from fairlab.models.tables import Linear
from tests.learners.loaders import backbone, loader, rows, trainer
from tests.run.runs import TABLE, run
from tests.run.test_trainer import without_probes  # noqa: F401


def test_group_dro_takes_the_steps_of_the_papers_algorithm():
    model = GroupDRO(Linear(4), step_size=0.5, optimizer=torch.optim.SGD, lr=0.3)
    weight, bias = (p.detach().clone().requires_grad_() for p in model.head.parameters())
    (x, y, a), q = rows().tensors, torch.ones(4) / 4
    for _ in range(5):
        each = binary_cross_entropy_with_logits(x @ weight[0] + bias, y.float(), reduction="none")
        losses = torch.stack([each[(a == g) & (y == c)].mean() for g in (0, 1) for c in (0, 1)])
        q = q * (0.5 * losses.detach()).exp()
        q = q / q.sum()
        slopes = torch.autograd.grad(q @ losses, [weight, bias])
        weight, bias = weight - 0.3 * slopes[0], bias - 0.3 * slopes[1]
    trainer(max_epochs=5).fit(model, loader(size=600))
    torch.testing.assert_close([*model.head.parameters()], [weight, bias])


def test_group_dro_raises_the_worst_groups_accuracy(tmp_path):
    common = "dataset=toy_table", "model=mlp", "trainer.max_epochs=5"
    plain, robust = (
        run(tmp_path / name, *common, f"strategy={name}")["test"]
        for name in ("smile_only", "group_dro")
    )
    assert robust["worst_group_accuracy"] > plain["worst_group_accuracy"] + 0.05
    rates = [
        (g["true_positive_rate"], 1 - g["false_positive_rate"]) for g in plain["groups"].values()
    ]
    assert plain["worst_group_accuracy"] == pytest.approx(np.min(rates))


@pytest.mark.parametrize("groups", [2, 4])
def test_leace_is_its_authors(groups):
    theirs = pytest.importorskip("concept_erasure").LeaceEraser
    torch.manual_seed(0)
    group = torch.arange(400) % groups
    x = (torch.randn(400, 6) + torch.randn(groups, 6)[group]).double() @ torch.randn(6, 6).double()
    matrix, shift = leace(x, group, groups + 1)  # one group has no rows
    exact = {"shrinkage": False, "constrain_cov_trace": False, "svd_tol": 1e-8}
    expected = theirs.fit(x, one_hot(group).double(), **exact)(x)
    torch.testing.assert_close(x @ matrix.T + shift, expected)


def test_the_learner_is_a_plain_network_followed_by_leace():
    erased, plain = Leace(backbone(), 8, lr=0.03), Plain(backbone(), 8, lr=0.03)
    plain.head.load_state_dict(erased.head.state_dict())
    x, y, a = rows().tensors
    for model in (erased, plain):
        trainer().fit(model, loader())
    before = plain.features(x).detach()
    matrix, shift = leace(before, a, 2)
    expected = (before.double() @ matrix.T + shift).float()
    torch.testing.assert_close(erased.features(x), expected, atol=1e-4, rtol=0)
    assert ((erased(x) > 0) == y).float().mean() > 0.75


@pytest.mark.parametrize("narrow", ["null", 5])
def test_the_saved_features_of_a_leace_run_have_one_mean(narrow, tmp_path):
    run(tmp_path, *TABLE, "strategy=leace", f"narrow={narrow}", "save_features=true")
    saved = np.load(tmp_path / "features.npz")
    means = [saved["train"][saved["train_group"] == group].mean(0) for group in (0, 1)]
    np.testing.assert_allclose(*means, atol=1e-5)
    assert load(tmp_path).predictor.committee.members[0].head.in_features == len(means[0])
