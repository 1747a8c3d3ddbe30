"""What the built-in tables share: strict parsing, bins, and a cache that loads without pandas."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fairlab.data.builtin.attributes import Attribute, intersect
from fairlab.data.builtin.downloads import RawFile
from fairlab.data.records import Column, Dataset, Records, Schema
from fairlab.errors import InputError
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import code_digest, digest, fingerprint

if TYPE_CHECKING:
    import pandas as pd

AGE_BINS = (0, 25, 35, 45, 55, 65, 99)
HOURS_BINS = (0, 20, 30, 40, 99)


def load_cached(
    name: str,
    files: Sequence[RawFile],
    parse: Callable[..., Records],
    *options: object,
    protected_as_input: bool,
) -> Dataset:
    """`parse(*options)`, stored until the files, the options or the module `name` change."""

    def compute() -> Arrays:
        records = parse(*options)
        arrays = {key: getattr(records, key) for key in ("inputs", "label", "group", "source")}
        return {**arrays, "schema": np.array(json.dumps(asdict(records.schema)))}

    modules = (f"data/builtin/{module}.py" for module in (name, "parsing", "attributes"))
    code = code_digest(*modules, "data/bins.py", "data/records.py")
    key = digest(code, options, [fingerprint(f.fetch()) for f in files])
    arrays = cached(name, key, compute, subject=options)
    schema = Schema.from_dict(json.loads(arrays.pop("schema").item()))
    return Dataset(Records.of(replace(schema, group_is_input=protected_as_input), **arrays))


def wants_all(columns: str) -> bool:
    """Whether the option `columns` asks for the raw columns, and not for the FLEA paper's."""
    if columns not in ("reduced", "all"):
        raise InputError(f"The option `columns` must be reduced or all, not {columns!r}.")
    return columns == "all"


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


def to_records(
    inputs: Mapping[str, "pd.Series"],
    *,
    label: "pd.Series",
    attributes: Mapping[str, Attribute],
    group: Sequence[str],
    source: np.ndarray | None = None,
    is_published: bool = True,
    **schema: Any,
) -> Records:
    """A table's records. Inputs of floats are numbers, and all others are categories.

    Among a category's levels, a missing value is one. The `attributes` that `group` names make the
    groups, and their columns are left out of the inputs.
    """
    protected = intersect([attributes[name] for name in group])
    columns, matrix = [], []
    for name, values in inputs.items():
        if name in protected.inputs:
            continue
        levels = None
        if values.dtype.kind != "f":
            values, found = values.factorize(sort=True, use_na_sentinel=False)
            known = zip(found, found.notna(), strict=True)
            levels = tuple(str(level) if is_known else "" for level, is_known in known)
        columns.append(Column(name, levels))
        matrix.append(np.asarray(values, dtype=np.float32))
    described = Schema(
        **schema,
        group_name=protected.name,
        groups=protected.groups,
        group_edges=protected.edges,
        columns=tuple(columns),
        is_published=is_published,
    )
    return Records.of(described, np.column_stack(matrix), label, protected.codes, source)
