import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from fairlab.data.records import Column, Records, Schema
from fairlab.errors import InputError
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import CrossFit, Folds
from fairlab.fitting.fair_model import fit_model
from fairlab.fitting.goal import Goal
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.recipe import Recipe

COLUMNS = Column("number"), Column("code", tuple(map(str, range(40))))


def table(seed, rows, groups=2):
    """The label is whether the code is odd, or the opposite where the number is missing."""
    rng = np.random.default_rng(seed)
    number, code, missing = (
        rng.normal(size=rows),
        rng.integers(40, size=rows),
        rng.random(rows) < 0.3,
    )
    label = (code % 2 == 1) ^ missing ^ (rng.random(rows) < 0.05)
    group = np.where(rng.random(rows) < 0.2, label, (number * 2).astype(int) % groups)
    inputs = np.column_stack([np.where(missing, np.nan, number), code])
    schema = Schema("y", ("no", "yes"), "g", tuple("abc"[:groups]), columns=COLUMNS)
    return Records.of(schema, inputs, label, group)


def fit(rows, goal, trees=Boosting()):  # noqa: B008
    rng = np.random.default_rng(0)
    return fit_model(rows, Recipe(trees), goal, rng)


def test_trees_use_categories_and_missing_values_and_stop_early():
    model, new = fit(table(0, 2000), Goal(None)), table(1, 2000)
    assert (model.logits_and_scores(new.inputs, new.group)[1].argmax(1) == new.label).mean() > 0.93
    assert model.scorers[0].rounds < 300


def test_trees_are_the_same_on_any_number_of_threads():
    def fitted(threads):
        with threadpool_limits(threads):
            return fit(table(0, 3000), Goal(None), Boosting(max_rounds=3)).scorers

    assert fitted(1) == fitted(2)


def test_held_out_scores_know_nothing_of_a_persons_other_rows():
    rng = np.random.default_rng(0)
    people = table(0, 200).replace(label=rng.integers(2, size=200))
    rows = people[np.arange(200).repeat(20)]

    def accuracy(rows):
        fitted = CrossFit.of(Boosting(leaves=31, max_rounds=30), rows, Folds.deal(rows, rng))
        return (fitted.logits.argmax(1) == rows.label).mean()

    assert accuracy(rows) < 0.62
    assert accuracy(rows.replace(person=np.arange(len(rows)))) > 0.8


def test_a_large_table_holds_out_few_folds_unless_a_group_is_small():
    rows = table(0, 300_000)
    assert Folds.deal(rows, np.random.default_rng(0)).held_out.mean() == pytest.approx(
        0.25, abs=0.1
    )
    rare = rows.replace(group=(rows.row < 1000).astype(int))
    assert Folds.deal(rare, np.random.default_rng(0)).held_out.all()


def test_impossible_settings_are_refused():
    with pytest.raises(InputError, match="leaves"):
        Boosting(leaves=1)


def test_beside_torch_on_macos_lightgbm_gets_one_thread(monkeypatch):
    import torch  # noqa: F401

    monkeypatch.setattr("sys.platform", "darwin")
    (trees,) = fit(table(0, 300), Goal(None), Boosting(max_rounds=2)).scorers
    assert "[num_threads: 1]" in trees.text and trees.booster.params["num_threads"] == 1


def test_the_rule_suits_the_kept_model_where_its_scale_differs_from_the_folds():
    def family(train, *_):
        return Logistic(np.array([[[0, (len(train) / 9000) ** 3], [0, 0]]]))

    rng = np.random.default_rng(0)
    group = rng.integers(2, size=9000)
    x = rng.normal(group - 0.5)[:, None]
    schema = Schema("y", ("no", "yes"), "g", ("a", "b"))
    rows = Records.of(schema, x, x[:, 0] + rng.logistic(size=9000) > 0, group)
    model = fit_model(rows, Recipe(linear=family), Goal(0.02, knows_group=True), rng)
    decided = model.logits_and_scores(x, group)[1].argmax(1)
    assert abs(decided[group == 0].mean() - decided[group == 1].mean()) < 0.03
