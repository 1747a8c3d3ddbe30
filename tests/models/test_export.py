"""A trained network and an eraser, outside Python."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from fairlab import Degendering, Eraser
from fairlab.fitting.boosting import Trees
from fairlab.learners.erase import Erase
from fairlab.learners.postprocessed import Postprocessed
from fairlab.learners.regularized import Regularized
from fairlab.models.cnn import CNN
from fairlab.models.tables import MLP, Linear
from tests.learners.loaders import loader, rows, trainer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
X, _, GROUP = rows(500, seed=1).tensors


def check(model, given, path, export):
    shapes = [{0: torch.export.Dim.DYNAMIC}] * len(given)
    example = tuple(part[:8] for part in given)
    program = torch.export.export(model.eval(), example, dynamic_shapes=shapes).module()
    export(path, example, dynamic_shapes=shapes, dynamo=True, verbose=False)
    session = onnxruntime.InferenceSession(path)
    for count in (1, 3, len(given[0])):
        batch = [part[:count] for part in given]
        expected = model(*batch).detach()
        feed = {
            port.name: part.numpy() for port, part in zip(session.get_inputs(), batch, strict=True)
        }
        for found in (program(*batch).detach(), session.run(None, feed)[0]):
            assert np.isclose(found, expected, atol=2e-3).mean() > 0.995


@pytest.mark.parametrize(
    "make",
    [
        lambda: Degendering(MLP(4, [8])),
        lambda: Regularized(MLP(4, [8]), max_gap=0.02, constraint="equalized_odds"),
        lambda: Regularized(Linear(4), max_gap=0.02),
        lambda: Postprocessed(MLP(4, [8])),
        lambda: Erase(MLP(4, [8]), max_gap=0.0),
    ],
)
def test_a_network_decides_alike_when_exported_with_its_rule_or_eraser(make, tmp_path):
    trainer(max_epochs=4).fit(model := make(), loader(1500))
    given = (X, GROUP) if model.model.needs_group else (X,)
    check(model, given, tmp_path / "model.onnx", model.to_onnx)


def test_an_erased_network_is_exported_with_the_trees_of_its_rule(tmp_path):
    """The groups differ in their spread, which a weak erasure leaves and only trees can read."""
    x, _, group = rows(1500).tensors
    x = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)) * (1 + 3 * group[:, None])
    data = DataLoader(TensorDataset(x, (x[:, 0] > 1).long(), group), 100)
    trainer(max_epochs=4).fit(model := Erase(MLP(4, [8]), strength=0, max_gap=0.0), data)
    assert isinstance(model.model.decider.group_model.first, Trees)
    check(model, (x[:500],), tmp_path / "model.onnx", model.to_onnx)


def test_the_cnn_is_exported(tmp_path):
    model = Degendering(CNN([4, 8]))
    check(model, (torch.rand(20, 3, 8, 8),), tmp_path / "model.onnx", model.to_onnx)


@pytest.mark.parametrize("strength", [None, 1])
def test_an_eraser_is_exported_alone(strength, tmp_path):
    eraser = Eraser(strength).fit(X, sensitive_features=GROUP)

    def export(path, example, **options):
        torch.onnx.export(eraser, example, path, **options)

    check(eraser, (X,), tmp_path / "eraser.onnx", export)
