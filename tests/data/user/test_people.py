import numpy as np
import pandas as pd
import pytest

from fairlab.data.splits import hold_out
from fairlab.data.user import table
from fairlab.errors import InputError

WHO = np.repeat(np.arange(150), 4)


def visits(who=WHO, seed=0):
    """Each person has one group and one label, and no two rows are equal."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(len(who), 4)).round(2), columns=[*"abcd"])
    y, g = rng.integers(2, size=(2, who.max() + 1))[:, who]
    return frame.assign(y=y, g=g, site=rng.integers(3, size=len(who)))


@pytest.fixture
def load(tmp_path):
    def load(frame, test=None, **options):
        frame.to_csv(tmp_path / "pool.csv", index=False)
        if test is not None:
            test.to_csv(path := tmp_path / "test.csv", index=False)
            options["test"] = path
        return table.load(tmp_path / "pool.csv", "y", "g", "site", **options)

    return load


def assert_people(records, who):
    assert pd.factorize(records.person)[0].tolist() == pd.factorize(who)[0].tolist()


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", "P{}"),
        ("CustomerNo", "{}"),
        ("subject", "{}"),
        ("ID", "{}.0"),
        ("contact", "u{}@example.org"),
        ("key", "S-{:04}"),
    ],
)
@pytest.mark.parametrize("ignored", [False, True])
def test_a_repeating_identifier_is_the_person_and_no_input(load, name, spell, ignored):
    frame = visits().assign(**{name: list(map(spell.format, WHO))})
    dataset = load(frame, ignore=name if ignored else None)
    assert_people(dataset.records, WHO)
    assert [column.name for column in dataset.records.schema.columns] == [*"abcd"]
    assert dataset.records.inputs.shape == (600, 4)
    assert f"{name!r} names 150 people in 600 rows" in " ".join(dataset.notes)


def test_a_dozen_subjects_are_people_and_a_dozen_school_subjects_are_not(load):
    who = np.arange(600) % 12
    assert_people(load(visits(who).assign(subject=who)).records, who)
    assert_people(load(visits().assign(subject=who)).records, np.arange(600))


def test_copies_stay_on_one_side_of_a_split_and_are_counted(load):
    original = np.random.default_rng(0).permutation(600) % 120
    dataset = load(visits(np.arange(120)).iloc[original].assign(row=range(600)))
    held = hold_out(dataset.records, 0.2, np.random.default_rng(0))
    assert held.sum() == 120 and not set(original[held]) & set(original[~held])
    assert "480 of 600 rows repeat" in " ".join(dataset.notes)


def test_the_patient_outranks_the_doctor_and_the_visit(load):
    frame = visits().assign(visit_id=range(600), doctor_id=np.arange(600) % 25, patient_id=WHO)
    assert_people(load(frame).records, WHO)


def test_households_stay_whole(load):
    frame = visits(np.arange(600)).assign(household_id=WHO)
    assert_people(load(frame).records, WHO)


UNCLEAR = {
    "crossed": {"patient_id": WHO, "user_id": np.arange(600) % 149},
    "crowds": {"clinic_id": np.arange(600) % 25},
    "a rising number": {"nr": 3 * WHO},
}


@pytest.mark.parametrize("kind", UNCLEAR)
def test_an_unclear_person_is_asked_for_and_any_answer_settles_it(load, kind):
    frame, first = visits().assign(**UNCLEAR[kind]), next(iter(UNCLEAR[kind]))
    with pytest.raises(InputError, match=f"{first}.*option `person`"):
        load(frame)
    assert_people(load(frame, person=first).records, UNCLEAR[kind][first])
    assert_people(load(frame, person="none").records, np.arange(600))
    assert_people(load(frame, ignore=list(UNCLEAR[kind])).records, np.arange(600))


def test_numbers_that_begin_anew_at_each_site_are_different_people(load):
    frame = visits().assign(site=WHO // 50, patient_id=WHO % 50)
    assert_people(load(frame).records, WHO)


def test_a_placeholder_is_nobody(load):
    frame = visits().assign(patient_id=np.where(WHO < 40, 0, WHO))
    assert_people(load(frame).records, np.where(WHO < 40, -1 - np.arange(600), WHO))


def test_remarks_dates_and_row_numbers_that_repeat_name_nobody(load):
    frame = visits().assign(
        remark=[f"called back {'x' * (row % 290)}" for row in range(600)],
        born=(pd.Timestamp("1970-01-01") + pd.to_timedelta(WHO, "D")).astype(str),
        index=np.arange(600) % 250,
    )
    assert_people(load(frame).records, np.arange(600))


def test_training_loses_the_people_and_the_copies_that_the_test_file_has(load):
    frame = visits().assign(patient_id=WHO)
    test = pd.concat([frame[498:], frame[:1].assign(patient_id=999)])
    dataset = load(frame[:498], test)
    np.testing.assert_allclose(dataset.records.inputs, frame[[*"abcd"]][4:496], atol=1e-6)
    assert dataset.original["patient_id"].to_numpy().astype(int).tolist() == WHO[4:496].tolist()
    assert dataset.records.row.tolist() == list(range(492))
    assert_people(dataset.test, test.patient_id)
    assert "Dropped 1 row(s) that the test file has too." in dataset.notes
    assert "Dropped 5 row(s) of people who are in the test file too." in dataset.notes


def test_a_test_file_that_numbers_its_own_rows_costs_no_training_row(load):
    frame = visits(np.arange(600)).assign(id=np.arange(600) % 400)
    assert len(load(frame[:400], frame[400:]).records) == 400


def test_real_surveys_and_trials_have_a_person_for_each_row(shared):
    folder = shared / "user-files" / "multi-site"
    for t in pd.read_csv(folder / "manifest.csv", dtype=str, keep_default_na=False).itertuples():
        options = {"positive": t.positive.split("|"), "ignore": t.ignore or None}
        records = table.load(folder / t.file, t.target, t.protected, t.source, **options).records
        assert len(set(records.person)) == len(records), t.name


def test_scattered_numbers_that_behave_like_people_are_asked_about(tmp_path):
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(300), 6))
    own = {"eid": rng.integers(10**6, 10**7, 300), "y": rng.integers(2, size=300)}
    own["g"] = rng.choice(["f", "m"], 300)
    rows = pd.DataFrame(own).iloc[person].assign(x=rng.normal(size=1800))
    rows.to_csv(path := tmp_path / "visits.csv", index=False)
    with pytest.raises(InputError, match="Values repeat in 'eid'"):
        table.load(path, "y", "g")
    rows.assign(eid=rng.permutation(rows.eid)).to_csv(path, index=False)  # now a mere measurement
    assert len(np.unique(table.load(path, "y", "g").records.person)) == 1800
