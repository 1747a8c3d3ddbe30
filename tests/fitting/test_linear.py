import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from fairlab.data.encoding import Encoder
from fairlab.fitting.design import Design
from fairlab.fitting.linear import Objective, fit_linear
from fairlab.fitting.sparse_rows import SparseRows, as_tensor
from fairlab.models.tables import MLP
from tests.awkward import KINDS, awkward, records_of

pytestmark = pytest.mark.filterwarnings("error::fairlab.errors.Notice")


def logistic(inputs, label):
    label = torch.as_tensor(label).float()
    model = fit_linear(inputs, lambda logits: Objective(cross_entropy(logits, label)))
    return lambda rows: model.logits(rows)[:, 1]


def network(inputs, label):
    torch.manual_seed(0)
    model = torch.nn.Sequential(MLP(inputs.shape[1], [32]), torch.nn.Linear(32, 1))
    optimizer, label = torch.optim.Adam(model.parameters(), 0.02), torch.as_tensor(label).float()
    for _ in range(60):
        optimizer.zero_grad()
        cross_entropy(model(inputs)[:, 0], label).backward()
        optimizer.step()
    return lambda rows: model(rows)[:, 0]


@pytest.mark.parametrize("fit", [logistic, network])
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_columns_cost_no_signal(kind, fit):
    records, best = awkward(kind, 12_000)
    encoder = Encoder.fit(records[:2000], with_group=False)
    inputs = as_tensor(encoder.features(records.inputs, records.group))
    decisions = fit(inputs[:2000], records.label[:2000])(inputs[2000:]).detach().numpy() > 0
    assert np.mean(decisions == records.label[2000:]) > best[2000:].mean() - 0.015


def test_the_solver_alone_follows_a_nearly_collinear_direction_and_drops_a_collinear_one():
    rng = np.random.default_rng(0)
    level, change = rng.normal(size=(2, 3000))
    label = 2 * change + rng.logistic(size=3000) > 0
    inputs = torch.tensor(np.column_stack([level, level + 3e-4 * change, 3 * level])).float()
    plain = np.column_stack([level, change])
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(plain, label).decision_function(plain)
    np.testing.assert_allclose(logistic(inputs, label)(inputs), expected, atol=0.02)


def test_sparse_rows_act_and_fit_as_their_dense_tensor():
    rng = np.random.default_rng(0)
    codes = rng.integers(80, size=(5000, 2))
    label = rng.normal(size=80)[codes].sum(1) / 2 + rng.logistic(size=5000) > 0
    records = records_of(codes.astype(float), label, levels=tuple(map(str, range(80))))
    encoder = Encoder.fit(records, with_group=True)
    part = records[(codes[:, 0] != 7) & (records.group == 1)]  # two features are constant here
    rows = as_tensor(encoder.features(part.inputs, part.group))
    dense = torch.from_numpy(encoder(part.inputs, part.group))
    assert isinstance(rows, SparseRows)

    layer, picked = torch.nn.Linear(encoder.width, 3), torch.tensor([5, 0, 5])
    torch.testing.assert_close(layer(rows), layer(dense))
    torch.testing.assert_close(rows[picked], dense[picked])
    torch.testing.assert_close(torch.cat(list(rows.split(999))), dense)
    torch.testing.assert_close(torch.tanh(rows), dense.tanh())
    ours, theirs = logistic(rows, part.label)(dense), logistic(dense, part.label)(rows)
    torch.testing.assert_close(ours, theirs, atol=0.02, rtol=0)


def test_a_nearly_collinear_column_is_whitened_and_a_collinear_one_is_dropped():
    a, b, c = torch.randn(3, 5000, generator=torch.Generator().manual_seed(0))
    matrix = Design.of(torch.stack([a, a + 2e-4 * b, c, a + c], 1)).matrix.double()
    expected = torch.diag(torch.tensor([1, 1, 1, 1, 0], dtype=torch.double))
    assert torch.allclose(matrix.T @ matrix / 5000, expected, atol=0.01)
