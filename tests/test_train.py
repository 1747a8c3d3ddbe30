import re
import subprocess
import sys

import pytest
from filelock import FileLock

from fairlab.store.settings import flatten
from fairlab.train import CONF, compose, main
from tests.sweep.test_launchers import wait_until

SMALL = ["dataset=toy_table", "dataset.rows=400", "strategy=pooled"]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["train", *arguments])
        main()

    return run


def test_each_run_gets_a_folder_of_its_own_and_none_is_overwritten(train, tmp_path):
    train(*SMALL)
    train(*SMALL)
    first, _ = tmp_path.glob("outputs/toy_table-pooled-*/result.json")
    before = first.read_bytes()
    with pytest.raises(SystemExit, match="holds a finished run"):
        train(*SMALL, "seed=1", f"hydra.run.dir={first.parent}")
    assert first.read_bytes() == before


def test_an_overridden_recipe_gives_the_run_its_true_name(train, tmp_path, capsys):
    train(*SMALL[:2], "defense=flea", "learner=plain")
    assert "flea-plain on toy_table" in capsys.readouterr().out
    assert list(tmp_path.glob("outputs/toy_table-flea-plain-*/result.json"))


def test_an_added_key_that_nothing_takes_is_named(train):
    with pytest.raises(SystemExit, match="'wieght'"):
        train(*SMALL, "+learner.wieght=2")


@pytest.mark.slow
def test_a_terminated_run_fails_and_says_how_to_go_on(tmp_path):
    command = [sys.executable, "-m", "fairlab.train", *SMALL[:2], "trainer.max_epochs=9999"]
    command += [f"hydra.run.dir={tmp_path}", "trainer.enable_progress_bar=false"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "last.ckpt").exists, process)
        process.terminate()
        assert f"resume={tmp_path}" in process.communicate()[1]
    assert process.returncode == 1


def test_a_file_that_no_run_wrote_is_not_replaced(train, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(SystemExit, match="would replace"):
        train(*SMALL, f"hydra.run.dir={tmp_path}")
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_two_runs_cannot_work_in_one_folder(train, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(SystemExit, match="is going on"):
        train(*SMALL, f"hydra.run.dir={tmp_path}")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("strategy=pcgard", "Did you mean 'pcgrad'"),
        ("stratgy=flea", "Did you mean 'strategy'"),
        ("trainer.max_epoch=3", "Did you mean 'max_epochs'"),
        ("seed=(", "Can't read 'seed=('"),
        ("seed=${nothing}", "'nothing' not found"),
        ("seed=-1", "seed must be"),
        ("one_cycle=no", "true or false"),
        ("trainer.enable_progress_bar=no", "true or false"),
        ("trainer.max_epochs=0", "at least 1"),
        ("model.channels=64", "must be a list"),
        ("seed=0,1", "Add -m to sweep"),
        ("fairness.constraint=equalised_odds", "Did you mean 'equalized_odds'"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(train, tmp_path, argument, message):
    with pytest.raises(SystemExit) as stop:
        train(argument)
    assert message in stop.value.code
    assert "\n" not in stop.value.code
    assert not list(tmp_path.glob("outputs/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.leaves=4", "choose the model too, as in model=trees"),
        ("model.hidden=[4]", "as in model=mlp"),
        ("model.leafs=4", "Did you mean 'leaves'"),
        ("strategy.name=flea", "Write strategy=NAME"),
        ("experiment=flea_tables dataset=adult,compas dataset.columns=all", "Add -m"),
        ("seed=0,1 -m --cfg job --resolve", "Leave out -m"),
        ("--resolve", "needs --cfg"),
    ],
)
def test_an_incomplete_command_is_told_its_remedy(train, arguments, message):
    with pytest.raises(SystemExit, match=message):
        train(*SMALL, *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "is_ignored"),
    [([], True), (["learner=regularized"], False), (["-m", "hydra/sweeper=basic"], False)],
)
def test_a_single_run_says_before_it_trains_that_its_learner_ignores_a_bound(
    train, monkeypatch, capsys, arguments, is_ignored
):
    monkeypatch.setattr("fairlab.run.execute.execute", lambda *_, **__: {"test": None})
    train(*arguments, "dataset=toy_table", "fairness.max_gap=0.02")
    said = [line for line in capsys.readouterr().out.splitlines() if "ignores" in line]
    expected = "learner=pcgrad ignores fairness.max_gap=0.02. To apply it, use learner=regularized."
    assert said == [expected] * is_ignored


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_an_option_that_the_reader_names_is_spelt_for_the_command(train, tmp_path, capsys, flags):
    rows = (f"{n % 7},{'ab'[n % 2]},{'pqq'[n % 3]}\n" for n in range(60))
    (tmp_path / "rows.csv").write_text("x,g,y\n" + "".join(rows))
    table = "dataset=table dataset.path=rows.csv dataset.target=y dataset.protected=g"
    with pytest.raises(SystemExit) as stop:
        train(*flags, *table.split())
    said = f"{stop.value.code}{capsys.readouterr().err}"
    assert "`positive`. (On this command line: dataset.positive=...)" in said


def test_help_names_every_option(train, capsys):
    train("--help")
    shown = capsys.readouterr().out
    assert all(path.stem in shown for path in CONF.glob("*/*.yaml"))


def test_help_is_a_short_page_of_settings_that_exist(train, capsys):
    train("--help")
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) < 60
    assert not re.search(r"\$|_target_", shown)
    keys = re.findall(r"(?m)^  ([a-z_.]+)=", shown)
    assert {"dataset.path", "dataset.target", "dataset.protected"} <= set(keys)
    assert {key for key in keys if "hydra" not in key} <= flatten(compose("dataset=table")).keys()


@pytest.mark.parametrize(
    ("arguments", "slow"), [(["--help"], "numpy"), (["-m", "strategy=flea,pcgard"], "pandas")]
)
def test_help_and_a_misspelt_option_need_no_torch(arguments, slow):
    command = [sys.executable, "-X", "importtime", "-m", "fairlab.train", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=CONF.parent).stderr
    imported = {line.rpartition("|")[2].strip() for line in lines.splitlines()}
    assert "hydra" in imported
    assert not imported & {"torch", "pandas", slow}
