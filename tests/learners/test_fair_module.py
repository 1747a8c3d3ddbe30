"""The learners in a user's Trainer, on a user's loaders."""

import copy
from functools import partial

import pytest
import torch
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from lightning import Callback, LightningDataModule
from lightning.pytorch.callbacks import ModelCheckpoint, WeightAveraging
from lightning.pytorch.tuner import Tuner
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import DataLoader, TensorDataset

from fairlab import Degendering, FairDataModule
from fairlab.data.records import Dataset
from fairlab.datamodule.batch import Batch
from fairlab.errors import InputError
from fairlab.learners.base import Learner
from fairlab.learners.dro import DRO, worst_deviations
from fairlab.learners.ensemble import Ensemble
from fairlab.learners.postprocessed import Postprocessed
from fairlab.learners.regularized import Regularized
from fairlab.learners.resampled import Resampled
from fairlab.models.tables import Linear
from fairlab.surgery.weightings import pcgrad
from tests.examples import table
from tests.learners.loaders import backbone, gap, loader, rows, trainer
from tests.surgery.test_stepper import float16

pytestmark = pytest.mark.filterwarnings(
    "ignore::lightning.fabric.utilities.warnings.PossibleUserWarning"
)


def test_the_test_figures_are_those_of_the_models_own_decisions():
    model = Degendering(backbone(), 8, lr=0.03)
    trainer().fit(model, loader())
    (figures,) = trainer().test(model, loader(203, 32, seed=1), verbose=False)
    x, y, a = rows(203, seed=1).tensors
    with torch.no_grad():
        logits, guess = model.eval()(x), model.group_head(model.features(x)).argmax(1)
    expected = {
        "accuracy": ((logits > 0) == y).float().mean().item(),
        "loss": log_loss(y, logits.sigmoid()),
        "dp_gap": demographic_parity_difference(y, logits > 0, sensitive_features=a),
        "eo_gap": equalized_odds_difference(y, logits > 0, sensitive_features=a),
        "adversary": balanced_accuracy_score(a, guess),
    }
    assert {name: figures[f"test/{name}"] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert expected["accuracy"] > 0.75


@pytest.mark.parametrize("fields", [slice(1), slice(3), 0])
def test_predicting_needs_no_label(fields):
    model, tensors = Degendering(backbone(), 8), rows(70).tensors
    given = tensors[0] if fields == 0 else TensorDataset(*tensors[fields])
    found = torch.cat(trainer().predict(model, DataLoader(given, 32)))
    torch.testing.assert_close(found, model(tensors[0]))


def test_the_groups_of_a_users_loader_weigh_the_same_after_one_epoch():
    model, sizes = Degendering(backbone(), 8), rows().tensors[2].bincount()
    trainer(max_epochs=3).fit(model, loader(shuffle=True))
    torch.testing.assert_close(model.group_head.group_weights * sizes, torch.full((2,), 300.0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y, a: (x, y), "must be .inputs, label, group."),
        (lambda x, y, a: (x, 2 * y - 1, a), "0 or 1, and one is -1"),
        (lambda x, y, a: (x, y, a + 1), "pass groups="),
        (lambda x, y, a: (x, y, F.one_hot(a)), "one group for each row"),
    ],
)
def test_a_batch_that_would_be_misread_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        trainer().fit(
            Degendering(backbone(), 8), DataLoader(TensorDataset(*change(*rows().tensors)), 50)
        )


def test_a_missing_or_wrong_width_is_named():
    with pytest.raises(InputError, match="Pass width="):
        Degendering(backbone())
    with pytest.raises(InputError, match="correct width="):
        Degendering(backbone(), 9)(torch.zeros(2, 4))


