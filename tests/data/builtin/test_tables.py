import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from fairlab.data.builtin import adult, compas, drugs, german
from fairlab.data.encoding import Encoder
from fairlab.errors import InputError

TABLES = {"adult": adult, "compas": compas, "drugs": drugs, "germancredit": german}
FILES = {adult: adult.TRAIN, compas: compas.FILE, drugs: drugs.FILE, german: german.FILE}


def bag(inputs, label, group):
    """The rows, whatever their order, the columns' order, and each column's origin and unit."""
    ranks = sorted((np.unique(column, return_inverse=True)[1] for column in inputs.T), key=np.sum)
    return Counter(map(bytes, np.column_stack([*ranks, label, group]).astype(np.int64)))


@pytest.mark.parametrize("name", TABLES)
def test_the_encoded_rows_are_those_of_the_flea_authors(real_data, shared, name):
    case = np.load(shared / "reference" / "flea-cases" / f"{name}-ID-s0.npz")
    theirs = [np.concatenate([case[part], case[f"{part}_test"]]) for part in "Xya"]
    records = TABLES[name].load().records
    inputs = Encoder.fit(records, with_group=True)(records.inputs, records.group)
    assert records.schema.group_is_input
    assert bag(inputs, records.label, records.group) == bag(*theirs)


@pytest.mark.parametrize("table", FILES)
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[: data.rindex(b"\n", 0, -200) + 1],
        lambda data: data.rstrip()[:-2],
        lambda data: b"<html>Not found</html>\n",
        lambda data: bytes(range(256)) * 9,
    ],
    ids=["empty", "halved", "last rows lost", "last row cut", "error page", "binary"],
)
def test_a_damaged_file_is_named_with_the_remedy(real_data, data_folder, table, damage):
    file = FILES[table]
    shutil.copytree((real_data / file.name).parent, file.path.parent, copy_function=shutil.copyfile)
    file.path.write_bytes(damage(file.path.read_bytes()))
    with pytest.raises(InputError, match=f"(?s){file.path.name} is truncated.*Delete it"):
        table.load()


def write_german(folder, risk):
    row = "A11 6 A34 A43 1169 A65 A75 4 A92 A101 4 A121 67 A143 A152 2 A173 1 A192 A201"
    (folder / "german").mkdir(exist_ok=True)
    (folder / german.FILE.name).write_text(f"{row} {risk}\n" * 1000)


def test_the_cache_follows_an_edit_that_keeps_size_and_date(data_folder):
    write_german(data_folder, 1)
    assert german.load().records.label.all()
    before = german.FILE.path.stat()
    write_german(data_folder, 2)
    os.utime(german.FILE.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not german.load().records.label.any()


def test_a_later_load_imports_no_parser(data_folder):
    write_german(data_folder, 1)
    schema = german.load().records.schema
    script = (
        "import sys; from fairlab.data.builtin import german, folktables, lfwa;"
        "print(german.load().records.schema, {'pandas', 'pyarrow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{schema} set()\n"


def test_a_missing_dataset_says_what_to_put_where(data_folder):
    with pytest.raises(InputError, match=r"(?s)german\.data is missing.*Put it there from https"):
        german.load()


def sizes(records):
    return dict(zip(records.schema.groups, np.bincount(records.group).tolist(), strict=True))


@pytest.mark.parametrize(
    ("table", "group", "published", "hidden"),
    [
        (adult, "race", {"White": 41_762, "Black": 4_685}, "race"),
        (adult, "white", {"white": 41_762, "not white": 7_080}, "race"),
        (compas, "race", {"African-American": 3_175, "Caucasian": 2_103}, "race"),
        (german, "young", {"under 26": 190, "26 and over": 810}, "age"),
        (drugs, "age", {"under 25": 643, "25 to under 45": 837, "45 and over": 405}, "age"),
        (drugs, "race", {"White": 1_720, "Black": 33, "Asian": 26}, "ethnicity"),
    ],
)
def test_another_group_has_its_known_sizes_and_trades_places_with_sex(
    real_data, table, group, published, hidden
):
    records = table.load(group=group).records
    assert published.items() <= sizes(records).items()
    before, after = ({c.name for c in r.schema.columns} for r in (table.load().records, records))
    assert before - after == {hidden} and after - before in ({"sex"}, {"gender"})


def test_an_intersection_is_the_combination_of_its_parts(real_data):
    both, *parts = (compas.load(group=g).records for g in (["sex", "race"], "sex", "race"))
    sex, race = (np.take(part.schema.groups, part.group) for part in parts)
    expected = [f"{one} \u00d7 {other}" for one, other in zip(sex, race, strict=True)]
    assert np.take(both.schema.groups, both.group).tolist() == expected
    assert not {"sex", "race"} & {column.name for column in both.schema.columns}


def test_all_of_adults_columns_are_there_but_the_sampling_weight(real_data):
    records = adult.load(columns="all", protected_as_input=False).records
    row = zip(records.schema.columns, records.inputs[16_281], strict=True)
    values = [column.levels[int(value)] if column.levels else value for column, value in row]
    assert values == [  # the first line of adult.data
        *(39, "State-gov", "Bachelors", 13, "Never-married", "Adm-clerical", "Not-in-family"),
        *("White", 2174, 0, 40, "United-States"),
    ]
    assert not records.schema.group_is_input and not records.schema.is_published


def test_a_group_that_a_table_lacks_is_refused_before_any_download(data_folder):
    with pytest.raises(InputError, match=r"no group 'race'.*sex, age, young"):
        german.load(group="race")
