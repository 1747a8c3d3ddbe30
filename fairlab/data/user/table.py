"""A user's own table, read in the same way for the audit and for training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from fairlab.data.copies import find_copies
from fairlab.data.records import Dataset, Records
from fairlab.data.user import inputs
from fairlab.data.user.giveaways import giveaways
from fairlab.data.user.labelled import Labelled, as_dataset, keep_together, read_labelled
from fairlab.data.user.people import find_person_columns
from fairlab.data.user.pool import Paths
from fairlab.data.user.roles import Roles
from fairlab.data.user.sheets import Layout, listed
from fairlab.errors import InputError
from fairlab.traits import declare

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class TableDataset(Dataset):
    """`original.take(records.row)` gives any records' rows with all the columns of their files."""

    original: pa.Table = field(kw_only=True)
    has_decimal_commas: bool = field(kw_only=True)


@declare(yields="tables", is_users=True)
def load(
    path: Paths,
    target: str,
    protected: Names,
    source: str | None = None,
    positive: object = None,
    columns: Names = None,
    ignore: Names = None,
    person: str | None = None,
    test: Paths | None = None,
    protected_as_input: bool = False,
    numeric: Names = None,
    categorical: Names = None,
    missing: object = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    weight: str | None = None,
    bins: int | Sequence[float] | None = None,
    for_audit: bool = False,
    verbatim: bool = False,
) -> TableDataset:
    """Read files, a folder or a pattern. Without a `source` column, each file is a source.

    A table that is read `for_audit` may lack a protected attribute, and may have many classes.
    With `verbatim`, its `original` keeps the numbers of a text file as they were typed.

    Error messages send users to the options `positive`, `columns`, `ignore`, `categorical`,
    `missing`, `decimal`, `sheet`, `encoding`, `person` and `bins`, so a command that calls this
    should offer them all.
    """
    roles = Roles(target, protected, source, person, positive, weight, bins, categorical, for_audit)
    layout = Layout.of(columns, sheet, decimal, missing, encoding)
    if not verbatim and test is None:  # a test file's people are matched by their text
        layout = replace(layout, as_text=[*roles.columns, *roles.categorical])
    parts = read_labelled(path, test, roles, layout)
    pool, records = parts[0].pool, parts[0].records
    taken, ignored, numbers, categories = (
        set(map(pool.find, listed(names)))
        for names in (roles.columns, ignore, numeric, categorical)
    )
    free = [name for name in pool.cells.column_names if name not in taken]
    names = [name for name in free if name not in ignored]
    found, matrix, notes = inputs.infer(pool, names, numbers, categories, records.source)
    schema = replace(
        records.schema, columns=found, group_is_input=protected_as_input, decimal=decimal
    )
    parts[0] = parts[0].having(schema=schema, inputs=matrix)
    for held in parts[1:]:
        matrix, unseen = inputs.conform(held.pool, found)
        parts[1] = held.having(schema=schema, inputs=matrix)
        notes += tuple(f"Test file: {note}" for note in unseen)

    rows = Records.concatenate([part.records for part in parts]) if test else parts[0].records
    copies = find_copies(rows.inputs, rows.group)
    undeclared = [name for name in free if name not in numbers | categories]
    people = find_person_columns(parts, roles, copies, undeclared, ignored)
    parts = [_without_inputs(part, people) for part in keep_together(parts, copies, people)]
    return TableDataset(
        **vars(as_dataset(parts, *notes, *giveaways(parts[0].records))),
        original=parts[0].pool.cells,
        has_decimal_commas=any(marks.settled == "," for marks in pool.marks),
    )


def _without_inputs(part: Labelled, names: Collection[str]) -> Labelled:
    records, columns = part.records, part.records.schema.columns
    kept = [place for place, column in enumerate(columns) if column.name not in names]
    if len(kept) == len(columns):
        return part
    if not kept:
        raise InputError(f"{part.pool.files[0]} has no column to learn from but the person's.")
    schema = replace(records.schema, columns=tuple(columns[place] for place in kept))
    return part.having(schema=schema, inputs=records.inputs.take(kept, axis=1))
