"""Trees, and the rule for a gap, as a run puts them together."""

import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Trainer

from fairlab import FairDataModule
from fairlab.data.records import Dataset
from fairlab.errors import InputError
from fairlab.learners.regularized import Regularized
from fairlab.models.trees import BoostedTrees
from fairlab.predict import predict
from fairlab.run.checks import check
from tests.examples import settings, table
from tests.run.runs import run

OWN = "dataset=table dataset.target=y dataset.protected=g"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A file whose label needs trees and favours group b, and the true chance of each row."""
    rng, count = np.random.default_rng(0), 5000
    group = rng.integers(2, size=count)
    x, hint, kind = rng.normal(group / 2), rng.normal(2 * group), rng.choice(["p", "q"], count)
    chance = 1 / (1 + np.exp(-2 * x - np.where(kind == "p", 1, -1) * np.sign(hint % 2 - 1)))
    fields = {"x": x, "hint": hint, "kind": kind, "g": np.array(["a", "b"])[group]}
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    pd.DataFrame(fields | {"y": (rng.random(count) < chance) * 1}).to_csv(path, index=False)
    return path, chance


def train(folder, rows, overrides):
    return run(folder, *OWN.split(), f"dataset.path={rows[0]}", *overrides.split())


@pytest.mark.parametrize(
    ("overrides", "model"),
    [
        *((f"learner={name}", "auto") for name in ("plain", "resampled", "postprocessed")),
        *(("", "auto"), ("fairness.weight=1", "linear"), ("learner=adversarial", "linear")),
        *(("model=linear", "linear"), ("strategy=smile_only", "mlp")),
    ],
)
def test_a_users_table_gets_the_choice_only_where_the_learner_can_grow_trees(overrides, model):
    chosen = settings(f"{OWN} dataset.path=x strategy=pooled {overrides}")
    assert chosen["run"]["model"] == model
    if model == "auto":
        assert chosen["model"] == settings("dataset=toy_table strategy=pooled model=auto")["model"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=trees learner=hterm", "trees can't follow"),
        ("model=trees fairness.weight=1", "in place of fairness.weight"),
        ("model=trees learner=pcgrad", "has none"),
        ("learner=plain fairness.confidence=0.9", "can't promise"),
        ("learner=dro class_weight=2", "takes no class_weight"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        check(settings(f"dataset=toy_table strategy=pooled {overrides}"))


def test_the_default_closes_the_gap_and_predicts_both_probabilities(rows, tmp_path):
    result = train(tmp_path, rows, "strategy=pooled")
    assert result["model"]["kind"] == "trees"
    assert result["curves"]["round"][-1] == max(result["model"]["rounds"])
    assert result["curves"]["train/loss"][-1] < result["curves"]["train/loss"][0] - 0.1

    table = pd.read_csv(rows[0])
    scored = predict(tmp_path, table.drop(columns="g"))
    decided, likely = scored.prediction == "1", scored.calibrated_probability
    assert (decided == (scored.probability > 0.5)).all()
    assert (
        np.ptp(decided.groupby(table.g).mean())
        < 0.04
        < 0.12
        < np.ptp((likely > 0.5).groupby(table.g).mean())
    )
    assert (likely - rows[1]).groupby(table.g).mean().abs().max() < 0.02


@pytest.mark.parametrize("learner", ["plain", "resampled", "postprocessed"])
def test_an_ensemble_of_trees_learns(learner, rows, tmp_path):
    chosen = f"strategy=ensemble learner={learner} model=trees model.max_rounds=8 sources.count=2"
    assert train(tmp_path, rows, chosen)["test"]["accuracy"] > 0.7


@pytest.mark.parametrize("model", ["linear", "trees model.max_rounds=30"])
def test_a_class_weight_moves_the_decisions_and_not_the_calibration(model, rows, tmp_path):
    train(tmp_path, rows, f"strategy=pooled learner=plain class_weight=4 model={model}")
    scored = predict(tmp_path, rows[0])
    assert ((scored.prediction == "1") == (scored.calibrated_probability > 0.2)).mean() > 0.99


@pytest.mark.parametrize("model", ["auto", "linear"])
def test_an_ensemble_copes_with_sources_of_one_row(model, tmp_path):
    chosen = "dataset=toy_table dataset.rows=12 strategy=ensemble fairness.max_gap=0.02"
    result = run(tmp_path, *chosen.split(), f"model={model}")
    assert np.isfinite(result["test"]["loss"])


@pytest.mark.parametrize(("share", "expected"), [(0.25, "validation"), (0, "train")])
def test_a_memorising_networks_rule_is_set_on_validation_rows_and_never_on_test_rows(
    share, expected, tmp_path
):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(250, 30))).add_prefix("x")
    noise.assign(y=rng.integers(2, size=250), g=["a", "b"] * 125).to_csv(
        tmp_path / "noise.csv", index=False
    )
    chosen = f"strategy=pooled model=mlp optimizer.lr=0.03 batch_size=64 split.validation={share}"
    result = train(tmp_path / "run", [tmp_path / "noise.csv"], f"{chosen} split.test=0.36")
    assert result["summary"]["rows"] == {"validation": 40, "train": 160}[expected]


def test_a_lightning_checkpoint_holds_the_trees_and_their_rule(tmp_path):
    data = FairDataModule(Dataset(table(1500)), raw=True, batch_size=None)
    model = Regularized(BoostedTrees(data.width, data.categories, max_rounds=10))
    trainer = Trainer(
        max_epochs=1, logger=False, default_root_dir=tmp_path, enable_progress_bar=False
    )
    trainer.fit(model, datamodule=data)
    path = trainer.checkpoint_callback.best_model_path
    loaded = Regularized.load_from_checkpoint(path, backbone=BoostedTrees(3), weights_only=True)
    inputs = data.tensors(data.test).inputs
    assert loaded.model.decider.group_model
    assert torch.equal(loaded(inputs), model(inputs))
