import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

from fairlab.errors import InputError
from fairlab.learners.erase import Erase
from fairlab.models.tables import MLP
from fairlab.predict import predict
from tests.run.runs import FACES, run, state_in


def population(rows, seed=0):
    """The group shows in `a`, and changes both the label's rate and how well `b` foretells it."""
    rng = np.random.default_rng(seed)
    group, x = rng.integers(2, size=rows), rng.normal(size=(rows, 4))
    x[:, 0] += 6 * group
    label = x[:, 1] * (1 + 2 * group) + 2 * group - 1.5 + rng.normal(0, 0.5, rows) > 0
    return pd.DataFrame(x, columns=list("abcd")).assign(y=label.astype(int), g=group)


def train(folder, table, *overrides):
    table.to_csv(folder / "rows.csv", index=False)
    data = f"dataset.path={folder / 'rows.csv'}", "dataset.target=y", "dataset.protected=g"
    small = "model.hidden=[16]", "trainer.max_epochs=3", "optimizer.lr=0.03"
    return run(folder / "run", "dataset=table", *data, "strategy=erase", *small, *overrides)


def test_a_run_erases_and_its_saved_model_gives_the_probed_features(tmp_path):
    table = population(1200)
    table["y"] = table["y"].where(table.index != 3)  # a dropped row shifts no identity
    result = train(tmp_path, table, "save_features=true")
    assert result["leakage"]["linear"] < 0.62
    assert result["test"]["accuracy"] > 0.72
    assert result["retained"]["rank"] > 2 and 0.5 < result["retained"]["neighbours"] < 1

    saved = np.load(tmp_path / "run" / "features.npz")
    rows = table.iloc[saved["test_row"]]
    assert rows["y"].tolist() == saved["test_label"].tolist()
    scored = predict(tmp_path / "run", rows[list("abcd")], features=True)
    assert scored.filter(like="feature_").to_numpy() == pytest.approx(saved["test"], abs=1e-3)
    accuracy = np.mean((scored["probability"] > 0.5).to_numpy() == saved["test_label"])
    assert accuracy == pytest.approx(result["test"]["accuracy"])


def fit(table, tmp_path, **options):
    torch.manual_seed(0)
    columns = (torch.tensor(table[names].to_numpy()) for names in (list("abcd"), "y", "g"))
    inputs, label, group = columns
    model = Erase(MLP(4, [16]), lr=0.03, **options)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = Trainer(max_epochs=2, accelerator="cpu", default_root_dir=tmp_path, **quiet)
    trainer.fit(model, DataLoader(TensorDataset(inputs.float(), label, group), 100))
    return model, trainer.checkpoint_callback.best_model_path, inputs.float()


def test_max_gap_bounds_decisions_that_the_erasure_alone_leaves_unequal(tmp_path, monkeypatch):
    def only_means(self, z, belief):
        return z

    for step in ("moments.MatchCovariances", "slices.MatchSlices"):
        monkeypatch.setattr(f"fairlab.erasure.{step}.forward", only_means)
    table = population(2000)
    table["y"] = (table["b"] * (1 + 4 * table["g"]) + table["d"] > 1.5).astype(int)
    table["d"] = 0.0
    table["b"] *= 1 + 4 * table["g"]

    def gap(max_gap):
        model, _, inputs = fit(table, tmp_path, max_gap=max_gap, strength=0.5)
        return np.ptp(pd.Series(model(inputs) > 0).groupby(table["g"]).mean())

    assert gap(0.02) < 0.03 < 0.1 < gap(1)


def test_a_rule_that_acts_leaves_the_erased_features_as_they_are(tmp_path):
    """Shifting them by the estimated group would put the group back in."""
    (tight, _, inputs), (loose, *_) = (fit(population(600), tmp_path, max_gap=g) for g in (0, 1))
    assert tight.model.decider.rule.prices is not None
    assert torch.equal(tight.backbone(inputs), loose.backbone(inputs))


def test_a_checkpoint_is_the_whole_model(tmp_path):
    model, path, inputs = fit(population(300), tmp_path)
    loaded = Erase.load_from_checkpoint(path, backbone=MLP(4, [16]))
    assert loaded.backbone.erasure.is_fitted
    assert torch.equal(loaded.eval()(inputs), model.eval()(inputs))


class Frozen(torch.nn.Module):
    """As a pretrained backbone: fixed features of pictures under one trainable layer."""

    frozen, width, extracted = True, 6, 0

    def __init__(self, channels):
        super().__init__()
        self.top = torch.nn.Linear(3, self.width)

    def extract(self, images):
        Frozen.extracted += len(images)
        return images.mean((2, 3))

    def forward(self, inputs):
        return self.top(self.extract(inputs) if inputs.ndim == 4 else inputs)


def test_a_frozen_backbone_is_erased_and_sees_each_picture_once(tmp_path):
    result = run(tmp_path, *FACES, "strategy=erase", f"model._target_={__name__}.Frozen")
    assert Frozen.extracted == 101
    assert 0 < result["retained"]["rank"] <= 3
    assert (
        state_in(tmp_path, f"{__name__}.Frozen")["classifiers.0.backbone.erasure.axes"].shape[0]
        == 6
    )


def test_flipped_groups_do_not_pass_for_privacy(tmp_path):
    """With half of the groups flipped, probes that trained on them would be at chance."""
    attack = "adversary=flip_protected", "sources.count=4", "sources.corrupted=2"
    assert train(tmp_path, population(400), "strategy=smile_only", *attack)["leakage"]["seen"] > 0.9


def test_a_diverged_network_is_an_error(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        train(tmp_path, population(200), "optimizer.lr=1e30", "model.hidden=[8,8]")
