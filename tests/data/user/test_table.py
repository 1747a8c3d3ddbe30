import gzip

import numpy as np
import pandas as pd
import pytest

from fairlab.data.user import inputs, table
from fairlab.errors import InputError


def sample(rows=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "site": rng.choice(["North", "Zürich", "NA"], rows),
            "sex": rng.choice(["Male", "Female"], rows),
            "income": rng.integers(900, 90_000, rows),
            "score": rng.normal(size=rows).round(2),
            "job": rng.choice(["café owner", "clerk, senior", "NA"], rows),
            "approved": rng.choice(["yes", "no"], rows),
        }
    )


FRAME = sample()
TEXT = FRAME.to_csv(index=False)


@pytest.fixture
def load(tmp_path):
    def load(content, name="pool.csv", **options):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        roles = {"target": "approved", "protected": "sex", "source": "site"}
        return table.load(path, **roles | options)

    return load


def assert_holds(records, frame):
    schema = records.schema

    def spelt(levels, codes):
        return [levels[int(code)].lower() for code in codes]

    assert [column.name.lower() for column in schema.columns] == ["income", "score", "job"]
    np.testing.assert_allclose(records.inputs[:, :2], frame[["income", "score"]], rtol=1e-6)
    assert spelt(schema.columns[2].levels, records.inputs[:, 2]) == list(frame.job.str.lower())
    assert spelt(schema.groups, records.group) == list(frame.sex.str.lower())
    assert list(records.label) == list(frame.approved == "yes")


def formatted(income, **options):
    return FRAME.assign(income=FRAME.income.map(income)).to_csv(index=False, **options)


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Loans"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Loans by site"


GERMAN = {"sep": ";", "decimal": ","}
FORMS = {
    "plain.csv": TEXT,
    "decimal commas.csv": "Loans, by site\n\n" + FRAME.to_csv(index=False, **GERMAN),
    "thousands points.csv": formatted(lambda n: f"{n:,} €".replace(",", "."), **GERMAN),
    "thousands commas.csv": formatted("${:,}".format),
    "full width.csv": formatted(lambda n: "".join(chr(0xFF10 + int(d)) for d in str(n))),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "spaces.txt": FRAME.to_csv(index=False, sep=" "),
    "bom.csv": TEXT.encode("utf-8-sig"),
    "windows.csv": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "unicode text.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "padded title.csv": "Loans,,,,,\nExported,today,,,,\n,,,,,\n" + TEXT,
    "empty rows.csv": TEXT.replace("yes\n", "yes\n\n,,,,,\n  \n", 3),
    "stray spaces.csv": TEXT.replace(",", ", ").replace(",  senior", ", senior"),
    "spellings.csv": TEXT.replace("Male", "male ", 9)
    .replace("yes", "YES", 9)
    .replace("se", "Se", 1),
    "pasted together.csv": FRAME[:20].to_csv(index=False) + FRAME[20:].to_csv(index=False),
    "pandas index.csv": FRAME.to_csv(),
    "r row names.csv": FRAME.to_csv(index_label=False),
    "packed [1].csv.gz": gzip.compress(TEXT.encode()),
    "typed.parquet": FRAME.astype({"job": "category"}).to_parquet,
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(load, name):
    dataset = load(FORMS[name], name)
    records = dataset.records
    assert_holds(records, FRAME)
    assert [records.schema.sources[s] for s in records.source] == list(FRAME.site)
    assert not dataset.known_clean and not records.schema.group_is_input


def test_each_dropped_row_is_counted_and_the_rest_point_to_their_originals(load):
    frame = FRAME.copy()
    frame.loc[[1, 2], "sex"], frame.loc[5, "approved"], frame.loc[7, "site"] = "", "NA", " "
    dataset = load(frame.to_csv(index=False) + "North,Male,5\n")
    notes = " ".join(dataset.notes)
    for count, reason in [(2, "a 'sex'"), (1, "a 'approved'"), (1, "a 'site'"), (1, "the usual 6")]:
        assert f"Dropped {count} row(s) without {reason}" in notes
    originals = dataset.original.take(dataset.records.row).to_pandas()
    assert originals.values.tolist() == FRAME.drop([1, 2, 5, 7]).astype(str).values.tolist()


def test_each_file_is_a_source_whatever_its_format_and_column_order(tmp_path):
    frame = FRAME.drop(columns="site")
    frame[:10].to_csv(tmp_path / "a.csv", index=False)
    frame[10:30].iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False, **GERMAN)
    frame[30:].to_parquet(tmp_path / "c.parquet", index=False)
    for path in (tmp_path, tmp_path / "*.*", sorted(tmp_path.iterdir())):
        records = table.load(path, "approved", "sex").records
        assert_holds(records, frame)
        assert records.schema.sources == ("a", "b", "c")
        assert np.bincount(records.source).tolist() == [10, 20, 30]
    frame.drop(columns="job").to_csv(tmp_path / "d.csv", index=False)
    with pytest.raises(InputError, match=r"d\.csv lacks the column 'job'"):
        table.load(tmp_path, "approved", "sex")