@pytest.mark.parametrize("kind", [Postprocessed, Regularized])
@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("weights_only", [False, True])
def test_every_checkpoint_is_the_fair_model(kind, is_linear, weights_only, tmp_path):
    def new():
        return Linear(4) if is_linear else backbone()

    model = kind(new(), 4 if is_linear else 8, max_gap=0.02, lr=0.03)
    saving = ModelCheckpoint(tmp_path, save_top_k=-1, save_weights_only=weights_only)
    trainer(callbacks=saving, enable_checkpointing=True).fit(model, loader(), loader(seed=1))
    x, _, a = rows().tensors
    paths = sorted(tmp_path.glob("*.ckpt"))
    assert len(paths) == (1 if is_linear else 2)
    for path in paths:
        loaded = kind.load_from_checkpoint(path, backbone=new(), weights_only=True).eval()
        assert gap(loaded(x, a), a) < 0.08 < 0.25 < gap(x[:, :2].sum(1) - 0.5, a)
    torch.testing.assert_close(loaded(x, a), model.eval()(x, a))
    assert loaded.max_gap == 0.02


def test_a_rule_runs_under_mixed_precision():
    model = Regularized(backbone(), 8, max_gap=0.02, lr=0.03)
    (fitting := trainer(precision="bf16-mixed")).fit(model, loader())
    assert fitting.test(model, loader(), verbose=False)[0]["test/dp_gap"] < 0.05


def test_thresholds_by_group_are_never_silently_left_out():
    trainer().fit(model := Postprocessed(Linear(4)), loader())
    with pytest.raises(InputError, match="Pass the group"):
        model(torch.zeros(1, 4))


def test_saving_a_finished_model_does_not_change_the_training(tmp_path):
    class Halved(Learner):
        def finish(self, member, rows):
            member.head.weight.data /= 2

    def trained(**options):
        model = Halved(nn.Sequential(backbone(), nn.BatchNorm1d(8)), 8)
        path = options.pop("ckpt_path", None)
        trainer(max_epochs=3, **options).fit(model, loader(), ckpt_path=path)
        return model.model.state_dict()

    saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=6, save_top_k=-1)
    plain = trained()
    for other in (
        trained(callbacks=saving, enable_checkpointing=True),
        trained(ckpt_path=tmp_path / "step=24.ckpt"),
    ):
        counted = "backbone.1.num_batches_tracked"
        torch.testing.assert_close(other | {counted: 0}, plain | {counted: 0})


class Counting(Learner):
    finished = 0

    def finish(self, member, rows):
        self.finished += 1
        member.head.bias.data += 100


@pytest.mark.parametrize(("saves", "expected"), [(True, 2), (False, 1)])
def test_the_same_weights_are_finished_only_once(saves, expected, tmp_path):
    model = Counting(backbone(), 8)
    trainer(enable_checkpointing=saves, default_root_dir=tmp_path).fit(model, loader(100))
    model.trainer.save_checkpoint(tmp_path / "after.ckpt")
    loaded = Counting.load_from_checkpoint(tmp_path / "after.ckpt", backbone=backbone())
    assert model.finished == expected
    assert loaded.head.bias.item() == model.head.bias.item() == pytest.approx(100, abs=1)


def test_a_checkpoint_that_skipped_finishing_only_resumes(tmp_path):
    class Hasty(Callback):
        def on_train_epoch_end(self, trainer, module):
            with module.post_training.postponed():
                trainer.save_checkpoint(path)

    path, model = tmp_path / "hasty.ckpt", Counting(backbone(), 8)
    trainer(callbacks=Hasty()).fit(model, loader(100))
    assert model.finished == 1
    with pytest.raises(InputError, match="Resume the run first"):
        Counting.load_from_checkpoint(path, backbone=backbone())
    trainer().fit(resumed := Counting(backbone(), 8), loader(100), ckpt_path=path)
    assert resumed.head.bias == model.head.bias


def test_a_linear_model_is_solved_alike_and_saved_under_a_gradient_scaler(tmp_path):
    options = {"callbacks": ModelCheckpoint(tmp_path, "last"), "enable_checkpointing": True}
    trainer(accumulate_grad_batches=3, **options, **float16()).fit(Learner(Linear(4)), loader())
    loaded = Learner.load_from_checkpoint(tmp_path / "last.ckpt", backbone=Linear(4))
    expected = loaded.fit_rows(Batch.of(rows().tensors, 2).records(2, 2), ()).scorers[0].path[-1]
    assert loaded.head.weight[0].tolist() == pytest.approx(expected[:-1, 1] - expected[:-1, 0])


