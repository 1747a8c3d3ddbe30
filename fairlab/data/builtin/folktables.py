"""The Census tasks of folktables (Ding, Hardt, Miller and Schmidt 2021), one source a region."""

import os
from collections.abc import Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np

from fairlab.data.builtin.common import AGE_BINS, HOURS_BINS, Table, in_bins, load_table
from fairlab.data.builtin.downloads import RawFile
from fairlab.data.records import Dataset
from fairlab.errors import InputError, suggest
from fairlab.seeds import stream
from fairlab.traits import declare

if TYPE_CHECKING:
    import pandas as pd

CENSUS = "https://www2.census.gov/programs-surveys/acs"
# Each region's postal code, followed by the FIPS code that names its file.
_REGIONS = """
    AL01 AK02 AZ04 AR05 CA06 CO08 CT09 DE10 FL12 GA13 HI15 ID16 IL17 IN18 IA19 KS20 KY21
    LA22 ME23 MD24 MA25 MI26 MN27 MS28 MO29 MT30 NE31 NV32 NH33 NJ34 NM35 NY36 NC37 ND38
    OH39 OK40 OR41 PA42 RI44 SC45 SD46 TN47 TX48 UT49 VT50 VA51 WA53 WV54 WI55 WY56 PR72
"""
FIPS = {region[:2]: region[2:] for region in _REGIONS.split()}

# The package's name for each task, then the label's name and its negative and positive level.
TASKS = {
    "income": ("ACSIncome", "income", "<=50K", ">50K"),
    "employment": ("ACSEmployment", "employed", "no", "yes"),
    "employment_filtered": ("ACSEmploymentFiltered", "employed", "no", "yes"),
    "public_coverage": ("ACSPublicCoverage", "public_coverage", "no", "yes"),
    "health_insurance": ("ACSHealthInsurance", "bought_insurance", "no", "yes"),
    "mobility": ("ACSMobility", "same_address", "no", "yes"),
    "travel_time": ("ACSTravelTime", "commute_minutes", "<=20", ">20"),
    "income_poverty_ratio": ("ACSIncomePovertyRatio", "income_to_poverty", ">=250%", "<250%"),
}
NUMBERS = {"AGEP", "WKHP", "PINCP", "JWMNP", "POVPIP"}  # all other columns are codes
# The columns that the Census Bureau has renamed, each with the year and its new name.
RENAMED = {"RELP": (2019, "RELSHIPP"), "JWTR": (2019, "JWTRNS"), "ST": (2023, "STATE")}
RACES = (
    *("White", "Black", "American Indian", "Alaska Native", "Other Native American", "Asian"),
    *("Pacific Islander", "Other", "Two or more"),
)


@declare(yields="tables")
def load(
    year: int = 2018,
    regions: Sequence[str] | None = None,
    max_rows: int | None = 5000,
    task: str = "income",
    columns: str = "reduced",
    group: str | Sequence[str] = "sex",
    protected_as_input: bool = True,
) -> Dataset:
    """A fixed sample of at most `max_rows` people from each region, whatever the run's seed."""
    asked = [regions] if isinstance(regions, str) else regions or FIPS
    names = tuple(dict.fromkeys(str(name).upper() for name in asked))
    if unknown := [name for name in names if name not in FIPS]:
        raise InputError(f"There is no region {unknown[0]!r}. {suggest(unknown[0], FIPS)}")
    if not isinstance(year, int) or year < 2014:
        raise InputError(f"dataset.year must be 2014 or later, not {year!r}.")
    if max_rows is not None and (not isinstance(max_rows, int) or max_rows < 1):
        raise InputError(f"dataset.max_rows must be 1 or more, or null for all, not {max_rows!r}.")
    if task not in tuple(TASKS):
        raise InputError(f"There is no task {task!r}. {suggest(str(task), TASKS)}")
    files = [_file(year, name) for name in names]
    options: dict[str, Any] = {"task": task, "year": year, "regions": names, "max_rows": max_rows}
    return load_table(_parse, files, group, protected_as_input, columns=columns, **options)


def _file(year: int, region: str) -> RawFile:
    name = f"psam_p{FIPS[region]}" if year >= 2017 else f"ss{year % 100}p{region.lower()}"
    # The pandemic cut the survey of 2020 short, and the Bureau published it as experimental.
    release = "experimental/2020/data/pums" if year == 2020 else f"data/pums/{year}"
    url = f"{CENSUS}/{release}/1-Year/csv_p{region.lower()}.zip"
    return RawFile(f"folktables/{year}/1-Year/{name}.csv", url)


def _parse(
    task: str, year: int, regions: tuple[str, ...], max_rows: int | None, columns: str
) -> Table:
    import folktables
    import pandas as pd

    problem_name, *label_names = TASKS[task]
    problem = getattr(folktables, problem_name)
    renamed = {old: new for old, (since, new) in RENAMED.items() if year >= since}
    originals = {new: old for old, new in renamed.items()}
    features = [renamed.get(name, name) for name in problem.features]
    filtered_by = ["PWGTP", "ESR"] if task == "travel_time" else ["PWGTP"]
    needed = list(dict.fromkeys([*features, problem.target, problem.group, *filtered_by]))
    parts = []
    for region in regions:
        people = _read(year, region, needed)
        # The package's filter turns missing values into 0, so it is only asked which rows it keeps.
        numbered = people.assign(**{problem.group: np.arange(len(people))})
        people = people.iloc[problem.df_to_numpy(numbered.rename(columns=originals))[2]]
        sample = stream(0, "sample", int(FIPS[region])).permutation(len(people))[:max_rows]
        parts.append(people.iloc[np.sort(sample)])
    raw = pd.concat(parts)
    inputs = {
        name: raw[name] if name in NUMBERS else raw[name].astype("Int64") for name in features
    }
    return Table(
        inputs if columns == "all" else dict(starmap(_reduced, inputs.items())),
        problem.target_transform(raw[problem.target]),
        label_names,
        female=raw.SEX == 2,
        age=raw.AGEP,
        race=raw.RAC1P.map(dict(enumerate(RACES, 1))),
        sources=regions,
        source=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
    )


def _reduced(name: str, values: "pd.Series") -> tuple[str, "pd.Series"]:
    """A column as the FLEA paper has it."""
    match name:
        case "AGEP":
            return "age", in_bins(values, AGE_BINS)
        case "WKHP":
            return "hours", in_bins(values, HOURS_BINS)
        case "OCCP":
            return "occupation", values // 1000
        case "POBP":
            return "born_in_us", values < 100
    return name, values


def _read(year: int, region: str, columns: list[str]) -> "pd.DataFrame":
    """Some of a file's 286 columns."""
    from pyarrow import csv

    wanted = csv.ConvertOptions(
        include_columns=columns,
        column_types=dict.fromkeys(columns, "float32"),
        null_values=["", " "],
    )
    with _file(year, region).checking() as path, path.open("rb") as file:
        # The blocks are small, because Arrow holds all columns of those that it reads ahead.
        with csv.open_csv(path, csv.ReadOptions(block_size=2**18), None, wanted) as blocks:
            people = blocks.read_pandas()
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n" or people.empty:
            raise ValueError("it ends before its last row does")
    return people
