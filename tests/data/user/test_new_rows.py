from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fairlab.data.encoding import Encoder
from fairlab.data.records import Framing, Schema
from fairlab.data.user import table
from fairlab.data.user.drift import drift
from fairlab.data.user.new_rows import read_new_rows
from fairlab.data.user.sheets import Layout
from fairlab.errors import InputError

RNG = np.random.default_rng(0)
AMOUNTS = RNG.integers(20, 90, 200)
FRAME = pd.DataFrame({"b": RNG.normal(size=200).round(2), "y": [0, 1] * 100, "g": [*"mmff"] * 50})


@pytest.fixture
def trained(tmp_path):
    def trained(a, **csv):
        FRAME.assign(a=list(a)).to_csv(tmp_path / "pool.csv", index=False, **csv)
        return table.load(tmp_path / "pool.csv", "y", "g").records

    return trained


@pytest.fixture
def read(tmp_path):
    def read(records, data, **options):
        if isinstance(data, str):
            (tmp_path / "new.csv").write_text(data, "utf-8")
            data = tmp_path / "new.csv"
        return read_new_rows(data, Schema.from_dict(asdict(records.schema)), False, **options)

    return read


@pytest.mark.parametrize(
    ("then", "now", "value"),
    [
        ("{}%", "20 %", 0.2),
        ("{}%", "0", 0),
        ("${}", "20", 20),
        ("{}", "$20", 20),
        ("{}%", "20", None),
        ("{}", "20%", None),
        ("${}", "20 €", None),
        ("${}", "20%", None),
    ],
)
def test_a_number_comes_in_the_unit_of_training(trained, read, then, now, value):
    records = trained(map(then.format, AMOUNTS))
    if value is None:
        with pytest.raises(InputError, match=r"Column 'a' has numbers .* and training had them"):
            read(records, f"a,b\n{now},1")
    else:
        assert read(records, f"a,b\n{now},1").inputs.tolist() == [[1, value]]


def test_a_dataframes_plain_number_is_no_percentage_either(trained, read):
    with pytest.raises(InputError, match="Column 'a'"):
        read(trained(map("{}%".format, AMOUNTS)), pd.DataFrame({"a": [20], "b": 1}))


@pytest.mark.parametrize(
    ("new", "value"),
    [
        ("a,b\n65.000,1", 65_000),
        ('a;b\n"65,000";1', 65),
        (pd.DataFrame({"a": ["65.000"], "b": 0.5}), 65_000),
        (pd.DataFrame({"a": [65.125], "b": 0.5}), 65.125),
        (pd.DataFrame({"a": [65.125, None], "b": 0.5}, dtype=object), 65.125),
        (pd.DataFrame({"a": [Decimal("65.125")], "b": 0.5}), 65.125),
        ("a,b\n65.125,0.5", 65.125),  # 0.5 proves that this file is written another way
    ],
)
@pytest.mark.parametrize("then", ["{}.500", "{}"])
def test_a_lone_number_has_the_decimal_mark_of_training(trained, read, then, new, value):
    records = trained(map(then.format, AMOUNTS), decimal=",")
    assert read(records, new).inputs[0, 1] == value


def test_a_workbooks_numbers_have_no_mark_to_mistake(trained, read, tmp_path):
    pd.DataFrame({"a": [65.125], "b": 1}).to_excel(tmp_path / "new.xlsx", index=False)
    records = trained(map("{}.500".format, AMOUNTS), decimal=",")
    assert read(records, tmp_path / "new.xlsx").inputs[0, 1] == 65.125


@pytest.mark.parametrize("seed", range(10))
def test_every_row_keeps_its_place_among_broken_and_blank_ones(trained, read, seed):
    rng = np.random.default_rng(seed)
    lines = [f'{row},1,"two\nlines"' for row in range(400)]
    broken = dict(zip(rng.permutation(400), ["7,1", "7,1,x,y", ",,", ",", "a,b,c"], strict=False))
    lines = [broken.get(row, line) for row, line in enumerate(lines)]
    for blank in ("", "  ", ""):
        lines.insert(rng.integers(400), blank)
    rows = read(trained(AMOUNTS), "\n".join(["New rows", "", "a,b,c", *lines]))
    good = [row for row in range(400) if row not in broken]
    assert len(rows.table) == 400 and np.flatnonzero(rows.is_scored).tolist() == good
    assert rows.inputs[:, 1].tolist() == good == rows.table.a[good].astype(int).tolist()
    assert "No prediction for 2 row(s) without the usual 3 fields" in " ".join(rows.notes)


