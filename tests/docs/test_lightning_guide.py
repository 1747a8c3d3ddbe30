"""The three scripts of the Lightning guide."""

import re
import subprocess
import sys

import pytest
import torch

from tests.docs.pages import blocks, read
from tests.run.runs import run, state_in
from tests.run.test_trainer import without_probes  # noqa: F401

PAGE = "docs/guides/lightning.md"
OWN_PARTS, BUILT_IN_PARTS, OWN_MODULE = (code for _, code in blocks(PAGE, "python"))
RECOUNT = """
x, y, a = test.dataset[:]
accuracy = ((model.eval()(x) > 0) == y).double().mean().item()
first = trainer.strategy.broadcast(model.head.weight)
assert torch.equal(first, trainer.strategy.broadcast(model.head.weight, trainer.world_size - 1))
assert abs(figures[0]["test/accuracy"] - accuracy) < 1e-6, (figures, accuracy)
assert accuracy > 0.85
"""


def test_the_script_trains_tests_reloads_and_predicts():
    exec(OWN_PARTS + RECOUNT, names := {})
    torch.testing.assert_close(torch.cat(names["logits"]), names["model"](names["x"]))


@pytest.mark.slow
def test_the_script_does_so_on_two_ranks(tmp_path):
    script = OWN_PARTS.replace("L.Trainer(", "L.Trainer(devices=2, ")
    (tmp_path / "script.py").write_text(script + RECOUNT)
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


def test_one_seed_gives_the_command_lines_result(tmp_path):
    exec(BUILT_IN_PARTS, names := {})
    (command,) = re.findall(r"`python -m fairlab.train (.*?)`", read(PAGE))
    result = run(tmp_path / "run", *command.split())
    theirs = {k.removeprefix("classifiers.0."): v for k, v in state_in(tmp_path / "run").items()}
    torch.testing.assert_close(names["model"].model.state_dict(), theirs, rtol=0, atol=0)
    for name in ("accuracy", "dp_gap"):
        assert names["figures"][0][f"test/{name}"] == pytest.approx(result["test"][name])


def test_the_module_with_surgery_learns_both_tasks():
    exec(OWN_MODULE, names := {"__name__": "example"})
    model, rows = names["model"], names["rows"]
    found = torch.cat([head(model.backbone(rows)) for head in model.heads], dim=1)
    assert (found - rows[:, :2]).square().mean() < 0.05
