"""German credit (Hofmann 1994): is an applicant a good credit risk?"""

from collections.abc import Sequence

from fairlab.data.builtin.common import AGE_BINS, Table, in_bins, load_table, read
from fairlab.data.builtin.downloads import UCI, RawFile
from fairlab.data.records import Dataset
from fairlab.traits import declare

FILE = RawFile(
    "german/german.data",
    f"{UCI}/statlog/german/german.data",
    "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
)
# The file has no header, so its columns go by their positions.
CHECKING, DURATION, AMOUNT, SAVINGS, STATUS, AGE, RISK = 0, 1, 4, 5, 8, 12, 20


@declare(yields="tables")
def load(group: str | Sequence[str] = "sex", protected_as_input: bool = True) -> Dataset:
    return load_table(_parse, [FILE], group, protected_as_input, offered=("sex", "age", "young"))


def _parse() -> Table:
    columns = {
        **dict.fromkeys([CHECKING, SAVINGS], str),
        **dict.fromkeys([DURATION, AMOUNT, AGE], float),
        STATUS: ("A91", "A92", "A93", "A94"),
        RISK: ("1", "2"),
    }
    raw = read(FILE, 1_000, columns, header=None, sep=r"\s+")
    female = raw[STATUS] == "A92"
    inputs = {
        "age": in_bins(raw[AGE], AGE_BINS),
        "savings": raw[SAVINGS],
        "checking": raw[CHECKING],
        "duration": raw[DURATION],
        "amount_in_thousands": raw[AMOUNT] / 1000,
        "sex": female.map({False: "male", True: "female"}),
    }
    return Table(inputs, raw[RISK] == "1", ("risk", "bad", "good"), female, raw[AGE])