def test_a_linear_models_checkpoint_without_an_optimizer_resumes(tmp_path):
    (fitting := trainer()).fit(Learner(Linear(4)), loader())
    fitting.save_checkpoint(path := tmp_path / "old.ckpt")
    torch.save(torch.load(path) | {"optimizer_states": [{}]}, path)
    trainer().fit(Learner(Linear(4)), loader(), ckpt_path=path)


def test_a_linear_model_is_fitted_to_all_of_its_batches():
    trainer(max_epochs=50).fit(model := Learner(Linear(4)), loader(size=64))
    x, y, _ = rows().tensors
    expected = LogisticRegression(C=torch.inf, tol=1e-8).fit(x, y).predict_proba(x)[:, 1]
    assert model(x).sigmoid().tolist() == pytest.approx(expected, abs=5e-3)
    assert model.current_epoch == 1


def test_a_linear_model_ignores_the_batch_size_of_a_datamodule():
    def fitted(size):
        data = FairDataModule("toy_table", batch_size=size)
        trainer().fit(model := Learner(Linear(data.width)), data)
        return model.head.weight

    torch.testing.assert_close(fitted(512), fitted(None))


class TwoLosses(Learner):
    def losses(self, member, batch):
        logits = member(batch.inputs)
        return {"up": (logits - 1).square().mean(), "down": 3 * (logits + 1).square().mean()}


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("options", [{}, {"weighting": pcgrad}])
def test_a_users_losses_are_added_unless_another_weighting_is_asked_for(options, is_linear):
    parts = (Linear(4), 4) if is_linear else (backbone(), 8)
    model = TwoLosses(*parts, optimizer=partial(torch.optim.SGD, lr=1), **options)
    before = copy.deepcopy(model.model)
    shared = [*(before.head if is_linear else before.backbone).parameters()]
    (batch,) = loader(size=600)
    losses = model.losses(before, Batch.of(batch, 2))
    g, h = (
        parameters_to_vector(torch.autograd.grad(loss, shared, retain_graph=True))
        for loss in losses.values()
    )
    assert g @ h < 0
    expected = g + h - bool(options) * ((g @ h) / (h @ h) * h + (g @ h) / (g @ g) * g)

    (fitting := trainer(max_epochs=1)).fit(model, loader(size=600), loader())
    after = (model.head if is_linear else model.backbone).parameters()
    torch.testing.assert_close(parameters_to_vector(shared) - parameters_to_vector(after), expected)
    logged = fitting.callback_metrics
    assert logged["train/down"] == pytest.approx(losses["down"].item())
    assert logged["train/loss"] == pytest.approx(sum(losses.values()).item())
    assert "val/adversary" not in logged  # these losses never trained the group head


def test_a_network_is_resampled_by_weights_that_make_label_and_group_independent():
    seen = []

    class Watched(Resampled):
        def objective(self, logits, batch):
            seen.append(batch)
            return super().objective(logits, batch)

    trainer(max_epochs=1).fit(Watched(backbone(), 8), loader(size=600))
    (batch,) = seen
    cells = (2 * batch.group + batch.label.long()).bincount(batch.weight).view(2, 2)
    expected = batch.group.bincount().outer(batch.label.long().bincount()) / 600
    torch.testing.assert_close(cells, expected, rtol=1e-4, atol=0)


def test_dro_judges_a_constant_model_by_all_rows_however_they_are_sorted():
    x, y, a = rows(3000).tensors
    order = x[:, :2].sum(1).argsort()  # the first thousand rows are all decided alike
    model = DRO(nn.Identity(), 4, sources=5, max_corrupted=0, optimizer=torch.optim.SGD, lr=0)
    model.model.set_head(torch.tensor([1.0, 1, 0, 0, -0.5]).outer(torch.arange(2)))
    trainer().fit(model, DataLoader(TensorDataset(x[order], y[order], a[order]), 500))
    assert model.slack == pytest.approx(0.01)


def test_a_plateau_in_the_validation_loss_lowers_the_learning_rate():
    never_better = partial(ReduceLROnPlateau, factor=0.5, patience=0, threshold=0.9)
    model = Degendering(backbone(), 8, lr=0.01, scheduler=never_better)
    (fitting := trainer(max_epochs=3)).fit(model, loader(), loader(seed=1))
    assert fitting.optimizers[0].param_groups[0]["lr"] == 0.0025