def test_a_merged_cell_holds_for_all_its_rows(load):
    def save(path):
        FRAME.sort_values("site").set_index(["site", "sex"]).to_excel(path, merge_cells=True)

    assert_holds(load(save, "merged.xlsx").records, FRAME.sort_values("site"))


def test_a_headerless_file_keeps_its_first_row(load):
    text = FRAME.to_csv(index=False, header=False, **GERMAN)
    assert_holds(load(text, columns=list(FRAME)).records, FRAME)
    with pytest.raises(InputError, match="option `columns`"):
        load(text.replace(",", "."))


def test_identifiers_and_dates_are_left_out_with_a_notice(load):
    rng = np.random.default_rng(1)
    extras = {
        "patientId": rng.integers(500, size=60),
        "line": rng.permutation(60),
        "account": rng.integers(10**9, 10**10, size=60),
        "email": [f"u{i}@example.org" for i in range(60)],
        "visit": [f"2020-01-0{1 + i % 9}" for i in range(60)],
    }
    dataset = load(FRAME.assign(**extras))
    assert_holds(dataset.records, FRAME)
    assert all(repr(name) in " ".join(dataset.notes) for name in extras)
    forced = load(FRAME.assign(**extras), numeric="line", categorical="visit", ignore="income")
    assert [c.name for c in forced.records.schema.columns] == ["score", "job", "line", "visit"]


def test_missing_numbers_are_nan_and_missing_categories_a_level(load):
    frame = FRAME.astype(str)
    frame.loc[:4, "score"], frame.loc[:1, "job"] = ["", "?", "NA", "inf", "-999.0"], ["", "?"]
    records = load(frame, missing=-999).records
    assert np.flatnonzero(np.isnan(records.inputs[:, 1])).tolist() == [0, 1, 2, 3, 4]
    assert records.schema.columns[2].levels == ("", "café owner", "clerk, senior", "NA")


def test_several_protected_columns_form_groups_together(load):
    records = load(FRAME, protected=["sex", "job"]).records
    named = [records.schema.groups[g].split(" \u00d7 ") for g in records.group]
    assert named == FRAME[["sex", "job"]].values.tolist()
    assert [column.name for column in records.schema.columns] == ["income", "score"]


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([0, 1.0], None, [0, 1]),
        ([True, False], None, [1, 0]),
        (["good", "bad"], "BAD", [0, 1]),
        ([0, 1, 2], [1, 2], [0, 1, 1]),
        (["yes", "no"], "no", [0, 1]),
    ],
)
def test_the_positive_label_is_evident_or_named(load, values, positive, expected):
    records = load(FRAME.assign(approved=np.resize(values, 60)), positive=positive).records
    np.testing.assert_array_equal(records.label, np.resize(expected, 60))


def test_rows_of_one_person_share_a_number_and_nameless_rows_do_not(load):
    person = load(FRAME.assign(who=["a", "A ", "", ""] * 15), person="who").records.person
    assert set(person[::4]) == set(person[1::4]) and len(set(person)) == 31


def test_a_test_file_is_read_in_the_terms_of_training_and_kept_out_of_it(tmp_path):
    frame = FRAME.assign(who=np.arange(60))
    frame[:41].to_csv(tmp_path / "train.csv", index=False)
    frame[40:].drop(columns="site").iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    options = {"source": "site", "person": "who", "test": tmp_path / "test.csv"}
    dataset = table.load(tmp_path / "*.csv", "approved", "sex", **options)
    assert_holds(dataset.records, FRAME[:40])
    assert_holds(dataset.test, FRAME[40:])
    assert "Dropped 1 row(s) that the test file has too." in dataset.notes


def with_cell(column, value):
    frame = FRAME.astype(str)
    frame.loc[30, column] = value
    return frame


