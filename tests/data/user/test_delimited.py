"""Parsing a plain column straight into numbers gives what reading it as text gives."""

import numpy as np
import pyarrow as pa
import pytest

from fairlab.data.user import table
from fairlab.errors import InputError

ROWS = 400


def write(path, cells, delimiter=",", above="", other=None):
    """A table whose column `x` holds `cells`, beside clean whole numbers and fractions."""
    rng = np.random.default_rng(0)
    lines = [["whole", "fraction", "x", "other", "y", "sex"]]
    for row, cell in enumerate(cells):
        numbers = [str(rng.integers(90)), f"{rng.normal():.4f}"]
        beside = other[row] if other else "a"
        lines.append([*numbers, cell, beside, str(row % 2), "mf"[row // 2 % 2]])
    path.write_text(above + "".join(delimiter.join(line) + "\n" for line in lines))
    return path


def outcome(path, **options):
    try:
        dataset = table.load(path, "y", "sex", **options)
    except InputError as error:
        return str(error)
    records = dataset.records
    return records.schema, records.inputs.tobytes(), records.person.tolist(), dataset.notes


def with_late(cell, usual=lambda row: str(row * 7 % 31)):
    return [*map(usual, range(ROWS - 1)), cell]


COLUMNS = {
    "late fraction": with_late("2.5"),
    "late thousands": with_late("1.234"),
    "late word": with_late("many"),
    "late money": with_late("$3"),
    "late comma": with_late('"1,5"'),
    "late infinity": with_late("inf", lambda row: f"{row % 31}.5"),
    "empty cells": [["", "NA", "?", "3", "4", "5"][row % 6] for row in range(ROWS)],
    "three decimals": [f"{1 + row % 31}.{row % 900 + 100}" for row in range(ROWS)],
    "codes": [f"{row % 7:03}" for row in range(ROWS)],
    "long numbers": [str(2**60 + row) for row in range(ROWS)],
    "too long": [str(2**70 + row * 2**30) for row in range(ROWS)],
    "exponents": [f"{row % 31}.5e-3" for row in range(ROWS)],
}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(
    "options",
    [{}, {"decimal": ","}, {"categorical": "x"}, {"person": "x"}, {"missing": 3}],
    ids=str,
)
def test_the_result_is_that_of_the_text(tmp_path, cells, delimiter, options):
    path = write(tmp_path / "t.csv", cells, delimiter)
    assert outcome(path, **options) == outcome(path, verbatim=True, **options)


@pytest.mark.parametrize("above", ["", "\n", "A title\n", "a,b,c,d,e,f\n"])
def test_no_row_is_lost_under_a_title(tmp_path, above):
    path = write(tmp_path / "t.csv", with_late("1"), above=above)
    assert len(table.load(path, "y", "sex").records) == ROWS


def test_a_decimal_comma_elsewhere_is_weighed_as_in_the_text(tmp_path):
    cells = COLUMNS["three decimals"]
    path = write(tmp_path / "t.csv", cells, ";", other=with_late("1,5"))
    assert outcome(path) == outcome(path, verbatim=True)


def test_clean_columns_are_never_held_as_text_unless_asked(tmp_path):
    path = write(tmp_path / "t.csv", COLUMNS["codes"])
    types = table.load(path, "y", "sex").original.schema.types
    assert types == [pa.int64(), pa.float64(), *[pa.string()] * 4]
    assert set(table.load(path, "y", "sex", verbatim=True).original.schema.types) == {pa.string()}


def test_identifiers_keep_their_spelling(tmp_path):
    members = [f"{row // 40}.{row // 4 % 10 + 1}" for row in range(ROWS)]  # 7.1 is not 7.10
    path = write(tmp_path / "t.csv", members)
    path.write_text(path.read_text().replace(",x,", ",patient_id,"))
    assert len(np.unique(table.load(path, "y", "sex").records.person)) == ROWS / 4


def test_a_late_number_that_may_have_thousands_is_asked_about_where_no_mark_is_known(tmp_path):
    rows = (
        f"{cell};{row % 2};{row // 2 % 2}" for row, cell in enumerate(["1e3", *with_late("1.234")])
    )
    (tmp_path / "t.csv").write_text("\n".join(["x;y;sex", *rows]))
    assert "decimals or thousands" in outcome(tmp_path / "t.csv")


def test_numbers_with_decimal_commas_are_never_held_as_text_either(tmp_path):
    path = write(tmp_path / "t.csv", COLUMNS["empty cells"], ";", above="A title\n\n")
    path.write_text(path.read_text().replace(".", ","))
    assert table.load(path, "y", "sex").original.schema.types[1:3] == [pa.float64(), pa.int64()]
    assert outcome(path) == outcome(path, verbatim=True)
