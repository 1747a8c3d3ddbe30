"""Adult (Becker and Kohavi 1996): does a person in the 1994 US census earn over $50,000?"""

from collections.abc import Sequence

from fairlab.data.builtin import attributes
from fairlab.data.builtin.downloads import UCI, RawFile
from fairlab.data.builtin.parsing import (
    AGE_BINS,
    HOURS_BINS,
    in_bins,
    load_cached,
    read,
    to_records,
    wants_all,
)
from fairlab.data.records import Dataset, Records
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
    names = attributes.chosen(group)
    options = wants_all(columns), names
    return load_cached(
        "adult", [TEST, TRAIN], _parse, *options, protected_as_input=protected_as_input
    )


def _parse(all_columns: bool, group: Sequence[str]) -> Records:
    import pandas as pd

    layout = {"names": list(COLUMNS), "skipinitialspace": True, "comment": "|"}
    raw = pd.concat([read(TEST, 16_281, COLUMNS, **layout), read(TRAIN, 32_561, COLUMNS, **layout)])
    if all_columns:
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
    return to_records(
        inputs,
        label=raw.income.str.startswith(">"),
        attributes={
            **attributes.by_sex(raw.sex == "Female", "sex"),
            **attributes.by_race(raw.race, "race"),
            **attributes.by_age(raw.age, "age"),
        },
        group=group,
        is_published=not all_columns,
        label_name="income",
        label_levels=("<=50K", ">50K"),
    )
