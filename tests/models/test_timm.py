import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from fairlab import load
from fairlab.errors import InputError
from fairlab.models.timm import Timm
from tests.run.runs import run, state_in
from tests.run.test_trainer import without_probes  # noqa: F401

TINY = (
    *("dataset=toy_faces", "dataset.rows=101", "dataset.size=8", "trainer.max_epochs=2"),
    *("model=timm", "model.name=tiny", "model.width=8"),
)


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """A timm with one tiny model. It notes its downloads and its networks' inputs."""

    def create_model(name, pretrained, **_):
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        network = nn.Sequential(*layers)
        nn.init.ones_(network[0].bias)
        nn.init.normal_(network[0].weight, generator=torch.Generator().manual_seed(timm.version))
        network.head_hidden_size, network.pretrained_cfg = 4, timm.config
        network.register_forward_pre_hook(lambda _, inputs: timm.inputs.append(inputs[0]))
        timm.downloads += pretrained
        return network

    timm = SimpleNamespace(create_model=create_model, inputs=[], downloads=0, version=0)
    timm.list_models = timm.list_pretrained = lambda: ["tiny"]
    timm.config = {"mean": (0.5, 0.25, 0.0), "std": (1.0, 0.5, 0.25), "input_size": (3, 12, 12)}
    monkeypatch.setitem(sys.modules, "timm", timm)
    monkeypatch.setenv("FAIRLAB_CACHE", str(tmp_path / "cache"))
    return timm


def test_a_frozen_network_sees_each_picture_once_and_never_changes(stand_in, tmp_path):
    result = run(tmp_path, *TINY)
    assert sum(map(len, stand_in.inputs)) == 101
    assert None not in result["curves"]["cosine"]
    assert (state_in(tmp_path)["classifiers.0.backbone.network.network.0.bias"] == 1).all()
    assert not state_in(tmp_path)["classifiers.0.backbone.network.network.1.running_mean"].any()


def test_later_runs_reuse_the_features_until_the_network_changes(stand_in, tmp_path):
    def pictures_read(name, *overrides):
        stand_in.inputs.clear()
        run(tmp_path / name, *TINY, *overrides)
        return sum(map(len, stand_in.inputs))

    assert pictures_read("first") == 101
    assert pictures_read("other", "seed=1", "strategy=smile_only", "model.width=4") == 32
    assert pictures_read("again") == 32
    torch.testing.assert_close(state_in(tmp_path / "again"), state_in(tmp_path / "first"))
    stand_in.version = 1
    assert pictures_read("changed") == 101


def test_a_fine_tuned_network_learns(stand_in, tmp_path):
    run(tmp_path, *TINY, "model.frozen=false")
    assert (state_in(tmp_path)["classifiers.0.backbone.network.network.1.weight"] != 1).all()


def test_the_saved_model_reads_pictures_as_training_did_without_a_download(stand_in, tmp_path):
    run(tmp_path, *TINY)
    backbone = load(tmp_path).predictor.committee.members[0].backbone.network
    assert stand_in.downloads == 1
    images = torch.rand(2, 3, 8, 8)
    assert torch.equal(backbone(images), backbone(backbone.extract(images)))


@pytest.mark.parametrize(("fixed", "side"), [(False, 8), (True, 12)])
def test_inputs_get_the_networks_own_normalisation_and_size(stand_in, fixed, side):
    stand_in.config["fixed_input_size"] = fixed
    Timm("tiny", True, True, 8)(torch.full((1, 3, 8, 8), 0.5))
    expected = torch.tensor([0, 0.5, 2]).view(1, 3, 1, 1).expand(1, 3, side, side)
    torch.testing.assert_close(stand_in.inputs, [expected])


def test_a_wrong_name_or_a_missing_timm_is_explained(stand_in, monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'tiny'"):
        Timm("tinny", True, True, 8)
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"fairlab\[timm\]"):
        Timm("tiny", True, True, 8)
