import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairlab import FairClassifier, load
from fairlab.data.encoding import encoder
from fairlab.defenses import baselines
from fairlab.defenses.selection import Selection
from fairlab.errors import InputError
from fairlab.fitting.namespaces import softmax
from fairlab.fitting.sparse_rows import SparseRows
from fairlab.models import saved
from fairlab.predict import predict
from fairlab.run import execute
from tests.run.runs import TABLE, run

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def files(tmp_path):
    """Five sites, a file each. Every text that must not be saved has "secret" in it."""
    rng = np.random.default_rng(0)
    x, row = rng.normal(size=2000), np.arange(2000)
    frame = pd.DataFrame({"x": x, "g": rng.choice(["f", "m"], 2000), "remark": "routine"})
    is_bad = row % 5 == 0
    frame["y"] = np.where((3 * x + rng.logistic(size=2000) > 0) ^ is_bad, "paid", "refused")
    frame.loc[8, "y"] = "refused for a secret reason"
    frame.loc[row % 21 == 0, "remark"] = [f"secret {i // 3}" for i in range(96)]
    frame.loc[is_bad & (row < 200), "remark"] = "secret of the dropped site"
    frame.loc[[1, 2, 3, 4, 6, 7], "g"] = "Secret group"
    for site in range(5):
        frame[site::5].to_csv(tmp_path / f"secret-{site}.csv", index=False)
    return [tmp_path / f"secret-{site}.csv" for site in range(5)]


@pytest.mark.parametrize(
    "options",
    [
        "model=linear learner=postprocessed",
        "model=trees learner=regularized",
        "model=linear learner=plain dataset.protected_as_input=true",
        "model=mlp learner=plain trainer.max_epochs=1",
    ],
)
def test_saved_files_hold_no_rare_or_dropped_text_and_decide_as_evaluated(
    files, tmp_path, monkeypatch, options
):
    prepared, prepare = [], execute.trained_model

    def spy(settings, data, learner):
        prepared.extend([data, prepare(settings, data, learner)])
        return prepared[1]

    monkeypatch.setattr(execute, "trained_model", spy)
    monkeypatch.setattr(baselines, "none", lambda records: Selection.keeping([1, 2, 3, 4]))
    table = "dataset=table", f"dataset.path={list(map(str, files))}", "strategy=pooled"
    roles = "dataset.target=y", "dataset.positive=paid", "dataset.protected=g"
    run(tmp_path / "run", *table, *roles, *options.split())
    data, model = prepared
    assert data.selection.kept == [1, 2, 3, 4]

    stored = [*(tmp_path / "run").glob("*.pt"), *(tmp_path / "run").glob("*.ckpt")]
    assert len(stored) == 1 + ("mlp" in options)
    assert not any(b"secret" in path.read_bytes().lower() for path in stored)
    assert b"routine" in (tmp_path / "run" / "model.pt").read_bytes()
    assert ("<withheld>" in load(tmp_path / "run").schema.groups) != model.needs_group

    records = data.dataset.records
    expected = softmax(model.scored(records.inputs, records.group)[1])[:, 1]
    np.testing.assert_array_equal(predict(tmp_path / "run", files).probability, expected)


@pytest.mark.parametrize(
    "options",
    ["learner=regularized fairness.max_gap=0.05", "learner=dro", "defense=ensemble", "model=mlp"],
)
def test_sparse_rows_train_the_same_model(tmp_path, monkeypatch, options):
    common = *TABLE, "strategy=pooled", *options.split()
    dense = run(tmp_path / "dense", *common)
    monkeypatch.setattr(encoder, "_WIDE", 0)
    if "mlp" not in options:  # a linear model never has its rows written out all at once
        monkeypatch.setattr(SparseRows, "split", None)
    found = run(tmp_path / "sparse", *common)
    assert found["test"]["accuracy"] == pytest.approx(dense["test"]["accuracy"], abs=0.021)
    assert found["test"]["loss"] == pytest.approx(dense["test"]["loss"], abs=0.02)


@pytest.mark.parametrize("model", ["trees", "mlp", None])
def test_a_flipped_bit_is_refused_or_changes_nothing(model, tmp_path):
    """A file of this version is always refused. One of 0.2 has only zip's checksums."""
    old = Path(__file__).parents[1] / "released" / "format-2"
    if model:
        run(tmp_path, *TABLE, "strategy=pooled", f"model={model}")
    whole = ((tmp_path if model else old / "models" / "trees") / "model.pt").read_bytes()
    rng, expected = np.random.default_rng(0), predict(old / "models" / "trees", old / "rows.csv")
    for place in [*rng.integers(len(whole), size=60), *range(-400, 0, 3)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            load(tmp_path / "damaged")
        except InputError as error:
            assert "is damaged" in str(error)
        else:
            assert model is None
            assert predict(tmp_path / "damaged", old / "rows.csv").equals(expected)


def test_a_damaged_checkpoint_does_not_resume(tmp_path):
    run(tmp_path, *TABLE)
    damaged = bytearray((tmp_path / "last.ckpt").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "last.ckpt").write_bytes(damaged)
    with pytest.raises(InputError, match="is damaged"):
        run(tmp_path / "again", *TABLE, f"resume={tmp_path}")


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    run(tmp_path, *TABLE, "strategy=pooled")
    monkeypatch.setattr(saved, "FORMAT", 2)
    with pytest.raises(InputError, match="later fairlab"):
        load(tmp_path)


def test_a_full_disk_is_named_and_the_old_model_stays(tmp_path):
    resource = pytest.importorskip("resource")
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = FairClassifier(max_gap=None).fit(X, X[:, 0] > 0)
    (tmp_path / "model").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError, match="a disk with room"):
            model.save(tmp_path / "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_failing_probe_loses_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr(execute, "probe", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(tmp_path, *TABLE)
    assert load(tmp_path).predictor.has_features


@pytest.mark.slow
@pytest.mark.parametrize("options", ["model=auto", "model=linear defense=ensemble"])
def test_a_tables_model_predicts_without_torch(options, files, tmp_path):
    table = "dataset=table", f"dataset.path={list(map(str, files))}", "strategy=pooled"
    roles = "dataset.target=y", "dataset.positive=paid", "dataset.protected=g"
    run(tmp_path / "run", *table, *roles, *options.split())
    code = """
import sys, fairlab, pandas
assert set(fairlab.load(sys.argv[1]).predict(pandas.read_csv(sys.argv[2]))) == {"paid", "not paid"}
sys.exit(bool({"lightning", "torch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "run", files[1]]).returncode == 0
