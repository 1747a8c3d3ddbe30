import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fairlab.data.records import Records, Schema
from fairlab.errors import Notice
from fairlab.fitting import logistic
from fairlab.fitting.logistic import fit_logistic


def records(width):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, width))
    label = (features[:, :5].sum(1) > rng.logistic(size=2000)).astype(int)
    return Records.of(Schema("y", ("no", "yes"), "g", ("a",)), features, label, 0 * label)


@pytest.mark.parametrize("width", [10, 250])
def test_columns_of_unlike_sizes_reach_the_optimum(width):
    rows = records(width)
    expected = LogisticRegression().fit(rows.inputs, rows.label).decision_function(rows.inputs)
    stretched = rows.replace(inputs=1000 + rows.inputs * np.logspace(0, 5, width))
    found = fit_logistic(stretched).logits(stretched.inputs)[:, 1]
    assert np.abs(found - expected).mean() < 0.02


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(logistic, "_MOST_STEPS", 2)
    with pytest.warns(Notice, match="not converged"):
        fit_logistic(records(10), records(10))
