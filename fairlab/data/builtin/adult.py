"""Adult (Becker and Kohavi 1996): does a person in the 1994 US census earn over $50,000?"""

from collections.abc import Sequence

from fairlab.data.builtin.common import AGE_BINS, HOURS_BINS, Table, in_bins, load_table, read
from fairlab.data.builtin.downloads import UCI, RawFile
from fairlab.data.records import Dataset
from fairlab.traits import declare

TEST = RawFile(
    "adult/adult.test",
    f"{UCI}/adult/adult.test",
    "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
)
TRAIN = RawFile(
    "adult/adult.data",
    f"{UCI}/adult/adult.data",
    "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
)
COLUMNS = {
    "age": float,
    "workclass": str,
    "fnlwgt": float,
    "education": str,
    "education_num": float,
    "marital_status": str,
    "occupation": str,
    "relationship": str,
    "race": str,
    "sex": ("Male", "Female"),
    "capital_gain": float,
    "capital_loss": float,
    "hours_per_week": float,
    "native_country": str,
    "income": ("<=50K", ">50K", "<=50K.", ">50K."),
}


@declare(yields="tables")
def load(
    columns: str = "reduced", group: str | Sequence[str] = "sex", protected_as_input: bool = True
) -> Dataset:
    return load_table(_parse, [TEST, TRAIN], group, protected_as_input, columns=columns)


def _parse(columns: str) -> Table:
    import pandas as pd

    layout = {"names": list(COLUMNS), "skipinitialspace": True, "comment": "|"}
    raw = pd.concat([read(TEST, 16_281, COLUMNS, **layout), read(TRAIN, 32_561, COLUMNS, **layout)])
    if columns == "all":
        # `fnlwgt` is the survey's sampling weight. It says nothing that a new person could supply.
        inputs = dict(raw.drop(columns=["fnlwgt", "income"]))
    else:
        inputs = {
            "workclass": raw.workclass,
            "education": raw.education,
            "hours": in_bins(raw.hours_per_week, HOURS_BINS),
            "age": in_bins(raw.age, AGE_BINS),
            "born_in_us": raw.native_country == "United-States",
            "race": raw.race,
            "sex": raw.sex,
        }
    label, female = raw.income.str.startswith(">"), raw.sex == "Female"
    return Table(inputs, label, ("income", "<=50K", ">50K"), female, raw.age, raw.race)
