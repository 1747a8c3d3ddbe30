import gzip
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fairlab.data.user import sheets, table
from fairlab.data.user.formats import read_sheet
from fairlab.data.user.new_rows import read_new_rows
from fairlab.data.user.sheets import Layout
from fairlab.errors import InputError
from fairlab.output.spreadsheets import write_csv

FRAME = pd.DataFrame({"x": np.arange(100) / 7, "y": [0, 1] * 50, "g": [*"mmff"] * 25})


def read(path, content=None, **layout):
    if content is not None:
        path.write_bytes(content)
    return read_sheet(path, ["town"], Layout(**layout))


@pytest.mark.parametrize("stray", ["Genève", "Œuf €", "é"])
@pytest.mark.parametrize("rows", [1, 30_000])
def test_a_windows_row_garbles_nothing_in_a_utf8_file(tmp_path, stray, rows):
    content = ("n,town\n" + "1,Genève\n2,Łódź\n" * rows).encode() + f"3,{stray}".encode("cp1252")
    sheet = read(tmp_path / "a.csv", content)
    assert sheet.cells["town"].to_pylist() == ["Genève", "Łódź"] * rows + [stray]
    assert "Windows-1252" in sheet.notes[0]


@pytest.mark.parametrize(
    ("town", "encoding", "named"),
    [
        ("Москва", "cp1251", "windows-1251"),
        ("東京", "shift_jis", "shift_jis"),
        ("東京", "utf-16-be", "utf-16-be"),
        ("東京", "utf-16", None),
        ("Москва", "utf-8-sig", "cp1251"),
    ],
)
def test_an_encoding_is_named_by_the_user_or_by_its_mark(tmp_path, town, encoding, named):
    sheet = read(tmp_path / "a.csv", f"town,n\n{town},1".encode(encoding), encoding=named)
    assert sheet.cells["town"].to_pylist() == [town] and not sheet.notes


@pytest.mark.parametrize(
    ("named", "message"),
    [(None, "line 3 is not text"), ("utf-8", "line 2 is not text"), ("zip", "no encoding")],
)
def test_bytes_that_are_no_text_are_refused_with_their_line(tmp_path, named, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", b"town,n\n\xe9,1\n\x81,2", encoding=named)


@pytest.mark.parametrize("ignore", [None, ["key", "photo", "tags", "place"]])
def test_parquets_uuids_bytes_and_lists_are_no_inputs_and_pass_through(tmp_path, ignore):
    keys = [uuid.UUID(int=2**127 + row) for row in range(100)]
    extras = {
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "photo": [b"\xff\xd8"] * 100,
        "tags": [["a", "b"], None] * 50,
        "place": [{"x": 1}] * 100,
    }
    parquet.write_table(pa.table(extras | FRAME.to_dict("list")), path := tmp_path / "a.parquet")
    schema = table.load(path, "y", "g", ignore=ignore).records.schema
    assert [column.name for column in schema.columns] == ["x"]
    for data in (pd.read_parquet(path), path):
        rows = read_new_rows(data, schema, False, Layout(), None)
        assert rows.inputs[:, 0].tolist() == FRAME.x.tolist()
    write_csv(tmp_path / "out.csv", rows.table)
    assert pd.read_csv(tmp_path / "out.csv").key.tolist() == list(map(str, keys))


def test_a_column_that_only_one_file_has_can_be_ignored(tmp_path):
    FRAME[:50].to_csv(tmp_path / "a.csv", index=False)
    FRAME[50:].assign(extra=[1.5, 2.5] * 25).to_parquet(tmp_path / "b.parquet", index=False)
    with pytest.raises(InputError, match=r"a\.csv lacks the column 'extra'.*`ignore`"):
        table.load(tmp_path, "y", "g")
    assert table.load(tmp_path, "y", "g", ignore="extra").records.inputs.shape == (100, 1)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet"])
def test_the_limit_on_bytes_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch, name):
    frame, path = pd.DataFrame({"town": ["x" * 100] * 30_000, "n": 1}), tmp_path / name
    if name == "a.parquet":
        frame.to_parquet(path)
    else:
        path.write_bytes(gzip.compress(frame.to_csv().encode(), 1))
    monkeypatch.setattr(sheets, "UNCHECKED_BYTES", 2**18)
    assert len(read(path).cells) == 30_000
    monkeypatch.setattr(sheets, "MAX_BYTES", 2**21)
    assert path.stat().st_size < 2**18
    with pytest.raises(InputError, match="more than the limit"):
        read(path)


def test_a_parquet_file_of_too_many_cells_is_refused(tmp_path, monkeypatch):
    FRAME.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(sheets, "MAX_CELLS", 299)
    with pytest.raises(InputError, match="300 cells"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD5000"])
def test_a_far_cell_of_a_workbook_is_refused_unless_it_has_only_a_format(tmp_path, cell):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in (["town", "n"], ["Bern", 1]):
        book.active.append(row)
    book.active[cell].number_format = "0%"
    book.save(path)
    assert read(path).cells.to_pydict() == {"town": ["Bern"], "n": ["1"]}
    book.active[cell] = "x"
    book.save(path)
    with pytest.raises(InputError, match="stray cell"):
        read(path)


def write_ods(path, empty_rows):
    """Two rows of a table, and a cell in the thousandth column so many rows further down."""

    def row(*values, before=""):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{before}{''.join(map(cell.format, values))}</table:table-row>"

    rows = row("town", "n") + row("Bern", 1)
    rows += f'<table:table-row table:number-rows-repeated="{empty_rows}"><table:table-cell/>'
    rows += "</table:table-row>"
    rows += row("x", before='<table:table-cell table:number-columns-repeated="999"/>')
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    return path


def test_a_far_cell_is_refused_in_any_kind_of_workbook_and_a_near_one_is_read(tmp_path):
    assert read(write_ods(tmp_path / "near.ods", 5)).cells["town"][0].as_py() == "Bern"
    with pytest.raises(InputError, match=r"more than 0\.3 GB .* stray cell"):
        read(write_ods(tmp_path / "far.ods", 60_000))


@pytest.mark.parametrize("row", [3, 3000])
@pytest.mark.parametrize("cell", ["Infinity", "-INF", "+inf", "1e39", "-1.5E+999", "-nan"])
@pytest.mark.parametrize("name", ["a.csv", "comma.csv", "a.parquet"])
def test_a_number_that_is_too_large_is_missing_wherever_it_stands(tmp_path, name, cell, row):
    frame = pd.concat([FRAME] * 31, ignore_index=True).assign(x=np.arange(3100) / 7)
    frame.loc[row, "x"] = float(cell)
    if name == "a.parquet":
        frame.to_parquet(tmp_path / name)
    else:
        frame["x"] = frame.x.astype(str).mask(frame.index == row, cell)
        text = frame.to_csv(index=False, sep=";")
        (tmp_path / name).write_text(text.replace(".", ",") if name == "comma.csv" else text)
    inputs = table.load(tmp_path / name, "y", "g").records.inputs
    assert np.flatnonzero(np.isnan(inputs)).tolist() == [row]
