import numpy as np

from fairlab.data.encoding import Encoder
from fairlab.data.records import Column, Records, Schema
from fairlab.data.user.drift import drift


def test_a_code_that_most_training_rows_had_is_no_drift():
    rng = np.random.default_rng(0)
    days = np.where(rng.random(2000) < 0.9, 999.0, rng.integers(20, size=2000))[:, None]
    schema = Schema("y", ("no", "yes"), "g", ("a", "b"), columns=(Column("days"),))
    records = Records.of(schema, days, *rng.integers(2, size=(2, 2000)))
    encoder = Encoder.fit(records, with_group=False)
    assert drift(days, schema.columns, encoder) == ()
    assert "far outside" in drift(24 * days, schema.columns, encoder)[0]


def test_a_skewed_count_is_no_drift_unless_its_unit_changes():
    rng = np.random.default_rng(0)
    visits, fresh = rng.negative_binomial(0.1, 1 / 3, (2, 3000, 1)).astype(float)
    schema = Schema("y", ("no", "yes"), "g", ("a", "b"), columns=(Column("visits"),))
    records = Records.of(schema, visits, *rng.integers(2, size=(2, 3000)))
    encoder = Encoder.fit(records, with_group=False)
    assert fresh.max() > visits.mean() + 12 * visits.std()
    assert drift(fresh, schema.columns, encoder) == ()
    assert "far outside" in drift(12 * fresh, schema.columns, encoder)[0]
