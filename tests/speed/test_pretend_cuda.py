"""Whole runs on a pretend GPU: device placement, graph capture and determinism."""

import pytest
import torch

from fairlab.speed.replay import Replay
from tests.run.runs import FACES, TABLE, run, state_in
from tests.run.test_trainer import without_probes  # noqa: F401
from tests.speed.pretend_cuda import PretendCuda

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU's tests cover it")
ON_GPU = "trainer.accelerator=gpu", "logger=none", "trainer.max_epochs=2"


@pytest.mark.parametrize(
    ("fault", "work"),
    [
        ("mixes devices", lambda x: x + torch.ones(3)),
        ("numpy of a device's tensor", lambda x: x.numpy()),
        ("waits during capture", lambda x: x * x.sum().item()),
        ("waits during capture", lambda x: x * torch.tensor([2.0], device=x.device)),
        ("waits during capture", lambda x: torch.linalg.cholesky(x.diag())),
        ("is not deterministic", lambda x: x.index_add(0, x.long(), x)),
        (None, lambda x: x + torch.ones(3, device=x.device)),
    ],
)
def test_the_stand_in_finds_a_planted_fault(fault, work):
    with PretendCuda() as gpu:
        replay = Replay()
        for _ in range(3):
            replay(work, torch.ones(3).to("cuda"))
    assert {kind for kind, *_ in gpu.faults} == ({fault} if fault else set())


def test_the_stand_in_replays_kernels_and_not_python():
    with PretendCuda():
        replay = Replay()
        found = [replay(lambda x, n=n: x + n, torch.ones(1).to("cuda") * n) for n in range(5)]
    assert torch.cat(found).tolist() == [0, 2, 4, 5, 6]


@pytest.mark.parametrize(
    "overrides",
    [
        (*FACES, "strategy=pcgrad", "trainer.gradient_clip_val=1"),
        (*TABLE, "strategy=pcgrad", "protocol=published"),
        *((*TABLE, f"strategy={name}") for name in ("naive_adv", "feature_pcgrad", "smile_only")),
        *((*TABLE, "model=mlp", f"strategy={name}") for name in ("group_dro", "hterm")),
    ],
)
def test_a_replayed_run_has_no_fault_and_equals_a_plain_one(overrides, tmp_path):
    with PretendCuda() as gpu:
        plain = run(tmp_path / "plain", *overrides, *ON_GPU, "cuda_graphs=false")
        assert not gpu.replays
        replayed = run(tmp_path / "replayed", *overrides, *ON_GPU)
    assert gpu.replays and not gpu.faults
    assert replayed["curves"] == plain["curves"]
    states = (state_in(tmp_path / name) for name in ("replayed", "plain"))
    torch.testing.assert_close(*states, rtol=0, atol=0)


@pytest.mark.parametrize(
    "overrides",
    [
        "strategy=leace",
        "strategy=dro model=mlp",
        "strategy=ensemble model=mlp fairness.max_gap=0.05 trainer.max_epochs=1",
        "strategy=pooled learner=adversarial model=mlp",
        "strategy=flea adversary=flip_label",
    ],
)
def test_other_runs_have_no_fault(overrides, tmp_path):
    with PretendCuda() as gpu:
        run(tmp_path, *TABLE, *ON_GPU, *overrides.split())
    assert not gpu.faults


@pytest.mark.slow
def test_erasure_has_no_fault_but_the_order_of_its_running_sums(tmp_path):
    with PretendCuda() as gpu:
        run(tmp_path, *TABLE, *ON_GPU, "strategy=erase")
    assert {fault[:2] for fault in gpu.faults} <= {("is not deterministic", "cumsum")}


@pytest.mark.slow
def test_the_probes_have_no_fault(tmp_path, monkeypatch):
    monkeypatch.undo()  # of `without_probes`
    with PretendCuda() as gpu:
        assert run(tmp_path, *TABLE, *ON_GPU, "save_features=true")["leakage"]
    assert not gpu.faults
