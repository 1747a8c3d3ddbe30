from pathlib import Path

import pytest
from filelock import FileLock
from omegaconf import OmegaConf

from fairlab.sweep.job import claim_slot
from fairlab.sweep.launching import share_out
from fairlab.sweep.plan import Task


@pytest.mark.parametrize(
    ("launcher", "accelerator", "cells", "workers", "threads"),
    [
        ({"_target_": "JoblibLauncher", "n_jobs": 4}, "cpu", 100, 4, "4"),
        ({"_target_": "JoblibLauncher", "n_jobs": 4}, "cpu", 2, 2, "8"),
        ({"_target_": "JoblibLauncher", "n_jobs": -1}, "gpu", 100, 2, "8"),
        ({"_target_": "JoblibLauncher", "n_jobs": 8}, "gpu", 100, 8, "2"),
        ({"_target_": "LocalLauncher"}, "gpu", 100, 2, "8"),
    ],
)
def test_local_workers_share_the_cores_and_by_default_get_a_gpu_each(
    monkeypatch, launcher, accelerator, cells, workers, threads
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tasks = [Task(Path(), {"trainer": {"accelerator": accelerator}}, "", "")] * cells
    jobs, gpus, variables = share_out(options := OmegaConf.create(launcher), tasks, None)
    assert (options.get("n_jobs", jobs), variables["OMP_NUM_THREADS"]) == (workers, threads)
    assert gpus == (["3", "5"] if accelerator == "gpu" else [])


def test_a_worker_keeps_the_first_slot_that_nobody_holds(tmp_path):
    with FileLock(tmp_path / "0.slot"):
        assert claim_slot(tmp_path)[0] == 1
    assert claim_slot(tmp_path)[0] == 1
