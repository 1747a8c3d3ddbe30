import re
from dataclasses import replace

import pytest
import torch

from fairlab import load
from fairlab.data.builtin import toy_table
from fairlab.errors import InputError
from fairlab.learners.postprocessed import Postprocessed
from fairlab.models.tables import MLP
from fairlab.run.execute import execute
from fairlab.surgery.stepper import GradientSurgery
from fairlab.train import compose
from tests.run.runs import FACES, TABLE, run, state_in
from tests.run.test_trainer import without_probes  # noqa: F401
from tests.surgery.test_stepper import DEVICES


def interrupt(folder, epoch, *overrides):
    step = GradientSurgery.step

    def doomed(self, module, *losses, **options):
        if (module.current_epoch, module.trainer.fit_loop.epoch_loop.batch_idx) == (epoch, 1):
            raise MemoryError
        return step(self, module, *losses, **options)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(GradientSurgery, "step", doomed)
        run(folder, *overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        FACES,
        (*FACES, "trainer.precision=16-mixed", "trainer.accumulate_grad_batches=2"),
        (*TABLE, "strategy=feature_pcgrad", "trainer.check_val_every_n_epoch=3"),
        (*TABLE, "trainer.max_epochs=-1", "trainer.max_steps=26"),
        (*TABLE, "strategy=ensemble", "model=mlp", "batch_size=24"),
        (*TABLE, "strategy=dro", "model=mlp", "optimizer.lr=1e-9"),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_run_equals_an_uninterrupted_one(overrides, device, tmp_path):
    overrides = *overrides, f"trainer.accelerator={device}"
    whole = run(tmp_path / "whole", *overrides)
    interrupt(tmp_path / "cut", 2, *overrides)
    resumed = run(tmp_path / "resumed", *overrides, f"resume={tmp_path / 'cut'}")
    ends = [torch.load(tmp_path / name / "last.ckpt") for name in ("resumed", "whole")]
    torch.testing.assert_close(*(end["state_dict"] for end in ends), rtol=0, atol=0)
    assert (resumed["curves"], resumed["test"]) == (whole["curves"], whole["test"])


def test_a_run_cut_after_its_last_epoch_still_fits_its_thresholds(tmp_path):
    overrides = (
        *TABLE,
        "strategy=pooled",
        "learner=postprocessed",
        "model=mlp",
        "protocol=published",
    )
    run(tmp_path / "whole", *overrides)
    run(tmp_path / "resumed", *overrides, f"resume={tmp_path / 'whole'}")
    assert load(tmp_path / "resumed").predictor.decider.rule.offsets.any()
    torch.testing.assert_close(state_in(tmp_path / "resumed"), state_in(tmp_path / "whole"))


def test_a_run_without_a_cycle_can_be_prolonged_and_prints_only_its_own_epochs(tmp_path, capsys):
    run(tmp_path / "short", *TABLE, "one_cycle=false", "trainer.max_steps=8")
    execute(compose(*TABLE, "one_cycle=false", f"resume={tmp_path / 'short'}"), tmp_path / "longer")
    assert re.findall(r"Epoch (\d) of 3", capsys.readouterr().out) == ["2", "3"]
    run(tmp_path / "whole", *TABLE, "one_cycle=false")
    torch.testing.assert_close(state_in(tmp_path / "longer"), state_in(tmp_path / "whole"))


def test_what_cannot_be_resumed_is_refused(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    interrupt(tmp_path / "cut", 1, *TABLE)
    run(tmp_path / "linear", *TABLE, "strategy=pooled")
    torch.save({"settings": Payload()}, tmp_path / "code.ckpt")
    for name, change, message in [
        ("cut", "seed=1", "seed=0, not 1"),
        ("cut", "trainer.max_epochs=9", "max_epochs=3, not 9"),
        ("linear", "strategy=pooled", "There is no"),
        ("code.ckpt", "seed=0", "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            run(tmp_path / "again", *TABLE, change, f"resume={tmp_path / name}")
    assert not (tmp_path / "ran").exists()


def test_a_run_is_not_resumed_on_other_data(tmp_path, monkeypatch):
    interrupt(tmp_path / "cut", 1, *TABLE)
    load = toy_table.load

    def relabelled(**options):
        dataset = load(**options)
        return replace(dataset, records=dataset.records.replace(label=1 - dataset.records.label))

    monkeypatch.setattr(toy_table, "load", relabelled)
    with pytest.raises(InputError, match="data has changed"):
        run(tmp_path / "again", *TABLE, f"resume={tmp_path / 'cut'}")


@pytest.mark.parametrize("steps", [3, 8, 12])
def test_the_last_checkpoint_is_the_reported_model_wherever_the_run_ends(steps, tmp_path):
    overrides = (
        "strategy=pooled",
        "learner=postprocessed",
        "model=mlp",
        f"trainer.max_steps={steps}",
    )
    run(tmp_path, *TABLE, *overrides, "protocol.gap_of_sample=true")
    saved = load(tmp_path).predictor.committee.members[0]
    backbone = MLP(saved.backbone[0].in_features, [64, 64])
    loaded = Postprocessed.load_from_checkpoint(tmp_path / "last.ckpt", backbone=backbone)
    torch.testing.assert_close(loaded.model.state_dict(), saved.state_dict())
    assert saved.decider.rule.offsets.any()
