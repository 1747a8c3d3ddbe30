import lightgbm
import numpy as np
import pytest
import torch

from fairlab.fitting.boosting import Trees


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", [10, 2000])  # ten rows allow no split
def test_a_tensor_gets_lightgbms_logits(classes, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 5)).round(1).astype(np.float32)
    label = (np.abs(x[:, 1] * x[:, 4]) * 3 + rng.random(rows)).astype(int) % classes
    model = lightgbm.LGBMClassifier(n_estimators=12, verbosity=-1).fit(x, label)
    trees = Trees(model.booster_.model_to_string())
    new = np.vstack([x, x + 0.05, 3 * x])  # the second lies next to the thresholds
    assert trees.logits(torch.from_numpy(new)).numpy() == pytest.approx(trees.logits(new), abs=1e-5)
