import numpy as np
import pytest
from scipy.special import log_softmax

from fairlab.data.encoding import Encoder
from fairlab.data.records import Column, Records, Schema
from fairlab.fitting.boosting import Boosting
from fairlab.fitting.recipe import Recipe

COLUMNS = Column("x"), Column("z"), Column("code", tuple(map(str, range(200))))


def table(seed, rows, classes=2):
    """The logits are linear in x, the code means nothing, and the first class is the commonest."""
    rng = np.random.default_rng(seed)
    x, z, code = rng.normal(size=rows), rng.normal(size=rows), rng.zipf(1.3, rows) % 200
    logits = np.outer(2 * x - 2, np.arange(classes))
    label = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    schema = Schema("y", tuple("abc"[:classes]), "g", ("all",), columns=COLUMNS)
    return Records.of(schema, np.column_stack([x, z, code]), label, 0 * label)


def fitted(recipe, rows, rounds):
    return recipe.family(rows, is_bounded=True)(rows, None, rounds)


def loss(model, rows):
    return -log_softmax(model.logits(rows.inputs), 1)[np.arange(len(rows)), rows.label].mean()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("share", [0.7, 1])
def test_trees_add_only_what_the_linear_model_lacks(share, classes):
    rows, new = table(0, 3000, classes), table(1, 3000, classes)
    best = loss(fitted(Recipe(), rows, None), new)
    assert loss(fitted(Recipe(Boosting(), share), rows, 30), new) < best + 0.01


def test_trees_that_get_little_of_a_linear_model_start_at_the_classes_shares():
    rows = table(0, 3000)
    chance = np.exp(log_softmax(fitted(Recipe(Boosting()), rows, 1).logits(rows.inputs), 1))
    assert chance[:, 1].mean() == pytest.approx(rows.label.mean(), abs=0.02)


def test_a_rare_class_is_among_the_rows_that_the_linear_model_learns_from():
    rows = table(0, 60_000, classes=3)
    rows = rows.replace(label=np.where(rows.row == 4, 2, rows.label % 2))
    assert fitted(Recipe(Boosting(), 1), rows, 1).linear.path[-1, -1, 2] > -15


def test_a_product_with_the_features_equals_that_of_the_written_out_ones():
    rows, new = table(0, 3000), table(1, 500).inputs
    rows.inputs[:, 1] = rows.inputs[:, 0] + 1e-3 * rows.inputs[:, 1]
    new[::7] = np.nan
    encoder = Encoder.fit(rows, with_group=False)
    weights = np.random.default_rng(0).normal(size=(encoder.width, 3))
    assert encoder.differences
    expected = encoder(new, np.zeros(len(new))) @ weights
    np.testing.assert_allclose(encoder.times(new, weights), expected, atol=1e-5)
