"""One step of each of the study's three strategies, against the study written out.

Then what the default loss does to the features.
"""

import copy

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector
from torch.optim.lr_scheduler import OneCycleLR
from torch.utils.data import DataLoader, TensorDataset

from fairlab import Degendering, load
from fairlab.errors import InputError, Notice
from fairlab.learners.feature_degendering import FeatureDegendering
from fairlab.run.trainer import fit, make_trainer
from fairlab.surgery.weightings import total
from fairlab.train import compose
from tests.learners.loaders import backbone, loader, trainer
from tests.run.runs import TABLE, assembled, run

WEIGHT, LR = 0.7, 0.5
ONE_STEP = (
    *("dataset=toy_table", "dataset.rows=200", "model.hidden=[8]", "batch_size=999"),
    *("optimizer._target_=torch.optim.SGD", f"optimizer.lr={LR}", "optimizer.weight_decay=0"),
    *("one_cycle=false", "trainer.max_steps=1", f"fairness.weight={WEIGHT}", "logger=none"),
    "degender_loss=group_head",
)


def literal_step(strategy, backbone, head, adversary, x, y, a):
    """The gradients that the backbone and the two heads descend, and whether g and h conflict."""

    def gradient(loss, module):
        return parameters_to_vector(
            torch.autograd.grad(loss, [*module.parameters()], retain_graph=True)
        )

    features = backbone(x)
    task = F.binary_cross_entropy_with_logits(head(features)[:, 0], y)
    each = F.cross_entropy(adversary(features), a, reduction="none")
    guessing = (each[a == 0].mean() + each[a == 1].mean()) / 2
    g, h = gradient(task, backbone), gradient(-WEIGHT * guessing, backbone)
    update = g if strategy == "smile_only" else g + h
    if strategy == "pcgrad" and g @ h < 0:
        update = (g - (g @ h) / (h @ h) * h) + (h - (g @ h) / (g @ g) * g)
    return [update, gradient(task, head), gradient(guessing, adversary)], bool(g @ h < 0)


@pytest.mark.parametrize("cuda_graphs", [True, False])
@pytest.mark.parametrize("strategy", ["smile_only", "naive_adv", "pcgrad"])
def test_one_step_is_the_studys(strategy, cuda_graphs, tmp_path):
    settings, conflicts = compose(*ONE_STEP, f"strategy={strategy}"), set()
    for seed in range(4):
        settings |= {"seed": seed, "cuda_graphs": cuda_graphs}
        learner, data = assembled(settings)
        learner.group_head[2].p = 0
        parts = learner.backbone, learner.head, learner.group_head
        before = copy.deepcopy(parts)
        expected, conflict = literal_step(strategy, *before, *data.tensors(data.train))
        conflicts.add(conflict)
        fit(make_trainer(settings, tmp_path, quiet=True), learner, data)
        for old, new, gradient in zip(before, parts, expected, strict=True):
            step = parameters_to_vector(old.parameters()) - parameters_to_vector(new.parameters())
            torch.testing.assert_close(step, LR * gradient, atol=2e-7, rtol=1e-4)
    assert conflicts == {True, False}


def test_the_step_at_the_features_is_pcgrad_on_their_gradients(tmp_path):
    settings = compose(*ONE_STEP, "strategy=feature_pcgrad")
    learner, data = assembled(settings)
    learner.group_head[2].p = 0
    backbone, head, adversary = copy.deepcopy((learner.backbone, learner.head, learner.group_head))
    x, y, a = data.tensors(data.train)
    features = backbone(x)
    each = F.cross_entropy(adversary(features), a, reduction="none")
    losses = (
        F.binary_cross_entropy_with_logits(head(features)[:, 0], y),
        -WEIGHT * (each[a == 0].mean() + each[a == 1].mean()) / 2,
    )
    g, h = (torch.autograd.grad(loss, features)[0] for loss in losses)
    dot = (g * h).sum().clamp(max=0)
    features.backward(g + h - dot / h.square().sum() * h - dot / g.square().sum() * g)

    fit(make_trainer(settings, tmp_path, quiet=True), learner, data)
    for old, new in zip(backbone.parameters(), learner.backbone.parameters(), strict=True):
        torch.testing.assert_close(old - new, LR * old.grad, atol=2e-7, rtol=1e-4)


def separable(count, seed, groups=2):
    """The first input gives the label, and the second the group, which the label doesn't need."""
    x = torch.randn(count, 6, generator=torch.Generator().manual_seed(seed))
    group = torch.arange(count) % groups
    x[:, 1] += 4 * (group - (groups - 1) / 2)
    return TensorDataset(x, x[:, 0] > 0, group)


