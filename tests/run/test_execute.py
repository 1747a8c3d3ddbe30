import json
import os
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fairlab.errors import InputError
from fairlab.models.saved import load, save
from fairlab.run.execute import execute
from tests.examples import options, settings
from tests.surgery.test_stepper import GPU

FACES = (
    "dataset=toy_faces dataset.rows=600 dataset.size=16 model.channels=[8,16] trainer.max_epochs=2"
)


def run(overrides, folder, quiet=True):
    execute(settings(overrides), folder, quiet=quiet)
    return json.loads((folder / "result.json").read_text())


def test_a_filtered_run_leaves_its_result_the_distance_picture_and_a_short_table(tmp_path, capsys):
    result = run("dataset=toy_table strategy=flea adversary=flip_label", tmp_path, quiet=False)
    assert (result["format"], result["status"], result["leakage"]) == (1, "ok", None)
    sources = result["sources"]
    assert sorted(sources["kept"] + sources["corrupted"]) == sources["names"]
    assert result["test"]["accuracy"] > result["test"]["majority_accuracy"] + 0.05
    assert set(result["seconds"]) == {"data", "defense", "fit", "evaluate"}

    events = EventAccumulator(str(tmp_path)).Reload()
    assert events.Tags()["images"] == ["sources/distances"]
    assert events.Scalars("test/dp_gap")[0].value == pytest.approx(result["test"]["dp_gap"])
    assert events.PluginTagToContent("hparams")
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 100_000
    printed = capsys.readouterr().out
    assert "generated data" in printed
    assert "majority baseline" in printed


@pytest.mark.parametrize("strategy", ["naive_adv", "pcgrad"])
def test_an_adversarial_run_logs_its_curves_and_saves_its_features(strategy, tmp_path):
    result = run(f"{FACES} strategy={strategy} save_features=true", tmp_path)
    tags = set(EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"])
    assert {"val/accuracy", "val/adversary", "val/dp_gap", "leakage/worst"} <= tags
    assert {"gradients/cosine", "gradients/conflict_rate"} <= tags
    assert result["curves"]["epoch"] == [1, 2]
    saved = np.load(tmp_path / "features.npz")
    assert saved["test"].shape == (len(saved["test_group"]), result["leakage"]["width"])


def test_a_seed_repeats_its_run(tmp_path):
    first, again = (run(FACES, tmp_path / name) for name in "ab")
    assert (first["test"], first["leakage"]) == (again["test"], again["leakage"])


@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        ("strategy=flea sources.max_corrupted=3", "between 0 and 2"),
        ("strategy=pooled adversary=flip_label sources.corrupted=5", "between 0 and 4"),
        ("strategy=pooled fairness.max_gap=2", "from 0 to 1"),
        ("strategy=pooled fairness.constraint=equalised_odds", "equalized_odds"),
        ("strategy=pcgrad model=linear", "model=mlp"),
        ("strategy=pooled model=cnn", "model=mlp"),
        ("strategy=pooled defense._target_=nowhere.none", "Can't import nowhere.none"),
        *(
            (f"+{part}.foo=1", "leave it out")
            for part in ("split", "optimizer", "learner", "model")
        ),
        ("strategy=pooled dataset.rows=1", "too few"),
        ("strategy=smile_only optimizer.lr=1e30", "optimizer.lr"),
    ],
)
def test_a_failed_run_records_its_error_with_the_remedy(overrides, remedy, tmp_path):
    with pytest.raises(InputError, match=remedy):
        run(f"dataset=toy_table {overrides}", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["status"], result["test"]) == ("failed", None)
    assert remedy in result["error"]


def test_a_missing_gpu_is_named_in_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"^[^\n]*trainer.accelerator=cpu[^\n]*$"):
        run("dataset=toy_table trainer.accelerator=gpu", tmp_path)


@pytest.mark.parametrize(
    "target", ["os.mkdir", "fairlab.models.saved.Path", "fairlab.models.saved.FORMAT"]
)
@pytest.mark.parametrize("hidden", [False, True])
def test_a_checkpoint_cannot_name_code_to_run(target, hidden, tmp_path):
    contents = torch.load(Path(__file__).parents[1] / "released/format-2/models/linear/model.pt")
    backbone = {"_target_": target, "path": str(tmp_path / "made")}
    if hidden:
        backbone = OrderedDict(contents["backbone"], inputs=backbone)
        backbone.values = set
    contents["backbone"] = backbone
    torch.save(contents, tmp_path / "model.pt")
    with pytest.raises(InputError, match="not one of fairlab's"):
        load(tmp_path)
    run("dataset=toy_table dataset.rows=200 trainer.max_epochs=1", tmp_path / "new")
    (model := load(tmp_path / "new")).predictor.backbone = backbone
    save(model, tmp_path / "model.pt")
    with pytest.raises(InputError, match="not one of fairlab's"):
        load(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.slow
def test_the_documented_adversary_and_learner_work_from_outside_the_package(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/extending.md").read_text()
    for block in page.split("```")[1::2]:
        _, first_line, *rest = block.splitlines()
        if first_line.endswith((".py", ".yaml")):
            (path := tmp_path / first_line.removeprefix("# ")).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_text("\n".join(rest))
    (command,) = (line for line in page.splitlines() if "--config-dir" in line and "python" in line)
    arguments = [sys.executable, *command.split()[1:], "hydra.run.dir=run"]
    environment = {**os.environ, "PYTHONWARNINGS": "error::UserWarning"}
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert (result["run"]["adversary"], result["run"]["learner"]) == ("deny_women", "hinge")
    assert not set(result["sources"]["kept"]) & set(result["sources"]["corrupted"])
    assert result["test"]["accuracy"] > result["test"]["majority_accuracy"]


def test_a_network_learns_from_a_small_table(tmp_path, monkeypatch):
    monkeypatch.setattr("fairlab.run.execute.probe", lambda *_: {})

    def accuracy(method):
        small = f"dataset=toy_table dataset.rows=500 split.test=0.4 {method}"
        results = [run(f"{small} seed={s}", tmp_path / f"{method[-5:]}{s}") for s in range(3)]
        return np.mean([result["test"]["accuracy"] for result in results])

    linear = accuracy("learner=plain trainer.limit_train_batches=0.5")
    assert accuracy("strategy=smile_only") > linear - 0.04


@pytest.mark.parametrize("device", [GPU])
@pytest.mark.parametrize(
    "method",
    [
        *(f"strategy={name}" for name in options("strategy")),
        *(f"strategy=flea learner={name}" for name in ("postprocessed", "adversarial")),
        "strategy=flea fairness.max_gap=0.02",
    ],
)
def test_a_whole_run_on_the_gpu_agrees_with_the_cpus(method, device, tmp_path):
    common = f"dataset=toy_table adversary=flip_label {method}"
    cpu = run(common, tmp_path / "cpu")
    gpu = run(f"{common} trainer.accelerator={device}", tmp_path / "gpu")
    assert gpu["sources"]["kept"] == cpu["sources"]["kept"]
    assert gpu["test"]["accuracy"] == pytest.approx(cpu["test"]["accuracy"], abs=0.05)
