"""Real processes: a killed sweep, and each launcher against the sweep run in sequence."""

import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from fairlab.store.cells import read_cells
from fairlab.store.places import PACKAGE

pytestmark = pytest.mark.slow

GRID = ["strategy=flea", "adversary=random", "learner=resampled,regularized", "seed=range(4)"]
TWO_JOBS = "hydra.sweeper.max_jobs=2"
WITH_CARDS = {"PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), str(Path(__file__).parent)])}


def outcomes(folder):
    cells = read_cells(folder)
    return {c.folder.name: (c.result["test"], c.result["sources"]) for c in cells}


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def in_sequence(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequence") / "sweep"
    subprocess.run(**command(folder, *GRID), check=True)
    assert (folder / "report.html").exists()
    assert len(outcomes(folder)) == 8
    return outcomes(folder)


def test_a_killed_sweep_resumes_to_the_same_results(command, root, finished, in_sequence):
    with subprocess.Popen(**command(root, *GRID)) as process:
        wait_until(lambda: len(list(root.glob("*/.fingerprint"))) >= 2, process)
        process.kill()
    before = finished(root)
    assert 2 <= len(before) < 8
    subprocess.run(**command(root, *GRID), check=True)
    assert before.items() < finished(root).items()
    assert outcomes(root) == in_sequence


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_two_workers_that_fill_one_cache_give_the_same_results(
    command, root, in_sequence, launcher
):
    subprocess.run(**command(root, *GRID, f"hydra/launcher={launcher}", TWO_JOBS), check=True)
    assert outcomes(root) == in_sequence


@pytest.fixture
def ray_cluster():
    """A head on loopback. Yields the environment that joins it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with TemporaryDirectory(dir="/tmp") as home:  # a socket's path must be short
        # Without this file Ray asks the cloud providers' metadata services where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            **WITH_CARDS,
            "CUDA_VISIBLE_DEVICES": "0",
            "HOME": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it still reports that reporting is off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
        }
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        start += [f"--port={port}", "--node-ip-address=127.0.0.1", f"--temp-dir={home}"]
        start += ["--num-cpus=2", "--num-gpus=1"]  # Ray counts cards, and never opens one
        start += ["--object-store-memory=100000000", "--include-dashboard=false"]
        with subprocess.Popen(start, env=os.environ | environment, cwd=home) as head:
            try:
                wait_until(Path(home, "ray_current_cluster").exists, head)
                yield environment | {"RAY_ADDRESS": f"127.0.0.1:{port}", "RAY_TMPDIR": home}
            finally:
                head.terminate()


def test_a_ray_cluster_gives_the_same_results(command, root, in_sequence, ray_cluster):
    arguments = [*GRID, "hydra/launcher=ray_cluster", TWO_JOBS]
    subprocess.run(**command(root, *arguments, **ray_cluster), check=True)
    assert outcomes(root) == in_sequence


def cards_of_workers(command, root, workers, *arguments, **environment):
    """The card of each worker that ran a cell. Where the cards don't exist, the cells use a CPU."""
    (meeting := root.with_name("meeting")).mkdir()
    learner = ["learner=plain", "learner._target_=cards.Reporting"]
    learner += [f"+learner.meeting='{meeting}'", f"+learner.workers={workers}"]
    cells = "seed=range(12)", "trainer.accelerator=auto"
    subprocess.run(**command(root, *learner, *cells, *arguments, **environment), check=True)
    reports = {tuple(cell.result["notices"][-1].split()) for cell in read_cells(root)}
    return sorted(card for _, card in reports)


def test_joblibs_workers_share_the_cards_evenly_and_each_stays_on_its_own(command, root):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=4"
    cards = cards_of_workers(command, root, 4, *launcher, **WITH_CARDS, CUDA_VISIBLE_DEVICES="3,5")
    assert cards == ["3", "3", "5", "5"]


def test_rays_jobs_share_a_card_if_each_asks_for_a_part_of_it(command, root, ray_cluster):
    launcher = "hydra/launcher=ray_cluster", "hydra.launcher.ray.remote.num_gpus=0.5", TWO_JOBS
    assert cards_of_workers(command, root, 2, *launcher, **ray_cluster) == ["0", "0"]