UNCLEAR = FRAME.drop(columns="score").assign(income=FRAME.income.map("{:,}".format))
REFUSALS = {
    "Did you mean 'approved'": (TEXT, {"target": "aproved"}),
    "Did you mean 'income'": (TEXT, {"ignore": "incom"}),
    "'bad', 'good'.*option `positive`": (FRAME.assign(approved=["good", "bad"] * 30), {}),
    "names 'ja'": (TEXT, {"positive": "ja"}),
    "A label needs two": (FRAME.assign(approved="yes"), {}),
    "1 group": (FRAME.assign(sex=["Male", "male "] * 30), {}),
    "each need a column": (TEXT, {"protected": "site"}),
    "it is empty": ("", {}),
    "no rows of data": (FRAME[:0], {}),
    "not text": (bytes(range(256)) * 4, {}),
    "line 2 holds a zero byte": (TEXT.replace("\n", "\n\0", 1), {}),
    "not an intact workbook": (TEXT, {"name": "pool.xlsx"}),
    "Parquet": (TEXT, {"name": "pool.parquet"}),
    "such as '<5'": (with_cell("score", "<5"), {}),
    "such as '12%'": (with_cell("score", "12%"), {}),
    "such as '1,5'": (with_cell("score", "1,5"), {}),
    "decimals or thousands": (UNCLEAR.to_csv(index=False, sep=";"), {}),
    "quote values that hold ','": (TEXT.replace('"', ""), {}),
    "stray quotation mark": (
        TEXT.replace('"clerk, senior"', "clerk").replace(",yes", ',"yes', 1),
        {},
    ),
    "two different columns": (FRAME.rename(columns={"job": "Score"}), {}),
    "no column to learn from": (FRAME[["site", "sex", "approved"]], {}),
    "limit of 2,000. Check": (sample(2001).assign(site=np.arange(2001)), {}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(load, message):
    content, options = REFUSALS[message]
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_the_option_decimal_settles_an_unclear_number(load):
    records = load(UNCLEAR.to_csv(index=False, sep=";"), decimal=".").records
    np.testing.assert_array_equal(records.inputs[:, 0], FRAME.income)


def test_too_many_encoded_columns_are_refused_with_the_widest(load, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_WIDTH", 3)
    with pytest.raises(InputError, match="'job' alone takes 2"):
        load(TEXT)


def test_the_real_files_read_as_they_are(shared):
    root = shared / "user-files"
    bank = table.load(root / "bank-marketing", "y", "marital", "month")
    expected = pd.read_csv(root / "bank-marketing" / "bank-additional.csv", sep=";")
    expected = expected.dropna(subset="y")  # one row lacks a field
    assert list(bank.records.label) == list(expected.y == "yes")
    np.testing.assert_allclose(bank.records.inputs[:, -4], expected["cons.price.idx"], rtol=1e-6)

    names = [f"c{i}" for i in range(1, 15)]
    heart = table.load(root / "heart-disease", "c14", "c2", positive=[1, 2, 3, 4], columns=names)
    assert np.bincount(heart.records.source).tolist() == [303, 294, 123, 200]
    assert all(column.levels is None for column in heart.records.schema.columns)

    credit = table.load(root / "german-credit", "Risk", "Sex", positive="good").records
    levels = {column.name: column.levels for column in credit.schema.columns}
    assert len(credit) == 1000 and len(levels) == 8 and "NA" in levels["Saving accounts"]


def test_stray_quotes_are_refused_and_real_line_breaks_are_kept(load):
    lines = FRAME.assign(job="clerk").to_csv(index=False).splitlines()
    lines[5], lines[20] = lines[5].replace("clerk", '"big'), lines[20].replace("clerk", '5"')
    with pytest.raises(InputError, match="quotation mark"):
        load("\n".join(lines))
    frame = FRAME.assign(job='a, "b" c\nand more')
    assert load(frame).original["job"].to_pylist() == list(frame.job)


def test_no_file_or_source_is_left_behind_without_its_name(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    FRAME.to_csv(tmp_path / "b.csv.gz", index=False)
    FRAME.to_csv(tmp_path / "c.txt", index=False)
    FRAME.assign(approved="#DIV/0!").to_csv(tmp_path / "d.csv", index=False)
    dataset = table.load(tmp_path, "approved", "sex")
    assert dataset.records.schema.sources == ("a", "b.csv")
    assert "c.txt" in " ".join(dataset.notes)
    assert "No row is left of the source(s) 'd'." in dataset.notes


def test_columns_that_name_a_source_or_a_person_are_no_inputs(load):
    frame = sample(900)
    frame["branch"] = frame.site.map({"North": 3, "Zürich": 7, "NA": 9})
    frame["who"] = [f"person {row // 3}" for row in range(900)]
    assert_holds(load(frame).records, frame)
    assert load(frame, numeric="branch").records.schema.columns[-1].name == "branch"


def test_typographic_minus_signs_do_not_pass_for_windows_text(load):
    frame = sample(2000)[["site", "sex", "score", "approved"]].replace("Zürich", "South")
    dataset = load(frame.to_csv(index=False).replace("-", "\u2212"))
    np.testing.assert_allclose(dataset.records.inputs[:, 0], frame.score, rtol=1e-6)


def test_signs_are_labels(load):
    signs = FRAME.assign(approved=FRAME.approved.map({"yes": "+", "no": "-"}))
    assert_holds(load(signs).records, FRAME)


def test_a_test_files_rows_keep_their_people(load, tmp_path):
    FRAME.assign(who=["a", "b", "c"] * 20, score=0).to_csv(tmp_path / "test.csv", index=False)
    dataset = load(FRAME.assign(who=range(60)), person="who", test=tmp_path / "test.csv")
    assert dataset.test.person.tolist() == [0, 1, 2] * 20


LEAKS = {
    "payout": lambda y, rng: y * rng.lognormal(size=len(y)),
    "closed": lambda y, rng: np.where(y, np.nan, rng.normal(size=len(y))),
    "stage": lambda y, rng: np.array([*"abcdef"])[2 * rng.integers(3, size=len(y)) + y],
    "noisy": lambda y, rng: y ^ (rng.random(len(y)) < 0.01),
}


@pytest.mark.parametrize("name", LEAKS)
@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_only_a_column_that_gives_the_label_away_is_named(load, name, rate):
    rng = np.random.default_rng(0)
    y = np.sort(rng.random(2000) < rate) * 1
    extras = {"strong": 2 * y + rng.normal(size=2000), "same": 1, name: LEAKS[name](y, rng)}
    notes = load(sample(2000).assign(approved=y, **extras)).notes
    assert [note.split("'")[1] for note in notes if "label away" in note] == [name]


def test_weights_are_no_input_and_rows_of_weight_0_are_dropped(load):
    weights = np.arange(60) % 4 / 2
    dataset = load(FRAME.assign(w=weights), weight="w")
    assert_holds(dataset.records, FRAME[weights > 0])
    assert dataset.records.weight.tolist() == weights[weights > 0].tolist()
    assert "Dropped 15 row(s) whose weight is 0." in dataset.notes
    for wrong in (-1, np.nan):
        with pytest.raises(InputError, match=r"15 row.* missing or negative 'w'"):
            load(FRAME.assign(w=np.where(weights, 1, wrong)), weight="w")


def test_a_protected_number_needs_bins_which_hold_for_the_test_file_too(load, tmp_path):
    frame = FRAME.assign(sex=np.arange(20, 80))
    with pytest.raises(InputError, match=r"60 values.*option `bins`"):
        load(frame)
    assert len(load(frame, categorical="sex").records.schema.groups) == 60
    assert np.bincount(load(frame, bins=3).records.group).tolist() == [20, 20, 20]
    frame[:3].assign(sex=[5, 25, 99], score=0).to_csv(tmp_path / "test.csv", index=False)
    dataset = load(frame, bins=[25, 60], test=tmp_path / "test.csv")
    assert np.bincount(dataset.records.group).tolist() == [5, 35, 20]
    assert dataset.test.group.tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", ["seconds", "milliseconds", "cents"])
def test_large_numbers_are_no_identifiers_and_keep_their_last_digit(load, kind):
    rng = np.random.default_rng(0)
    values = {
        "seconds": rng.integers(1_700_000_000, 1_730_000_000, 300),
        "milliseconds": rng.integers(1_700_000_000_000, 1_730_000_000_000, 300),
        "cents": rng.normal(5e8, 1e7, 300).round(),
    }[kind]
    assert load(sample(300).assign(score=values)).records.inputs[:, 1].tolist() == values.tolist()


def test_a_test_files_labels_fall_into_the_classes_of_training(load, tmp_path):
    frame = FRAME.assign(approved=[*"abc"] * 20)
    frame[1:3].assign(score=9).to_csv(tmp_path / "test.csv", index=False)
    assert load(frame, positive=["a", "c"], test=tmp_path / "test.csv").test.label.tolist() == [
        0,
        1,
    ]
