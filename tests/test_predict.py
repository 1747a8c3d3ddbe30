import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from fairlab import load
from fairlab.data.builtin import toy_faces, toy_table
from fairlab.data.records import Column
from fairlab.data.user.inputs import conform
from fairlab.data.user.pool import Pool
from fairlab.data.user.sheets import Layout
from fairlab.errors import InputError
from fairlab.evaluation import metrics
from fairlab.predict import DataWarning, main, predict
from fairlab.run.execute import execute
from fairlab.train import CONF, compose

LEARNERS = sorted(path.stem for path in (CONF / "learner").glob("*.yaml"))


def train(folder, *overrides):
    """A run's result, and the probabilities from which it computed its test figures."""
    seen, evaluate = [], metrics.evaluate
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "evaluate", lambda *a: seen.append(a[0]) or evaluate(*a))
        result = execute(compose("trainer.max_epochs=1", *overrides), folder, quiet=True)
    (scores,) = [scores for scores in seen if len(scores) == 99]
    return result, 1 / (1 + np.exp(-np.diff(scores)[:, 0]))


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """A folder with pool.csv and test.csv, and the overrides that train on them."""
    folder, records = tmp_path_factory.mktemp("loans"), toy_table.load(699).records
    frame = pd.DataFrame(records.inputs[:, :2], columns=["income", "debt"]).assign(
        savings=np.array(["NA", "some", "=1+1"])[records.inputs[:, 3].astype(int)],
        sex=np.array(["male", "female"])[records.group],
        site=np.resize(["a", "b", "<script>"], 699),
        approved=np.array(["no", "yes"])[records.label],
    )
    frame.loc[::10, "debt"] = -999
    frame[99:].to_csv(folder / "pool.csv", index=False)
    frame[:99].to_csv(folder / "test.csv", index=False)
    options = {"path": folder / "pool.csv", "test": folder / "test.csv", "missing": -999}
    options |= {"target": "approved", "protected": "sex", "source": "site"}
    return folder, ["dataset=table", *(f"dataset.{k}='{v}'" for k, v in options.items())]


@pytest.fixture(scope="module")
def run(loans):
    folder, overrides = loans
    return folder / "run", train(folder / "run", *overrides, "strategy=pooled")[1]


@pytest.mark.slow
@pytest.mark.parametrize("choice", [*(f"learner={name}" for name in LEARNERS), "strategy=ensemble"])
def test_predictions_equal_the_runs_own(loans, tmp_path, choice):
    folder, overrides = loans
    recipe = ["strategy=pooled"] * choice.startswith("learner")
    result, own = train(tmp_path / "run", *overrides, *recipe, choice, "sources.max_corrupted=1")
    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / "run" / "model.pt", tmp_path / "moved")
    scored = predict(tmp_path / "moved", folder / "test.csv")
    np.testing.assert_allclose(scored.probability, own, atol=1e-12)
    assert (scored.prediction == scored.approved).mean() == pytest.approx(
        result["test"]["accuracy"]
    )


def test_regularized_bounds_the_hard_gap_unless_a_weight_is_set(loans, tmp_path):
    folder, overrides = loans
    everything = [*overrides, "strategy=pooled", "protocol=published", "model=linear"]
    gaps = []
    for name, extra in {"default": [], "soft": ["fairness.weight=0.01"]}.items():
        train(tmp_path / name, *everything, *extra)
        scored = predict(tmp_path / name, folder / "pool.csv")
        gaps.append(np.ptp((scored.prediction == "yes").groupby(scored.sex).mean().to_numpy()))
    assert gaps[0] <= 0.02 < 0.05 < gaps[1]


def test_a_dataframe_with_reordered_columns_and_no_roles_scores_the_same(loans, run):
    frame = pd.read_csv(loans[0] / "test.csv")[["savings", "debt", "income"]][::-1]
    scored = predict(run[0], frame)
    assert list(scored.index) == list(frame.index) and "probability" not in frame
    np.testing.assert_allclose(scored.probability[::-1], run[1], atol=1e-6)


def test_an_unseen_category_is_scored_between_the_known_ones_with_a_warning(run):
    frame = pd.DataFrame({"income": 50, "debt": 9, "savings": ["gold", "NA", "some", "=1+1"]})
    with pytest.warns(DataWarning, match=r"1 row.*'gold'"):
        unseen, *known = predict(run[0], frame).probability
    assert min(known) < unseen < max(known)


def test_a_missing_column_or_a_word_for_a_number_is_named(run):
    with pytest.raises(InputError, match=r"no column 'debt'\. Did you mean 'debts'"):
        predict(run[0], pd.DataFrame({"income": [5], "debts": 9, "savings": "some"}))
    with pytest.raises(InputError, match=r"'income' holds numbers.*'high'"):
        predict(run[0], pd.DataFrame({"income": ["high"], "debt": 9, "savings": "some"}))


def test_a_model_that_reads_the_group_asks_for_a_known_one(loans, tmp_path):
    folder, overrides = loans
    _, own = train(tmp_path, *overrides, "strategy=pooled", "dataset.protected_as_input=true")
    frame = pd.read_csv(folder / "test.csv")
    np.testing.assert_allclose(predict(tmp_path, frame).probability, own, atol=1e-6)
    with pytest.raises(InputError, match="no column 'sex'"):
        predict(tmp_path, frame.drop(columns="sex"))
    with pytest.raises(InputError, match="training didn't, such as 'F'"):
        predict(tmp_path, frame.assign(sex="F"))


