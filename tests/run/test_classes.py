"""More than two classes, and the constraints that name columns, from the command line."""

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from torch.utils.data import DataLoader, TensorDataset

from fairlab import Degendering
from fairlab.errors import InputError
from fairlab.predict import predict
from fairlab.run.terminal import print_result
from tests.estimators.test_constraints import GRADES, applicants, graded
from tests.learners.loaders import backbone, trainer
from tests.run.runs import run


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, (X, y, group) in {"grades": graded(0, 4000), "test": graded(1, 6000)}.items():
        X.assign(y=y, g=group).to_csv(folder / f"{name}.csv", index=False)
    X, merit, group = applicants(0, 6000)
    X.assign(y=merit > 0, g=group, merit=merit.round(2)).to_csv(folder / "loans.csv", index=False)
    return folder


def train(folder, files, name, overrides):
    table = f"dataset=table dataset.path={files}/{name}.csv dataset.target=y dataset.protected=g"
    table += f" dataset.test={files}/test.csv" if name == "grades" else " dataset.ignore=merit"
    return run(folder, *f"{table} strategy=pooled trainer.max_epochs=3 {overrides}".split())


@pytest.mark.parametrize(
    ("overrides", "most"),
    [
        ("strategy=consensus adversary=flip_label", 0.06),
        ("strategy=ensemble", 0.06),
        ("model=linear learner=postprocessed class_weight=[1,1,1.1]", 0.06),
        ("strategy=erase fairness.max_gap=0.02 learner.strength=0", 0.06),
        pytest.param("model=mlp", 0.06, marks=pytest.mark.slow),
        pytest.param("model=mlp defense=ensemble sources.count=3", 0.06, marks=pytest.mark.slow),
        *(
            pytest.param(f"learner={name}", 1, marks=pytest.mark.slow)
            for name in ("resampled", "hterm", "pcgrad", "leace", "group_dro")
        ),
    ],
)
def test_a_run_learns_every_class_and_reports_what_it_predicts(
    overrides, most, files, tmp_path, capsys
):
    result = train(tmp_path, files, "grades", overrides)
    scored, test = predict(tmp_path, files / "test.csv"), result["test"]
    chance = scored[[f"probability_{grade}" for grade in GRADES]].to_numpy()
    shares = scored.groupby("g").prediction.value_counts(normalize=True).unstack()
    expected = {
        "accuracy": np.mean(scored.prediction == scored.y),
        "balanced_accuracy": balanced_accuracy_score(scored.y, scored.prediction),
        "auc": roc_auc_score(scored.y, chance, multi_class="ovr"),
        "loss": log_loss(scored.y, chance),
        "dp_gap": (shares.max() - shares.min()).max(),
    }
    assert {key: test[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert (
        test["accuracy"] > 0.65 and test["dp_gap"] < most and result["curves"]["accuracy"][-1] > 0.6
    )
    assert ("erase" in overrides) == ((tmp_path / "model.pt").stat().st_mode & 0o777 == 0o600)
    print_result(result, tmp_path)
    assert "Decisions for" in capsys.readouterr().out


def test_degendering_takes_classes_in_anyones_trainer():
    x = torch.randn(900, 4, generator=torch.Generator().manual_seed(0))
    rows = DataLoader(TensorDataset(x, x[:, :3].argmax(1), x[:, 3] > 0), 50)
    with pytest.raises(InputError, match="pass classes="):
        trainer().fit(Degendering(backbone(), 8), rows)
    trainer(max_epochs=5).fit(model := Degendering(backbone(), 8, classes=3, lr=0.03), rows)
    torch.testing.assert_close(model(x), model.head(model.features(x)))
    assert trainer().test(model, rows, verbose=False)[0]["test/accuracy"] > 0.85


@pytest.mark.parametrize("model", ["auto", "linear", "linear defense=ensemble"])
def test_strata_a_ratio_and_monotone_inputs_reach_the_saved_model(model, files, tmp_path, capsys):
    asked = "fairness.strata=product fairness.min_ratio=0.8 fairness.monotone={debts:-1}"
    result = train(tmp_path, files, "loans", f"model={model} {asked}")
    scored = predict(tmp_path, files / "loans.csv")
    rates = (scored.probability > 0.5).groupby([scored["product"], scored.g]).mean().unstack()
    assert (
        (rates.max(axis=1) - rates.min(axis=1)).max()
        < 0.07
        < result["summary"]["gap_without_bound"]
    )
    more = predict(tmp_path, scored.iloc[:, :-3].assign(debts=scored.debts.astype(int) + 2))
    assert (more.probability <= scored.probability + 1e-6).all()
    print_result(result, tmp_path)
    assert "within each product" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("grades", "strategy=flea sources.max_corrupted=1", "or use consensus"),
        ("grades", "strategy=konstantinov sources.max_corrupted=1", "consensus"),
        ("grades", "adversary=overwrite_label", "Use adversary=flip_label"),
        ("grades", "learner=adversarial", "defined for two classes"),
        ("grades", "fairness.weight=1", "in place of the weight"),
        ("grades", "fairness.min_ratio=0.8", "for two classes"),
        ("grades", "class_weight=2", "each class's"),
        ("grades", "dataset.target=a", "is continuous"),
        ("grades", "dataset.target=[y,a]", "2 targets"),
        ("loans", "fairness.strata=product model=mlp", "Use model=auto"),
        ("loans", "fairness.strata=prodcut", "Did you mean 'product'"),
        ("loans", "fairness.min_ratio=0.8 learner=plain", "can't promise"),
    ],
)
def test_what_has_no_meaning_is_refused(name, overrides, message, files, tmp_path):
    with pytest.raises(InputError, match=message):
        train(tmp_path, files, name, overrides)
