"""Drug consumption (Fehrman, Muhammad, Mirkes, Egan and Gorban 2017): ever used cocaine?"""

from collections.abc import Sequence

from fairlab.data.builtin.common import Table, load_table, read
from fairlab.data.builtin.downloads import UCI, RawFile
from fairlab.data.records import Dataset
from fairlab.traits import declare

FILE = RawFile(
    "drugs/drug_consumption.data",
    f"{UCI}/00373/drug_consumption.data",
    "90b8cf500b07ad455baf9fe1dc519998c75a1df6d87f6bd7069176f0826ea8c1",
)
NUMBERS = (
    *("age", "gender", "education", "country", "ethnicity", "neuroticism", "extraversion"),
    *("openness", "agreeableness", "conscientiousness", "impulsiveness", "sensation_seeking"),
)
COCAINE, LAST = 20, 31  # positions of columns; the last is read to check that each row is whole
# The file has a number in place of each category. These keys are those numbers, in hundredths.
BAND_ENDS = {-95: 24, -8: 34, 50: 44, 109: 54, 182: 64, 259: 99}
ETHNICITIES = {
    **{-111: "Black", -50: "Asian", -32: "White", -22: "Mixed White/Black", 11: "Other"},
    **{13: "Mixed White/Asian", 191: "Mixed Black/Asian"},
}


@declare(yields="tables")
def load(group: str | Sequence[str] = "sex", protected_as_input: bool = True) -> Dataset:
    return load_table(_parse, [FILE], group, protected_as_input)


def _parse() -> Table:
    names = dict(enumerate(NUMBERS, start=1))
    usage = tuple(f"CL{level}" for level in range(7))
    columns = {**dict.fromkeys(names, float), COCAINE: usage, LAST: usage}
    raw = read(FILE, 1_885, columns, header=None).rename(columns=names)
    coded = (100 * raw[["age", "ethnicity"]]).round()
    age, race = coded.age.map(BAND_ENDS), coded.ethnicity.map(ETHNICITIES)
    label, levels = raw[COCAINE] != "CL0", ("cocaine", "never used", "used")
    return Table(dict(raw[list(NUMBERS)]), label, levels, raw.gender > 0, age, race, (25, 45))
