import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy

from fairlab.errors import InputError
from fairlab.models.classifier import as_input
from fairlab.run.trainer import fit, make_trainer
from fairlab.train import compose
from tests.run.runs import FACES, TABLE, WITHOUT_DROPOUT, assembled, run, state_in
from tests.surgery.test_stepper import DEVICES, GPU
from tests.surgery.toy import QUIET, distance, weights

# The MMD is a statistic of one batch, so it depends on how an update's rows are divided.
ROW_BY_ROW = WITHOUT_DROPOUT, "degender_loss=group_head"


@pytest.fixture(autouse=True)
def without_probes(monkeypatch):
    monkeypatch.setattr("fairlab.run.representation.probe_splits", lambda *_, **__: None)


def trained(folder, *overrides):
    settings = compose(*overrides)
    learner, data = assembled(settings)
    fit(make_trainer(settings, folder, quiet=True), learner, data)
    return learner


def test_accumulated_batches_of_uneven_sizes_equal_one_large_batch(tmp_path):
    common = *TABLE, *ROW_BY_ROW, "trainer.gradient_clip_val=0.1"
    small = trained(tmp_path, *common, "batch_size=16", "trainer.accumulate_grad_batches=4")
    assert len({len(batch.label) for batch in small.trainer.train_dataloader}) > 1
    large = trained(tmp_path, *common)
    assert small.global_step == large.global_step
    assert distance(weights(small), weights(large)) < 1e-5


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("precision", "dtype"), [("16-mixed", torch.float16), ("bf16-mixed", torch.bfloat16)]
)
def test_mixed_precision_is_the_one_asked_for_and_trains_alike(precision, dtype, device, tmp_path):
    common = *FACES, WITHOUT_DROPOUT, f"trainer.accelerator={device}"
    settings, seen = compose(*common, f"trainer.precision={precision}"), set()
    learner, data = assembled(settings)
    start = weights(learner)
    learner.group_head.register_forward_hook(lambda *call: seen.add(call[2].dtype))
    fit(make_trainer(settings, tmp_path, quiet=True), learner, data)
    assert seen == {dtype}
    assert distance(weights(learner) - start, weights(trained(tmp_path, *common)) - start) < 0.2


@pytest.mark.parametrize("strategy", ["smile_only", "naive_adv", "pcgrad", "feature_pcgrad"])
def test_a_batch_is_one_step_and_one_forward_pass(strategy, tmp_path):
    settings, passes = compose(*FACES, f"strategy={strategy}"), []
    learner, data = assembled(settings)
    backbone = learner.backbone
    backbone.register_forward_hook(lambda *_: passes.append(backbone.training))
    fit(make_trainer(settings, tmp_path, quiet=True), learner, data)
    assert learner.global_step == sum(passes) == 3 * len(learner.trainer.train_dataloader)
    assert ("cosine" in learner.monitor.curves) == (strategy != "smile_only")
    assert {len(curve) for curve in learner.monitor.curves.values()} == {3}


@pytest.mark.parametrize("validated", [0, 1.0])
def test_batch_norm_ends_with_the_statistics_of_the_final_weights(validated, tmp_path):
    options = "dataset.rows=81", "one_cycle=false", f"trainer.limit_val_batches={validated}"
    learner = trained(tmp_path, *FACES, *options)
    backbone, rows = learner.model.backbone, learner.trainer.datamodule.train
    assert len(rows) <= 64  # one batch, whose own statistics are those of all training rows
    images = torch.from_numpy(rows.inputs)
    frozen = learner.model.embed(images)
    torch.testing.assert_close(frozen, backbone.train()(as_input(images)), rtol=0.01, atol=0.002)


@pytest.mark.parametrize("strategy", ["pcgrad", "dro"])
def test_a_norm_that_its_backbone_froze_keeps_its_statistics(strategy, tmp_path):
    settings = compose(*FACES, f"strategy={strategy}")
    learner, data = assembled(settings)
    frozen, learning = learner.backbone.norms
    frozen.eval()
    fit(make_trainer(settings, tmp_path, quiet=True), learner, data)
    assert not frozen.running_mean.any() and learning.running_mean.any()


