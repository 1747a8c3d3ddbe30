"""What is run again, and what a rerun may replace."""

import importlib
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairlab.store.cells import read_cell, read_cells
from fairlab.sweep import job

TABLE = ["dataset=table", "dataset.target=y", "dataset.protected=a", "strategy=pooled"]


def write_table(path, seed):
    random = np.random.default_rng(seed)
    path.parent.mkdir(exist_ok=True)
    columns = {"x": random.normal(size=300), "a": random.choice(["f", "m"], 300)}
    pd.DataFrame(columns | {"y": random.integers(2, size=300)}).to_csv(path, index=False)


def test_changed_data_is_redone_and_absent_data_destroys_nothing(sweep, root, finished, tmp_path):
    one, two = (tmp_path / folder / "my, data.csv" for folder in ("one", "two"))
    write_table(one, 1)
    write_table(two, 2)
    paths = f"dataset.path='{one}','{two}'"
    assert sweep(paths, base=TABLE) == 0
    before = finished(root)
    assert len(before) == 2
    assert all(name.startswith("table-pooled-identity-path_my_data.csv-seed0-") for name in before)

    write_table(two, 3)
    for name in before:
        (root / name / "notes.txt").touch()
    assert sweep(paths, base=TABLE) == 0
    assert len(list(root.glob("*/notes.txt"))) == 2
    after = finished(root)
    assert len(after) == 2
    assert len(before.items() & after.items()) == 1

    two.unlink()
    assert sweep(paths, base=TABLE) == 1
    assert finished(root) == after


def contents(root):
    return {
        path: path.read_bytes() for n in ("result.json", "model.pt") for path in root.glob(f"*/{n}")
    }


def statuses(root):
    return [cell.status for cell in read_cells(root)]


WORKING = "def go(records, *_, **__):\n    return records\n"


@pytest.fixture
def attack(sweep, tmp_path, monkeypatch):
    """Sweeps a user's adversary, whose module imports a helper with the given source."""
    (tmp_path / "conf/adversary").mkdir(parents=True)
    (tmp_path / "conf/adversary/mine.yaml").write_text("_target_: my_attack.go\n_partial_: true\n")
    (tmp_path / "my_attack.py").write_text("from my_helper import go\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(source, *arguments):
        (tmp_path / "my_helper.py").write_text(source)
        for name in ("my_attack", "my_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return sweep("adversary=mine", *arguments, "--config-dir", tmp_path / "conf")

    return run


def test_a_typo_in_a_users_module_loses_nothing(attack, root, capsys):
    assert attack(WORKING, "adversary=identity,mine") == 0
    before = contents(root)
    for typo, error in {"retrun records": "SyntaxError", "return record": "NameError"}.items():
        assert attack(WORKING.replace("return records", typo), "adversary=identity,mine") == 1
        assert f"1 failed: {error}" in capsys.readouterr().err
        assert contents(root) == before
        untouched, kept = read_cells(root)
        assert (untouched.error, kept.status) == (None, "ok")
        assert "earlier result" in kept.error
        assert "my_helper.py" in (kept.folder / ".rerun/traceback.txt").read_text()

    assert attack(f'"""Mine."""\n\n# As it was.\n{WORKING}', "adversary=identity,mine") == 0
    assert "2 cells, 0 to run" in capsys.readouterr().out
    assert [cell.error for cell in read_cells(root)] == [None, None]


def test_old_and_new_results_are_never_reported_together(attack, root, monkeypatch):
    assert attack(WORKING, "seed=0,1") == 0
    before, run_cell = contents(root), job.run_cell

    def run_the_first(task):
        if task.settings["seed"]:
            raise KeyboardInterrupt
        run_cell(task)

    monkeypatch.setattr(job, "run_cell", run_the_first)
    assert "Interrupted" in attack(f"{WORKING}changed = True\n", "seed=0,1")
    assert statuses(root) == ["ok", "missing"]
    waiting = next(root.glob("*seed1*/result.json"))
    assert waiting.read_bytes() == before[waiting]


@pytest.mark.parametrize("moves", [0, 2])
def test_a_rerun_that_dies_as_it_moves_in_is_completed(attack, root, monkeypatch, moves):
    assert attack(WORKING) == 0
    curves = list(root.rglob("events.out.*"))
    move, allowed = Path.replace, iter([True] * moves)

    def fragile(path, place):
        if path.parent.name == ".rerun" != place.parent.name and not next(allowed, False):
            raise KeyboardInterrupt
        return move(path, place)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fragile)
        assert "Interrupted" in attack(f"{WORKING}changed = True\n")
    monkeypatch.setattr("fairlab.run.execute.execute", None)
    assert attack(f"{WORKING}changed = True\n") == 0
    assert len(contents(root)) == 2
    assert len(list(root.rglob("events.out.*"))) == len(curves)
    assert not any(map(Path.exists, curves))


def test_a_cell_is_marked_with_the_data_that_it_read(sweep, root, tmp_path, monkeypatch, capsys):
    write_table(path := tmp_path / "rows.csv", 1)
    arguments, run_cell = (f"dataset.path={path}", "seed=0,1"), job.run_cell
    with monkeypatch.context() as patch:
        patch.setattr(job, "run_cell", lambda *cell: (run_cell(*cell), write_table(path, 2)))
        assert sweep(*arguments, base=TABLE) == 1
    assert statuses(root) == ["ok", "missing"]

    write_table(path, 1)
    assert sweep(*arguments, base=TABLE) == 0
    assert "2 cells, 1 to run" in capsys.readouterr().out
    assert len({cell.result["dataset"]["digest"] for cell in read_cells(root)}) == 1


def test_code_that_is_edited_while_a_job_waits_is_not_taken_for_the_planned_code(
    attack, root, tmp_path, monkeypatch
):
    def edit_first(*arguments):
        (tmp_path / "my_helper.py").write_text(f"{WORKING}changed = True\n")
        start(*arguments)

    start = job.Job.__call__
    monkeypatch.setattr(job.Job, "__call__", edit_first)
    assert attack(WORKING) == 1
    assert read_cell(next(root.glob("toy*"))).status == "missing"


def test_a_damaged_model_is_trained_again(sweep, root, capsys):
    assert sweep("seed=range(4)") == 0
    cut, flipped, deleted, _ = sorted(root.glob("*/model.pt"))
    cut.write_bytes(cut.read_bytes()[:500])
    flipped.write_bytes(flipped.read_bytes().replace(b"a", b"b", 1))
    deleted.unlink()
    assert sweep("seed=range(4)") == 0
    assert "4 cells, 3 to run" in capsys.readouterr().out
    assert all(zipfile.ZipFile(path).testzip() is None for path in (cut, flipped, deleted))