def test_an_ensemble_decides_by_its_median_and_needs_its_wrapper():
    data = FairDataModule("toy_table", defense="ensemble", sources=3)
    with pytest.raises(InputError, match="Wrap the learner"):
        trainer().fit(Learner(Linear(data.width)), data)
    model = Ensemble(Learner(Linear(data.width)), [Linear(data.width), Linear(data.width)])
    trainer().fit(model, data)
    x = data.tensors(data.test).inputs
    scores = torch.stack([member(x) for member in model.members])
    assert (scores[0] != scores[1]).all()
    torch.testing.assert_close(model(x), scores.median(0).values)


def test_each_network_of_an_ensemble_learns_as_it_would_alone():
    def learner(seed):
        return Learner(backbone(seed), 8, optimizer=torch.optim.SGD, lr=0.3)

    together = Ensemble(learner(0), [backbone(1)], optimizer=torch.optim.SGD, lr=0.3)
    alone = [learner(0), learner(1)]
    for seed, (single, member) in enumerate(zip(alone, together.members, strict=True)):
        single.model.load_state_dict(member.state_dict())
        trainer().fit(single, loader(seed=seed))
    trainer().fit(together, [loader(seed=0), loader(seed=1)])
    x = rows().tensors[0]
    torch.testing.assert_close(together(x), (alone[0](x) + alone[1](x)) / 2)


def test_the_curves_of_the_gradients_are_those_of_the_two_losses():
    model = TwoLosses(backbone(), 8, weighting=pcgrad)
    losses = model.losses(model.model, Batch.of(rows().tensors, 2))
    g, h = (
        parameters_to_vector(torch.autograd.grad(loss, [*model.backbone.parameters()], None, True))
        for loss in losses.values()
    )
    (fitting := trainer(max_epochs=1)).fit(model, loader(size=600))
    expected = {"cosine": F.cosine_similarity(g, h, 0), "conflict_rate": 1}
    for name, value in (expected | {"norm_up": g.norm(), "norm_down": h.norm()}).items():
        found = fitting.callback_metrics[f"gradients/{name}"].item()
        assert found == pytest.approx(torch.as_tensor(value).item(), rel=1e-4)


def test_dro_raises_its_multipliers_by_a_share_of_each_violation():
    model = DRO(backbone(), 8, sources=5, max_corrupted=2, optimizer=torch.optim.SGD, lr=0)
    x, _, a = rows().tensors
    excess = worst_deviations(model(x).sigmoid().detach(), a, 2, 0.4) - 0.01
    trainer(max_epochs=1).fit(model, loader(size=600))
    assert excess.min() > 0
    torch.testing.assert_close(model.multipliers, 0.01 * 20 * excess)


@pytest.mark.parametrize("hook", ["on_before_batch_transfer", "on_after_batch_transfer"])
def test_a_datamodules_hooks_apply_to_every_pass(hook):
    class Stored(LightningDataModule):
        def train_dataloader(self):
            return DataLoader([{"x": 100 * x, "y": y, "a": a} for x, y, a in rows()], 50)

    def fitted(data):
        model = Postprocessed(nn.Sequential(backbone(), nn.BatchNorm1d(8)), 8)
        trainer().fit(model, data)
        return model.eval()(*rows().tensors[::2])

    setattr(Stored, hook, lambda _, batch, __: (batch["x"] / 100, batch["y"], batch["a"]))
    torch.testing.assert_close(fitted(Stored()), fitted(loader()), atol=1e-3, rtol=0)


@pytest.mark.parametrize("precision", ["32-true", "64-true", "bf16-true"])
def test_inputs_reach_the_backbone_as_they_are(precision):
    class Picky(nn.Linear):
        def forward(self, inputs):
            assert inputs["pixels"].dtype == torch.uint8
            return super().forward(inputs["x"])

    given = [({"x": x, "pixels": torch.ones(3, 2, 2).byte()}, y, a) for x, y, a in rows()]
    model = Postprocessed(Picky(4, 8), 8, lr=0.03)
    (fitting := trainer(precision=precision)).fit(model, DataLoader(given, 50))
    assert gap(torch.cat(fitting.predict(model, DataLoader(given, 50))), rows().tensors[2]) < 0.05


