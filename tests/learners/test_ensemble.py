import numpy as np
import pandas as pd
import pytest

from fairlab import FairDataModule, load
from fairlab.data.records import Column, Dataset, Records, Schema
from fairlab.learners.ensemble import Ensemble
from fairlab.learners.regularized import Regularized
from fairlab.models.tables import MLP, Linear
from fairlab.predict import predict
from tests.learners.loaders import gap, loader, rows, trainer
from tests.run.runs import run


def pooled(rows, sources, columns=4, seed=0):
    """The first column tells the group, and with the others the label."""
    rng = np.random.default_rng(seed)
    group, inputs = rng.integers(2, size=rows), rng.standard_normal((rows, columns))
    inputs[:, 0] += 2 * group - 1
    label = inputs[:, :4].sum(1) + rng.logistic(size=rows) > 0
    kinds, names = tuple(Column(f"x{j}") for j in range(columns)), tuple(map(str, range(sources)))
    schema = Schema("y", ("0", "1"), "group", ("0", "1"), names, kinds)
    return Records.of(schema, inputs, label, group, np.arange(rows) % sources)


@pytest.mark.parametrize(
    ("count", "sources", "flipped"), [(3000, 20, 0), (3000, 21, 0), (12_000, 150, 30)]
)
def test_an_ensemble_of_small_sources_keeps_the_gap_and_outvotes_flipped_ones(
    count, sources, flipped, tmp_path
):
    def frame(rows):
        inputs = pd.DataFrame(rows.inputs.round(4)).add_prefix("x")
        return inputs.assign(y=rows.label, group=rows.group, source=rows.source)

    frame(pooled(count, sources)).to_csv(tmp_path / "t.csv", index=False)
    table = "dataset=table", f"dataset.path={tmp_path}/t.csv", "dataset.source=source"
    roles = "dataset.target=y", "dataset.protected=group"
    attack = "adversary=flip_label", f"sources.corrupted={flipped}"
    result = run(tmp_path / "run", *table, *roles, *attack, "strategy=ensemble")
    fresh = frame(pooled(20_000, 1, seed=1))
    decided = predict(tmp_path / "run", fresh).probability > 0.5
    assert result["run"]["model"] == "linear"
    assert len(load(tmp_path / "run").predictor.scorers) == sources
    assert (
        np.ptp(decided.groupby(fresh.group).mean()) < 0.05 < result["summary"]["gap_without_bound"]
    )
    assert (decided == fresh.y).mean() > 0.68


@pytest.mark.parametrize("attack", ["label", "group", "overwrite"])
def test_a_large_corrupted_source_has_no_say_in_the_calibration_or_the_rule(attack):
    rows, fresh = pooled(6000, 10), pooled(20_000, 1, seed=1)
    rows = rows.replace(source=np.where(np.arange(6000) < 3000, rows.source % 9, 9))
    if attack == "overwrite":
        rows = rows.replace(group=np.where(rows.source == 9, rows.label, rows.group))
    else:
        rows = rows.replace(**{attack: getattr(rows, attack) ^ (rows.source == 9)})
    data = FairDataModule(Dataset(rows, fresh), defense="ensemble")
    learner = Regularized(Linear(data.width), max_gap=0.02)
    (model := Ensemble(learner, [Linear(data.width) for _ in range(9)])).solve(data)
    test = data.tensors(fresh)
    assert ((model(test.inputs) > 0) == test.label).float().mean() > 0.66
    assert gap(model(test.inputs), test.group) < 0.06


@pytest.mark.parametrize("make", [lambda: Linear(4), lambda: MLP(4, [8])])
def test_the_bound_is_one_rule_on_the_median_of_anyones_loaders(make):
    model = Ensemble(Regularized(make(), max_gap=0.02), [make(), make()], lr=0.03)
    trainer().fit(model, [loader(1000, seed=seed) for seed in range(3)])
    x, _, a = rows(20_000, seed=9).tensors
    assert gap(model(x), a) < 0.05 < 0.2 < gap(model.members[0](x), a)
