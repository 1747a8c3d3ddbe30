"""COMPAS (Angwin, Larson, Mattu and Kirchner 2016): is a defendant rearrested within two years?"""

from collections.abc import Sequence

from fairlab.data.builtin import attributes
from fairlab.data.builtin.downloads import RawFile
from fairlab.data.builtin.parsing import load_cached, read, to_records
from fairlab.data.records import Dataset, Records
from fairlab.traits import declare

FILE = RawFile(
    "compas/compas-scores-two-years.csv",
    "https://raw.githubusercontent.com/propublica/compas-analysis/"
    "bafff5da3f2e45eca6c2d5055faad269defd135a/compas-scores-two-years.csv",
    "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d",
)


@declare(yields="tables")
def load(group: str | Sequence[str] = "sex", protected_as_input: bool = True) -> Dataset:
    names = attributes.chosen(group)
    return load_cached("compas", [FILE], _parse, names, protected_as_input=protected_as_input)


def _parse(group: Sequence[str]) -> Records:
    columns = {
        **dict.fromkeys(["c_charge_degree", "age_cat", "race", "score_text"], str),
        **dict.fromkeys(["days_b_screening_arrest", "is_recid", "priors_count", "age"], float),
        "sex": ("Male", "Female"),
        "two_year_recid": ("0", "1"),
    }
    raw = read(FILE, 7_214, columns)
    raw = raw[  # ProPublica's own filter
        raw.days_b_screening_arrest.between(-30, 30)
        & (raw.is_recid != -1)
        & (raw.c_charge_degree != "O")
        & raw.score_text.notna()
    ]
    race = raw.race.replace(["Asian", "Native American"], "Other")
    return to_records(
        {
            "c_charge_degree": raw.c_charge_degree,
            "age_cat": raw.age_cat,
            "race": race,
            "priors_count": raw.priors_count,
            "sex": raw.sex,
        },
        label=raw.two_year_recid == "1",
        attributes={
            **attributes.by_sex(raw.sex == "Female", "sex"),
            **attributes.by_race(race, "race", white="Caucasian"),
            **attributes.by_age(raw.age, "age_cat"),
        },
        group=group,
        label_name="two_year_recid",
        label_levels=("0", "1"),
    )
