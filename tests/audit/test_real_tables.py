"""Real tables with natural sources, which are presumably honest."""

import numpy as np
import pandas as pd
import pytest

from fairlab.data.user import table
from fairlab.defenses.consensus import consensus
from tests.defenses.consensus.pools import relabelled

NAMES = ["contraception", "guimmun", "indo_rct", "chile", "wvs", "resume", "medpar", "healthins"]
NAMES += ["nmes", "flchain", "nasscds", "stroke_hospitals", "stroke_countries"]


def read(shared, name):
    """A table's records, and the sources that are known to be odd."""
    folder = shared / "user-files/multi-site"
    manifest = pd.read_csv(folder / "manifest.csv", dtype=str, keep_default_na=False)
    row = manifest.set_index("name").loc[name]
    roles = row.target, row.protected, row.source, row.positive
    dataset = table.load(folder / row.file, *roles, ignore=row.ignore or None)
    return dataset.records, row.odd.split("|")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_an_untouched_table_loses_no_source_and_few_are_flagged(shared, name):
    records, odd = read(shared, name)
    sources, verdicts = records.schema.sources, consensus(records)
    assert len(verdicts.kept) == len(sources)
    assert len({sources[s] for s in verdicts.flagged} - set(odd)) <= max(1, 0.05 * len(sources))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "source"), [("nasscds", "1999"), ("wvs", "USA")])
@pytest.mark.parametrize("change", [lambda y: 0, lambda y: 1 - y])
def test_a_source_without_positives_or_with_swapped_labels_is_dropped(shared, name, source, change):
    records, _ = read(shared, name)
    victim = records.schema.sources.index(source)
    verdicts = consensus(relabelled(records, victim, change))
    assert set(range(len(verdicts.scores))) - set(verdicts.kept) == {victim}


@pytest.mark.slow
def test_swapped_sex_codes_are_found_beside_another_regions_empty_column(shared):
    records, _ = read(shared, "healthins")
    inputs = records.inputs.copy()
    inputs[records.source == 2, [c.name for c in records.schema.columns].index("age")] = np.nan
    verdicts = consensus(
        records.replace(inputs=inputs, group=records.group ^ (records.source == 0))
    )
    assert (verdicts.kept, verdicts.flagged) == ([1, 2, 3], (2,))


@pytest.mark.slow
@pytest.mark.parametrize("ignore", [None, ["demo_group", "orderset", "col_rec_tat", "rec_ver_tat"]])
def test_no_unit_of_a_hospital_is_dropped_for_whom_it_serves(shared, ignore):
    roles = "result", "gender", "clinic_name", "positive"
    records = table.load(shared / "failing/clinics.csv", *roles, ignore=ignore).records
    verdicts = consensus(records)
    assert len(verdicts.kept) == 88
    assert not {f.kind for own in verdicts.findings for f in own} & {
        "misspelt name",
        "labels out of step",
    }