def test_numbers_fall_into_the_bins_of_a_built_in_table(tmp_path):
    (tmp_path / "new.csv").write_text('age\n25\n26\n"(0, 25]"\n')
    pool = Pool.read([tmp_path / "new.csv"], ["age"], Layout())
    inputs, notes = conform(pool, [Column("age", ("(0, 25]", "(25, 35]"))])
    assert (inputs[:, 0].tolist(), notes) == ([0, 1, 0], ())


def test_the_command_writes_inert_text_and_overwrites_only_on_request(loans, run, tmp_path):
    out = tmp_path / "scores.csv"
    arguments = [str(run[0]), str(loans[0] / "test.csv"), "--out", str(out)]
    main(arguments)
    scored = pd.read_csv(out, keep_default_na=False)
    np.testing.assert_allclose(scored.probability, run[1], atol=1e-12)
    assert set(scored.savings) == {"NA", "some", "'=1+1"}
    out.write_text("mine")
    with pytest.raises(SystemExit, match="--overwrite"):
        main(arguments)
    with pytest.raises(SystemExit, match=r"no .*model\.pt"):
        main([str(tmp_path), *arguments[1:], "--overwrite"])
    assert out.read_text() == "mine"


@pytest.mark.slow
def test_predictions_on_pictures_equal_the_runs_own(tmp_path):
    records = toy_faces.load(rows=200, size=16).records
    names = [f"{'test' if row < 99 else 'pool'}/{row:03}.png" for row in range(200)]
    for name, pixels in zip(names, records.inputs, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).resize((30, 24)).save(tmp_path / name)
    frame = pd.DataFrame({"thumbnail": names[0], "photo": names, "smile": records.label})
    frame["sex"] = records.group
    frame[99:].to_csv(tmp_path / "pool.csv", index=False)
    frame[:99].to_csv(tmp_path / "test.csv", index=False)
    options = {"folder": tmp_path, "labels": tmp_path / "pool.csv", "test": tmp_path / "test.csv"}
    options |= {"target": "smile", "protected": "sex", "file": "photo"}
    overrides = ["dataset=images", *(f"dataset.{k}='{v}'" for k, v in options.items())]
    recipe = ["strategy=pooled", "learner=plain", "dataset.size=16", "dataset.crop=0.8"]
    _, own = train(tmp_path / "run", *overrides, *recipe)
    for data in (tmp_path / "test", tmp_path / "test.csv"):
        np.testing.assert_allclose(predict(tmp_path / "run", data).probability, own, atol=1e-12)


def test_a_question_mark_that_training_learnt_as_a_level_stays_one(tmp_path):
    (tmp_path / "new.csv").write_text("work,age\nPrivate,1\n?,2\n")
    pool = Pool.read([tmp_path / "new.csv"], ["work"], Layout())
    matrix, notes = conform(pool, [Column("work", ("?", "Private"))])
    assert matrix[:, 0].tolist() == [1, 0] and not notes


def test_the_decimal_mark_named_in_training_holds_for_new_rows(tmp_path):
    rows = pd.DataFrame({"x": [f"1,{n}" for n in range(100, 595, 5)], "a": [*"mf" * 49, "m"]})
    rows.assign(y=(rows.index > 50) * 1).to_csv(path := tmp_path / "pool.csv", index=False)
    options = f"path='{path}'", "target=y", "protected=a", "decimal=','"
    table = "dataset=table", "strategy=pooled", "learner=plain", *(f"dataset.{o}" for o in options)
    execute(compose(*table), tmp_path, quiet=True)
    assert predict(tmp_path, path).prediction[[0, 98]].tolist() == ["0", "1"]


def test_each_row_gives_one_row_and_a_changed_column_is_named(loans, run, tmp_path, capsys):
    frame = pd.read_csv(loans[0] / "test.csv", keep_default_na=False)
    lines = frame.to_csv(index=False).splitlines()
    lines[4], lines[9] = lines[4].rpartition(",")[0], ",,,,,"
    (tmp_path / "new.csv").write_text("\n".join(lines), "utf-16-le")
    out = tmp_path / "scores.csv"
    main([str(run[0]), str(tmp_path / "new.csv"), "--out", str(out), "--encoding", "utf-16-le"])
    expected = np.where(np.isin(range(99), [3, 8]), np.nan, run[1])
    np.testing.assert_allclose(pd.read_csv(out).probability, expected, atol=1e-12)
    assert "97 predictions for 99 rows" in capsys.readouterr().out
    with pytest.warns(DataWarning, match="'income' is far outside its training range"):
        predict(run[0], frame.assign(income=frame.income * 1000))


def test_a_backbone_of_ones_own_is_built_only_once_all_of_its_parts_are_trusted(tmp_path):
    own = "_target_=tests.run.runs.Activated", "activation={_target_:torch.nn.Tanh}"
    table = "dataset=toy_table", "dataset.rows=300", "trainer.max_epochs=1"
    execute(compose(*table, *(f"++model.{option}" for option in own)), tmp_path, quiet=True)
    with pytest.raises(InputError, match=r"add: --trust torch\.nn\.Tanh$"):
        load(tmp_path, trust=["tests.run.runs.Activated"])
    model = load(tmp_path, trust=["tests.run.runs.Activated", "torch.nn.Tanh"])
    assert isinstance(model.predictor.committee.members[0].backbone.network[-1], torch.nn.Tanh)


def test_a_diverged_run_leaves_no_model(tmp_path):
    wild = compose("dataset=toy_table", "trainer.max_epochs=1", "optimizer.lr=1e30")
    with pytest.raises(InputError, match="diverged"):
        execute(wild, tmp_path, quiet=True)
    assert not (tmp_path / "model.pt").exists()
