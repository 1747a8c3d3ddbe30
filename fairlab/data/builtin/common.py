"""What the built-in tables share: strict parsing, groups, and a cache that loads without pandas."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from fairlab.data.bins import bin_names, binned
from fairlab.data.builtin.downloads import RawFile
from fairlab.data.records import JOIN, Column, Dataset, Records, Schema
from fairlab.errors import InputError, suggest
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import code_digest, digest, fingerprint

if TYPE_CHECKING:
    import pandas as pd

AGE_BINS = (0, 25, 35, 45, 55, 65, 99)
HOURS_BINS = (0, 20, 30, 40, 99)
# What the option `group` can name, and the inputs that record it, which the group replaces.
GROUPS = {"sex": "sex|gender|SEX"}
GROUPS |= dict.fromkeys(["race", "white"], "race|ethnicity|RAC.+")
GROUPS |= dict.fromkeys(["age", "young"], "age|age_cat|AGEP")


@dataclass(frozen=True)
class Table:
    """A parsed table. Its inputs of floats are numbers, and all others are categories."""

    inputs: Mapping[str, "pd.Series"]
    label: "pd.Series"
    label_names: Sequence[str]  # of the label itself, and of its negative and its positive level
    female: "pd.Series"
    age: "pd.Series"
    race: Any = None
    age_edges: tuple[int, int] = (26, 46)
    sources: tuple[str, ...] = ()
    source: np.ndarray | None = None


def load_table(
    parse: Callable[..., Table],
    files: Sequence[RawFile],
    group: str | Sequence[str],
    protected_as_input: bool,
    offered: Sequence[str] = tuple(GROUPS),
    **options: object,
) -> Dataset:
    """`parse(**options)` in its groups, stored until the files, the options or the code change."""
    several = isinstance(group, Sequence) and not isinstance(group, str) and len(group) > 0
    chosen = tuple(dict.fromkeys(map(str, group if several else [group])))
    if unknown := [name for name in chosen if name not in offered]:
        raise InputError(f"This table has no group {unknown[0]!r}. {suggest(unknown[0], offered)}")
    if (columns := options.get("columns", "reduced")) not in ("reduced", "all"):
        raise InputError(f"The option `columns` must be reduced or all, not {columns!r}.")

    def compute() -> Arrays:
        records = _records(parse(**options), chosen)
        arrays = {key: getattr(records, key) for key in ("inputs", "label", "group", "source")}
        return {**arrays, "schema": np.array(json.dumps(asdict(records.schema)))}

    name, subject = parse.__module__.rpartition(".")[2], (chosen, *options.values())
    modules = f"builtin/{name}", "builtin/common", "bins", "records"
    code = code_digest(*(f"data/{module}.py" for module in modules))
    key = digest(code, subject, [fingerprint(file.fetch()) for file in files])
    arrays = cached(name, key, compute, subject=subject)
    schema = Schema.from_dict(json.loads(arrays.pop("schema").item()))
    schema = replace(schema, group_is_input=protected_as_input, is_published=columns != "all")
    return Dataset(Records.of(schema, **arrays))


def read(file: RawFile, rows: int, columns: Mapping[Any, Any], **options: Any) -> "pd.DataFrame":
    """Some columns of a file that must have so many `rows`.

    `columns` gives each one, by name or position, a type or a tuple of its legal values.
    """
    import pandas as pd

    types = {name: str if isinstance(kind, tuple) else kind for name, kind in columns.items()}
    with file.checking() as path:
        frame = pd.read_csv(path, usecols=list(columns), dtype=types, **options)
        if len(frame) != rows:
            raise ValueError(f"it has {len(frame):,} rows instead of {rows:,}")
        for name, kind in columns.items():
            if isinstance(kind, tuple) and not (legal := frame[name].isin(kind)).all():
                raise ValueError(f"row {legal.argmin() + 1} has none of {', '.join(kind)}")
    return frame


def in_bins(values: "pd.Series", edges: Sequence[int]) -> "pd.Series":
    """Whole numbers in bins that include their upper edge. A baby's age of 0 is in the first."""
    import pandas as pd

    return pd.cut(values.clip(lower=1), edges)


def _records(table: Table, chosen: Sequence[str]) -> Records:
    """Among a category's levels, a missing value is one."""
    columns, matrix = [], []
    for name, values in table.inputs.items():
        if any(re.fullmatch(GROUPS[option], name) for option in chosen):
            continue
        levels = None
        if values.dtype.kind != "f":
            values, found = values.factorize(sort=True, use_na_sentinel=False)
            known = zip(found, found.notna(), strict=True)
            levels = tuple(str(level) if is_known else "" for level, is_known in known)
        columns.append(Column(name, levels))
        matrix.append(np.asarray(values, dtype=np.float32))
    names, parts, codes, edges = zip(*(_groups(table, option) for option in chosen), strict=True)
    groups, group = tuple(map(JOIN.join, product(*parts))), codes[0]
    if len(chosen) > 1:  # only the combinations that occur
        combination = np.ravel_multi_index(codes, list(map(len, parts)))
        occur, group = np.unique(combination, return_inverse=True)
        groups, edges = tuple(groups[place] for place in occur), ((),)
    label, *classes = table.label_names
    schema = Schema(label, tuple(classes), JOIN.join(names), groups, table.sources, tuple(columns))
    schema = replace(schema, group_edges=edges[0])
    return Records.of(schema, np.column_stack(matrix), table.label, group, table.source)


def _groups(table: Table, option: str) -> tuple[str, Sequence[str], Any, tuple[int, ...]]:
    """An attribute's name, its groups, each row's group, and the edges if they are bins."""
    if option == "sex":
        return "sex", ("male", "female"), table.female, ()
    if option == "white":
        return "white", ("white", "not white"), ~table.race.isin(["White", "Caucasian"]), ()
    if option == "race":
        codes, names = table.race.factorize(sort=True)
        return "race", names, codes, ()
    edges = table.age_edges[:1] if option == "young" else table.age_edges
    return "age", bin_names(edges), binned(table.age.to_numpy(), edges), edges