def test_an_empty_line_is_a_row_of_a_file_with_one_column(tmp_path, read):
    FRAME.to_csv(tmp_path / "pool.csv", index=False)
    rows = read(table.load(tmp_path / "pool.csv", "y", "g").records, "b\n1\n\n3\n\n")
    assert rows.is_scored.tolist() == [True, False, True]


@pytest.mark.parametrize("a", [AMOUNTS, [*"uv"] * 100])
@pytest.mark.parametrize("rows", [2, 100])
@pytest.mark.parametrize("had_holes", [False, True])
def test_an_empty_column_is_named_once_unless_chance_explains_it(trained, read, a, rows, had_holes):
    records = trained(pd.Series(a).mask(had_holes & (np.arange(200) % 4 > 1)))
    new = read(records, "a,b\n" + ",0.5\n?,-0.5\n" * (rows // 2))
    encoder = Encoder.fit(records, with_group=False)
    notes = new.notes + drift(new.inputs, records.schema.columns, encoder)
    assert len(notes) == (rows == 100 or not had_holes)
    assert all(note.startswith("Column 'a' is empty in") for note in notes)


@pytest.mark.parametrize("shape", ["normal", "exponential", "lognormal"])
def test_numbers_in_another_unit_are_named_and_fresh_ones_are_not(trained, shape):
    rng = np.random.default_rng(1)
    records = trained(50 + 10 * rng.normal(size=200) if shape == "normal" else _draw(rng, shape))
    fresh = 50 + 10 * rng.normal(size=200) if shape == "normal" else _draw(rng, shape)

    def notes(a):
        inputs = np.column_stack([FRAME.b[: len(a)], a])
        return drift(inputs, records.schema.columns, Encoder.fit(records, with_group=False))

    assert notes(fresh) == ()
    for changed in (fresh * 1000, fresh / 1000, fresh[:1] * 10_000):
        (note,) = notes(changed)
        assert note.startswith("Column 'a' is far outside its training range")
    assert "'a' is empty in 1 row(s)" in notes(np.append(fresh[:9], np.nan))[0]


def _draw(rng, shape):
    return getattr(rng, shape)(size=200)


def test_the_files_of_a_folder_that_are_not_scored_are_named(trained, read, tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / "a.csv").write_text("a,b\n1,2")
    (folder / "b.txt").write_text("a,b\n1,2")
    assert read(trained(AMOUNTS), folder).notes[0].endswith("no table: b.txt.")
    (folder / "more").mkdir()
    for name in ("c.jfif", "more/d.HEIC"):
        Image.new("RGB", (8, 8)).save(folder / name, "JPEG")
    schema = Schema("y", ("0", "1"), "g", ("f", "m"), framing=Framing(8))
    rows = read_new_rows(folder, schema, False, Layout(), None)
    assert rows.table.file.tolist() == [str(folder / "c.jfif")] and "d.HEIC" in rows.notes[0]


def test_absent_columns_are_named_as_needed_and_no_others_are_offered(trained, read):
    with pytest.raises(InputError, match=r"no column 'b'\. The model needs .* also needs 'a'\.$"):
        read(trained(AMOUNTS), pd.DataFrame({"town": ["Ur"]}))


def test_each_column_keeps_its_own_decimal_mark_where_training_had_both(trained, read):
    records = trained(map("{},5".format, AMOUNTS))
    assert read(records, "a;b\n1,5;1.234").inputs.tolist() == [[1.234, 1.5]]


def test_a_named_decimal_mark_outranks_both_of_trainings(trained, read):
    records = trained(map("{},5".format, AMOUNTS))
    assert read(records, "a;b\n1,234;1,234", decimal=",").inputs.tolist() == [[1.234, 1.234]]


def test_a_word_that_pandas_reads_as_missing_is_the_empty_level_of_training(trained, read):
    records = trained(["rich", "poor", "", ""] * 50)
    rows = read(records, "a,b\nNA,1\n,1\nrich,1")
    assert rows.inputs[0, 1] == rows.inputs[1, 1] != rows.inputs[2, 1] and not rows.notes