def outcome(kind=Degendering, size=64, groups=2, fitting=None, **options):
    """The accuracy on new rows, and that of an SVM that tells the outermost groups apart."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(6, 32), nn.ReLU())
    model = kind(network, 32, **{"narrow": 4, "lr": 0.02, "groups": groups} | options)
    train = DataLoader(separable(1024, 0, groups), size, shuffle=True)
    validation = DataLoader(separable(256, 1, groups), 256)
    trainer(**{"max_epochs": 8} | (fitting or {})).fit(model, train, validation)
    x, y, a = separable(300 * groups, 2, groups).tensors
    with torch.no_grad():
        features, outer = model.eval().features(x), (a == 0) | (a == groups - 1)
        accuracy = ((model(x) > 0) == y).float().mean().item()
    white = torch.linalg.svd(features - features.mean(0), full_matrices=False).U
    return accuracy, cross_val_score(SVC(), white[outer], a[outer], cv=2).mean()


def test_without_the_loss_a_probe_reads_the_group():
    assert outcome(weight=0)[1] > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighting": total},
        {"kind": FeatureDegendering},
        {"weight": 10},
        {"scheduler": OneCycleLR},
        {"groups": 5, "size": 128, "fitting": {"max_epochs": 16}},
        {"size": 8, "lr": 0.005, "fitting": {"max_epochs": 3}},
        {"size": 32, "fitting": {"accumulate_grad_batches": 2}},
        {"fitting": {"precision": "bf16-mixed"}},
        {"fitting": {"max_epochs": -1, "callbacks": EarlyStopping("val/loss")}},
        {"scheduler": OneCycleLR, "fitting": {"callbacks": EarlyStopping("val/loss")}},
    ],
)
def test_a_new_probe_hardly_reads_the_group_and_the_task_is_learnt(options):
    accuracy, leakage = outcome(**options)
    assert accuracy > 0.9 and leakage < 0.65


@pytest.mark.parametrize(
    ("scheduler", "monitor", "idle"),
    [(OneCycleLR, None, 2), (OneCycleLR, "val/loss", 0), (None, None, 0)],
)
def test_the_loss_waits_only_in_a_cycle_from_which_no_early_model_is_chosen(
    scheduler, monitor, idle, tmp_path
):
    model = Degendering(backbone(), 8, scheduler=scheduler)
    keeping = {
        "enable_checkpointing": True,
        "callbacks": ModelCheckpoint(tmp_path, monitor=monitor),
    }
    trainer(max_epochs=10, **keeping).fit(model, loader(100), loader(50))
    acts = [norm > 0 for norm in model.monitor.curves["gradients/norm_mmd"]]
    assert acts == [False] * idle + [True] * (10 - idle)


def test_the_head_reads_the_narrow_features_of_the_users_own_backbone():
    own, x = nn.Linear(4, 32), torch.randn(5, 4)
    model = Degendering(own, 32)
    assert model.backbone is own and model.features(x).shape == (5, 16)
    torch.testing.assert_close(model.head(model.features(x))[:, 0], model(x))
    assert Degendering(own, 32, loss="group_head").head.in_features == 32
    with pytest.raises(InputError, match="Did you mean 'mmd'"):
        Degendering(own, 32, loss="mmdd")
    with pytest.raises(InputError, match="at least 1"):
        Degendering(own, 32, narrow=0)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("", ("mmd", 1.0)),
        ("degender_loss=group_head", ("group_head", 0.25)),
        ("protocol=published", ("group_head", 0.45)),
        ("protocol=published degender_loss=mmd", ("mmd", 1.0)),
    ],
)
def test_each_loss_comes_with_its_own_weight_on_faces(overrides, expected):
    learner = compose(*overrides.split())["learner"]
    assert (learner["loss"], learner["weight"]) == expected


@pytest.mark.parametrize(
    ("overrides", "width"),
    [
        ("strategy=pcgrad", 16),
        ("strategy=smile_only", 64),
        ("strategy=smile_only narrow=5", 5),
        ("strategy=erase narrow=5", 5),
    ],
)
def test_a_run_saves_the_features_that_its_head_reads(overrides, width, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlab.run.representation.probe_splits", lambda *_, **__: None)
    run(tmp_path, *TABLE, "save_features=true", *overrides.split())
    saved, test = np.load(tmp_path / "features.npz")["test"], assembled(compose(*TABLE))[1].test
    assert saved.shape[1] == width
    np.testing.assert_allclose(load(tmp_path).embedded(test.inputs, test.group), saved, atol=1e-4)


def test_a_run_against_the_group_says_if_its_leakage_stays_high(tmp_path):
    def notices(strategy):
        result = run(tmp_path / strategy, *TABLE, f"strategy={strategy}", "fairness.weight=0")
        return " ".join(result["notices"])

    assert "still reveal the group" in notices("pcgrad")
    assert "still reveal the group" not in notices("smile_only")


def test_a_model_that_ends_with_one_decision_is_named(recwarn):
    trainer().fit(Degendering(backbone(), 8, lr=0.03), loader())
    assert not [w for w in recwarn if w.category is Notice]
    dead = nn.Sequential(nn.Linear(4, 8), nn.Threshold(1e9, 0))
    with pytest.warns(Notice, match="100.0% of the sampled training rows.*lower learning rate"):
        trainer().fit(Degendering(dead, 8), loader())


@pytest.mark.parametrize("collect", [list, lambda loaders: dict(zip("ab", loaders, strict=True))])
def test_several_loaders_have_the_figures_that_each_has_alone(collect):
    model, loaders = Degendering(backbone(), 8, lr=0.03), [loader(90, seed=s) for s in (1, 2)]
    (fitting := trainer(callbacks=EarlyStopping("val/loss"))).fit(model, loader(), collect(loaders))
    tested = trainer().test(model, collect(loaders), verbose=False)[0]
    for suffix, own in zip(("", "/loader_1"), loaders, strict=True):
        alone = trainer().validate(model, own, verbose=False)[0]
        assert {tag: fitting.callback_metrics[tag + suffix].item() for tag in alone} == alone
        assert tested[f"test/loss{suffix}"] == alone["val/loss"]
    assert len(trainer().predict(model, loaders)) == 2
