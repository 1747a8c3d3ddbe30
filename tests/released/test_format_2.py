"""What commit c20d036 wrote still opens. Never regenerate `format-2/`; add a folder beside it.

All of its data is generated.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from fairlab import Eraser
from fairlab.predict import predict
from tests.learners.loaders import loader, trainer
from tests.released.learners import LEARNERS
from tests.released.test_format_1 import command
from tests.run.runs import run

STORED = Path(__file__).parent / "format-2"
PREDICTIONS, LOGITS, ERASED = (
    json.loads((STORED / f"{name}.json").read_text("utf-8"))
    for name in ("predictions", "logits", "erased")
)


@pytest.mark.parametrize("kind", PREDICTIONS)
def test_a_stored_model_predicts_what_it_did(kind):
    then, now = PREDICTIONS[kind], predict(STORED / "models" / kind, STORED / "rows.csv")
    assert len(set(then["probability"])) > 1
    for column in ("probability", "calibrated_probability"):
        assert now[column].tolist() == pytest.approx(then[column], abs=1e-4)
    assert now.prediction.tolist() == then["prediction"]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_stored_checkpoint_gives_the_logits_that_it_did(name):
    kind, objects, _ = LEARNERS[name]
    path = STORED / "checkpoints" / f"{name}.ckpt"
    model = kind.load_from_checkpoint(path, weights_only=True, **objects()).eval()
    found = model(torch.tensor(LOGITS["inputs"]), torch.tensor(LOGITS["group"]))
    assert found.tolist() == pytest.approx(LOGITS[name], abs=1e-3)


@pytest.mark.parametrize("name", ["degendering", "feature-degendering"])
def test_a_stored_degendering_trains_on_as_the_model_that_it_was(name, tmp_path):
    kind, objects, _ = LEARNERS[name]
    path = STORED / "checkpoints" / f"{name}.ckpt"
    epochs, states = torch.load(path)["epoch"] + 2, []
    for options in ({"loss": "group_head"}, {}):
        model, resuming = kind(**objects(), **options), trainer(max_epochs=epochs)
        model.on_train_start = lambda: torch.manual_seed(0)  # for the dropout
        resuming.fit(model, loader(), ckpt_path=path, weights_only=True)
        states.append(model.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert resuming.global_step > torch.load(path)["global_step"]
    resuming.save_checkpoint(tmp_path / "again.ckpt")
    again = kind.load_from_checkpoint(tmp_path / "again.ckpt", **objects())
    assert (again.loss, again.head.in_features) == ("group_head", 6)


def test_a_stored_run_resumes(tmp_path):
    chosen = "dataset=toy_table dataset.rows=600 strategy=pooled model=mlp model.hidden=[4]"
    chosen += f" fairness.max_gap=0.02 one_cycle=false trainer.max_epochs=3 resume={STORED}/run"
    assert run(tmp_path, *chosen.split())["curves"]["epoch"] == [1, 2, 3]


def test_a_stored_eraser_erases_as_it_did():
    found = Eraser.load(STORED / "eraser.npz").transform(np.float32(LOGITS["inputs"]))
    np.testing.assert_allclose(found, ERASED["erased"], atol=1e-4)


def test_a_stored_sweep_reports_the_figures_that_it_did(tmp_path):
    shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    command("report", tmp_path / "sweep")
    then, now = (
        pd.read_csv(path).set_index("folder").sort_index()
        for path in (STORED / "sweep-results.csv", tmp_path / "sweep" / "results.csv")
    )
    figures = [c for c in then if c.startswith(("test.", "validation.", "status"))]
    pd.testing.assert_frame_equal(now[figures], then[figures])
