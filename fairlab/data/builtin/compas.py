"""COMPAS (Angwin, Larson, Mattu and Kirchner 2016): is a defendant rearrested within two years?"""

from collections.abc import Sequence

from fairlab.data.builtin.common import Table, load_table, read
from fairlab.data.builtin.downloads import RawFile
from fairlab.data.records import Dataset
from fairlab.traits import declare

FILE = RawFile(
    "compas/compas-scores-two-years.csv",
    "https://raw.githubusercontent.com/propublica/compas-analysis/"
    "bafff5da3f2e45eca6c2d5055faad269defd135a/compas-scores-two-years.csv",
    "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d",
)


@declare(yields="tables")
def load(group: str | Sequence[str] = "sex", protected_as_input: bool = True) -> Dataset:
    return load_table(_parse, [FILE], group, protected_as_input)


def _parse() -> Table:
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
    raw = raw.assign(race=raw.race.replace(["Asian", "Native American"], "Other"))
    inputs = dict(raw[["c_charge_degree", "age_cat", "race", "priors_count", "sex"]])
    label, female = raw.two_year_recid == "1", raw.sex == "Female"
    return Table(inputs, label, ("two_year_recid", "0", "1"), female, raw.age, raw.race)