@pytest.mark.parametrize("kind", [Degendering, Postprocessed])
def test_averaged_weights_are_the_ones_that_are_finished_and_saved(kind, tmp_path):
    callbacks = [WeightAveraging(), ModelCheckpoint(tmp_path, "last")]
    model = kind(backbone(), 8, lr=0.03)
    trainer(callbacks=callbacks, enable_checkpointing=True).fit(model, loader())
    loaded = kind.load_from_checkpoint(tmp_path / "last.ckpt", backbone=backbone())
    x, _, a = rows().tensors
    torch.testing.assert_close(loaded(x, a), model(x, a))
    assert (gap(model(x, a), a) < 0.05) == (kind is Postprocessed)


def test_a_checkpoint_of_averaged_weights_resumes_from_the_weights_in_training(tmp_path):
    def trained(**resuming):
        callbacks = [WeightAveraging(), ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)]
        model = Counting(backbone(), 8, lr=0.03)
        trainer(callbacks=callbacks, enable_checkpointing=True).fit(model, loader(200), **resuming)
        return model.head.weight

    torch.testing.assert_close(trained(), trained(ckpt_path=tmp_path / "epoch=0.ckpt"))


def test_a_checkpoint_has_the_batch_norm_statistics_of_its_own_weights(tmp_path):
    def new():
        return nn.Sequential(backbone(), nn.BatchNorm1d(8))

    saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
    trainer(callbacks=saving, enable_checkpointing=True).fit(Learner(new(), 8), loader(200))
    layers, norm = Learner.load_from_checkpoint(tmp_path / "step=2.ckpt", backbone=new()).backbone
    torch.testing.assert_close(norm.running_mean, layers(rows(200).tensors[0]).mean(0))


def test_the_learning_rate_finder_sees_the_losses(tmp_path):
    tuner = Tuner(trainer(default_root_dir=tmp_path))
    found = tuner.lr_find(Degendering(backbone(), 8), loader(), num_training=20, max_lr=0.1)
    assert 0 < found.results["loss"][-1] < 1 and found.suggestion()


@pytest.mark.parametrize("stage", ["fit", "validate", "test"])
@pytest.mark.parametrize("as_loaders", [False, True])
def test_data_of_more_groups_than_the_model_has_is_refused_with_their_number(stage, as_loaders):
    data = FairDataModule(Dataset(table(groups=4)))
    model = Degendering(nn.Linear(data.width, 8), 8)
    given = [data]
    if as_loaders:
        given = [data.train_dataloader()] * (stage == "fit") + [data.val_dataloader()]
    with pytest.raises(InputError, match="Pass groups=4"):
        getattr(trainer(), stage)(model, *given)


def test_a_second_model_takes_the_firsts_place_in_a_trainer_without_a_word(monkeypatch):
    said, connector = [], "lightning.pytorch.trainer.connectors.callback_connector"
    monkeypatch.setattr(f"{connector}.rank_zero_info", said.append)
    first, second, mine = Degendering(backbone(), 8), Degendering(backbone(), 8), Callback()
    (shared := trainer(max_epochs=1, callbacks=mine)).fit(first, loader())
    shared.test(second, loader(), verbose=False)
    assert not [line for line in said if "override" in line]
    theirs = {second.post_training, second.counts, second.monitor, second.surgery}
    assert set(shared.callbacks) == {mine, *theirs}


@pytest.mark.slow
def test_a_checkpoint_in_mid_epoch_leaves_persistent_workers_where_they_were(tmp_path):
    def trained(**options):
        saving = ModelCheckpoint(tmp_path, every_n_train_steps=3)
        fitting = trainer(callbacks=saving, enable_checkpointing=True)
        fitting.fit(model := Counting(backbone(), 8), loader(200, **options))
        return model.state_dict()["model.head.weight"]

    assert torch.equal(trained(num_workers=1, persistent_workers=True), trained())
