import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from fairlab.errors import InputError
from fairlab.run.checks import check
from fairlab.run.tuning import objective_of
from tests.examples import settings

RESULT = {
    "validation": {"accuracy": 0.8, "dp_gap": 0.1, "eo_gap": 0.3, "auc": None},
    "test": {"accuracy": 0.9, "dp_gap": 0.0},
    "leakage": {"worst": 0.7, "validation_worst": 0.6},
}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("", None),
        ("objective=val/accuracy", 0.8),
        ("objective=[accuracy,dp_gap,leakage]", [0.8, 0.1, 0.6]),
        ("objective=accuracy objective_max_gap=0.1", 0.8),
        ("objective=accuracy objective_max_gap=0.04", -0.06),
        ("objective=accuracy objective_max_gap=0.1 fairness.constraint=equalized_odds", -0.2),
    ],
)
def test_the_objective_comes_from_the_validation_rows(overrides, expected):
    assert objective_of(settings(overrides), RESULT) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("objective=test/accuracy", "Did you mean 'accuracy'"),
        ("objective=accuracy protocol=published", "split.validation"),
        ("objective_max_gap=0.1", "Add objective="),
    ],
)
def test_an_objective_that_cannot_be_measured_is_refused_at_once(overrides, message):
    with pytest.raises(InputError, match=message):
        check(settings(overrides))


@pytest.mark.slow
def test_optuna_finds_the_most_accurate_of_ten_trials_within_a_gap(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    command = (
        "-m fairlab.train -m hydra/sweeper=optuna hydra.sweeper.direction=maximize "
        "hydra.sweeper.n_trials=10 hydra.sweeper.n_jobs=1 hydra.sweeper.sampler.seed=0 "
        "dataset=toy_table strategy=pooled fairness.weight=interval(0,0.5) "
        "objective=accuracy objective_max_gap=0.1 hydra.sweep.dir=search "
        "hydra.sweeper.storage=sqlite:///trials.db"
    )
    done = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    trials = [
        json.loads(p.read_text())["validation"] for p in tmp_path.glob("search/*/result.json")
    ]
    within = [trial["accuracy"] for trial in trials if trial["dp_gap"] <= 0.1]
    found = yaml.safe_load((tmp_path / "search" / "optimization_results.yaml").read_text())
    assert 0 < len(within) < len(trials) == 10
    assert found["best_value"] == max(within)
    with closing(sqlite3.connect(tmp_path / "trials.db")) as stored:
        assert stored.execute("select state from trials").fetchall() == [("COMPLETE",)] * 10