def test_validating_does_not_change_what_is_learnt(tmp_path):
    watched, unwatched = (
        trained(tmp_path, *FACES, f"trainer.limit_val_batches={share}") for share in (1.0, 0)
    )
    assert distance(weights(watched), weights(unwatched)) == 0


def test_a_weighting_is_chosen_by_name(tmp_path):
    pytest.importorskip("torchjd")
    naive = weights(trained(tmp_path, *TABLE, "strategy=naive_adv"))
    assert distance(weights(trained(tmp_path, *TABLE, "weighting=sum")), naive) < 1e-4
    assert distance(weights(trained(tmp_path, *TABLE, "weighting=mgda")), naive) > 1e-2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("trainer.precision=16-true", "Did you mean '32-true'"),
        ("trainer.strategy=ddp_spawn", "Choose from: auto, ddp"),
        ("trainer.accumulate_grad_batches=0", "at least 1"),
        ("trainer.accumulate_grad_batches=1000", "can't fill"),
        ("trainer.gradient_clip_algorithm=nrom", "Lightning can't use"),
        ("trainer.max_epochs=-1", "needs an end"),
        ("strategy=naive_adv weighting=mgda", "no use for a weighting"),
    ],
)
def test_unusable_options_are_explained(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(tmp_path, *TABLE, *overrides.split())


@pytest.mark.parametrize("strategy", ["naive_adv", "pcgrad", "feature_pcgrad"])
def test_training_stays_on_its_device_and_reads_no_value(strategy):
    """A meta tensor has no values for the host to wait for, and mixes with no CPU tensor."""

    class Anywhere(CPUAccelerator):
        def setup_device(self, device):
            pass

    class Meta(SingleDeviceStrategy):
        def reduce(self, *_, **__):
            return 1  # Lightning asks whether the loaders' lengths are 0

        teardown = model_to_device = mock.Mock()  # moving would replace the parameters

    learner, data = assembled(compose(*FACES, f"strategy={strategy}", "+optimizer.fused=false"))
    learner.to("meta")
    learner.surgery.shared = list(learner.model.backbone.parameters())
    options = {"accumulate_grad_batches": 2, "gradient_clip_val": 1.0, "limit_val_batches": 0}
    trainer = Trainer(strategy=Meta("meta", Anywhere()), max_steps=2, **options, **QUIET)
    at_the_end = mock.patch.object(learner.monitor, "on_train_epoch_end")  # which does read
    with at_the_end, mock.patch("torch.autocast"):  # which has no meta version
        fit(trainer, learner, data)
    assert trainer.global_step == 2
    assert trainer.train_dataloader.rows.inputs.is_meta


@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("device", [GPU])
def test_no_step_waits_for_the_gpu(precision, device, tmp_path):
    class Strict(Callback):
        def on_train_batch_end(self, trainer, *_):
            torch.cuda.set_sync_debug_mode("default" if trainer.is_last_batch else "error")

    options = f"trainer.accelerator={device}", f"trainer.precision={precision}"
    settings = compose(*FACES, *options, "trainer.gradient_clip_val=1")
    trainer = make_trainer(settings, tmp_path, quiet=True)
    trainer.callbacks.insert(0, Strict())
    try:
        fit(trainer, *assembled(settings))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.train_dataloader.rows.inputs.is_cuda


@pytest.mark.slow
def test_two_ranks_report_what_one_does_on_the_combined_batches(tmp_path):
    common = *TABLE, *ROW_BY_ROW, "trainer.gradient_clip_val=0.1"
    divided = "trainer.devices=2", "trainer.accumulate_grad_batches=2", "batch_size=16"
    command = [sys.executable, "-m", "fairlab.train", *common, *divided]
    command.append("learner._target_=runs.WithoutDropout")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])
    }
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "warn" not in done.stderr.lower()

    (folder,) = (tmp_path / "outputs").iterdir()
    two, one = json.loads((folder / "result.json").read_text()), run(tmp_path / "one", *common)
    torch.testing.assert_close(state_in(folder), state_in(tmp_path / "one"), atol=1e-5, rtol=0)
    assert sum(group["count"] for group in two["test"]["groups"].values()) % 2 == 1
    assert two["test"]["groups"] == one["test"]["groups"]
    assert two["curves"]["accuracy"] == one["curves"]["accuracy"]
