import numpy as np
import pytest
from scipy.special import softmax

from fairlab.data.encoding import Encoder
from fairlab.data.records import Column, Records, Schema
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import Folds
from fairlab.fitting.logistic import Logistic
from fairlab.fitting.recipe import Recipe

COLUMNS = Column("x"), Column("z"), Column("code", tuple(map(str, range(200))))


def table(seed, rows):
    """Two numbers, and a category with many rare levels."""
    rng = np.random.default_rng(seed)
    inputs = np.column_stack([rng.normal(size=(rows, 2)), rng.zipf(1.3, rows) % 200])
    schema = Schema("y", ("a", "b"), "g", ("all",), columns=COLUMNS)
    return Records.of(schema, inputs, rng.integers(2, size=rows), np.zeros(rows))


@pytest.mark.parametrize(("informative", "least"), [(1, 0.88), (200, 0.75)])
def test_on_a_wide_table_the_blend_follows_the_model_that_does_not_overfit(informative, least):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2600, 200))
    label = (x[:, :informative].sum(1) > 0) ^ (rng.random(2600) < 0.1 / informative)
    rows = Records.of(Schema("y", ("a", "b"), "g", ("all",)), x, label, 0 * label)
    train, new = rows[:600], rows[600:]
    recipe = Recipe(Boosting(), or_linear=True)
    model = recipe.cross_fit(train, Folds.deal(train, rng), is_bounded=False).model
    assert (model.logits(new.inputs).argmax(1) == new.label).mean() > least


@pytest.mark.parametrize("levels", [5, 200])
def test_a_product_with_the_features_equals_that_of_the_written_out_ones(levels):
    """With few levels none is rare, and an unknown one counts as the average."""
    rows, new = table(0, 3000), table(1, 500).inputs
    rows.inputs[:, 1] = rows.inputs[:, 0] + 1e-3 * rows.inputs[:, 1]
    rows.inputs[:, 2] %= levels
    new[::7] = np.nan
    encoder = Encoder.fit(rows, with_group=False)
    weights = np.random.default_rng(0).normal(size=(encoder.width, 3))
    assert encoder.differences
    expected = encoder(new, np.zeros(len(new))) @ weights
    np.testing.assert_allclose(encoder.times(new, weights), expected, atol=1e-5)


def blend(rows, **options):
    folds = Folds.deal(rows, np.random.default_rng(0))
    return Recipe(Boosting(max_rounds=30), **options).cross_fit(rows, folds, is_bounded=True).model


def test_under_a_bound_plain_trees_get_a_twentieth_of_a_linear_models_probabilities():
    rows = table(0, 1000)
    rows = rows.replace(label=rows.inputs[:, :2].sum(1) > 0)
    model = blend(rows)
    trees, linear = (softmax(part.logits(rows.inputs), 1) for part in (model.first, model.linear))
    expected = 0.95 * trees + 0.05 * linear
    np.testing.assert_allclose(softmax(model.logits(rows.inputs), 1), expected, atol=1e-6)


def test_rows_that_weigh_nothing_have_no_say_in_the_blend():
    """The rows that count follow a line, and the others contradict it."""
    rows = table(0, 3000)
    (x, z, _), counts = rows.inputs.T, rows.row < 1500
    label = np.where(counts, x + z > 0, x > 0)
    rows = rows.replace(label=label, weight=np.where(counts, 1, 1e-9))
    assert isinstance(blend(rows, or_linear=True), Logistic)
