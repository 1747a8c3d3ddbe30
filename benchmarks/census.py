"""Real rows of the 2018 Census, as the table that a user would bring."""

import numpy as np
import pandas as pd

from fairlab.data.builtin import folktables

# From a small study's size, by way of Adult's, to ten times that.
SIZES = 5000, 50_000, 500_000


def census(rows: int) -> pd.DataFrame:
    """A sample of the 51 regions. `y` is a high income, and the categories are text."""
    records = folktables.load(max_rows=None, columns="all").records
    records = records[np.random.default_rng(0).permutation(len(records))[:rows]]
    table = {}
    for column, values in zip(records.schema.columns, records.inputs.T, strict=True):
        names = np.array([f"c{level}" for level in column.levels or ()])
        table[column.name] = (names if column.levels else np.arange(200))[values.astype(int)]
    sex, region = np.array(records.schema.groups), np.array(records.schema.sources)
    roles = {"y": records.label, "group": sex[records.group], "source": region[records.source]}
    return pd.DataFrame(table | roles)
