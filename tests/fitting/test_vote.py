import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairlab.data.records import Column, Records, Schema
from fairlab.fitting.fair_model import FairModel
from fairlab.fitting.gap_rule import Goal
from fairlab.fitting.vote import Vote, without_outvoted
from fairlab.predict import predict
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


@pytest.mark.parametrize(("sources", "columns"), [(5, 4), (6, 4), (6, 120)])
def test_it_is_the_median_of_a_ridge_regression_for_each_source(sources, columns):
    rows = pooled(300, sources, columns)
    vote = Vote.of_table(rows, rows)
    features = np.column_stack([vote.encoder(rows.inputs, rows.group), np.ones(len(rows))])
    members = [
        LogisticRegression(fit_intercept=False, tol=1e-8).fit(features[own], rows.label[own])
        for own in rows.rows_by_source()
    ]
    expected = np.median([member.decision_function(features) for member in members], axis=0)
    np.testing.assert_allclose(vote.logits(rows.inputs), expected, atol=5e-3)


def test_a_source_of_one_label_or_one_row_gets_a_finite_member():
    rows = pooled(61, 60)
    assert np.isfinite(Vote.of_table(rows, rows).weights).all()


def test_an_ensemble_of_small_sources_keeps_the_gap_and_outvotes_flipped_ones(tmp_path):
    def frame(rows):
        inputs = pd.DataFrame(rows.inputs.round(4)).add_prefix("x")
        return inputs.assign(y=rows.label, group=rows.group, source=rows.source)

    frame(pooled(12_000, 150)).to_csv(tmp_path / "t.csv", index=False)
    table = "dataset=table", f"dataset.path={tmp_path}/t.csv", "dataset.source=source"
    roles = "dataset.target=y", "dataset.protected=group"
    attack = "adversary=flip_label", "sources.corrupted=30"
    result = run(tmp_path / "run", *table, *roles, *attack, "strategy=ensemble")
    fresh = frame(pooled(20_000, 1, seed=1))
    decided = predict(tmp_path / "run", fresh).probability > 0.5
    assert result["model"]["kind"] == "vote"
    assert np.ptp(decided.groupby(fresh.group).mean()) < 0.06  # without a rule it is 0.5
    assert (decided == fresh.y).mean() > 0.68

    few = ("sources.corrupted=0",)
    frame(pooled(400, 4)).to_csv(tmp_path / "t.csv", index=False)
    notices = run(tmp_path / "linear", *table, *roles, *few, "strategy=ensemble")["notices"]
    assert any("may exceed max_gap" in notice for notice in notices)


@pytest.mark.parametrize("attack", ["label", "group", "overwrite"])
def test_a_large_corrupted_source_has_no_say_in_the_calibration_or_the_rule(attack):
    rows, fresh = pooled(6000, 30), pooled(20_000, 1, seed=1)
    rows = rows.replace(source=np.where(np.arange(6000) < 2400, rows.source % 29, 29))
    if attack == "overwrite":
        rows = rows.replace(group=np.where(rows.source == 29, rows.label, rows.group))
    else:
        rows = rows.replace(**{attack: getattr(rows, attack) ^ (rows.source == 29)})
    options = {"trees": None, "linear": True, "group_is_known": False, "by_source": True}
    model = FairModel.fit(rows, Goal(0.02), np.random.default_rng(0), **options)
    decided = model.scores(fresh.inputs, fresh.group) > 0
    assert (decided == fresh.label).mean() > 0.66
    assert abs(decided[fresh.group == 0].mean() - decided[fresh.group == 1].mean()) < 0.07


def test_no_clean_source_is_outvoted():
    rows = pooled(6000, 30)
    assert len(without_outvoted(rows)) == len(rows)
