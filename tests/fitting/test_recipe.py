import numpy as np
import pytest

from fairlab.data.encoding import Encoder
from fairlab.data.records import Column, Records, Schema
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.cross_fitting import Folds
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


def test_a_product_with_the_features_equals_that_of_the_written_out_ones():
    rows, new = table(0, 3000), table(1, 500).inputs
    rows.inputs[:, 1] = rows.inputs[:, 0] + 1e-3 * rows.inputs[:, 1]
    new[::7] = np.nan
    encoder = Encoder.fit(rows, with_group=False)
    weights = np.random.default_rng(0).normal(size=(encoder.width, 3))
    assert encoder.differences
    expected = encoder(new, np.zeros(len(new))) @ weights
    np.testing.assert_allclose(encoder.times(new, weights), expected, atol=1e-5)
