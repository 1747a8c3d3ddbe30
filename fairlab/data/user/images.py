"""A user's own pictures: a folder, and a table of labels with a row for each picture."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from fairlab.data.pictures import Entry, decode_files
from fairlab.data.records import Dataset, Framing
from fairlab.data.user.labelled import as_dataset, keep_together, read_labelled
from fairlab.data.user.people import find_person_columns
from fairlab.data.user.picture_files import locate
from fairlab.data.user.pool import Paths
from fairlab.data.user.roles import Roles
from fairlab.data.user.sheets import Layout
from fairlab.errors import InputError
from fairlab.store.digests import code_digest, digest, fingerprint
from fairlab.traits import declare

_NO_PERSON = (
    "No column was named or found that says who is in each picture, so one person's pictures may "
    "land on both sides of a split and flatter the scores. Name such a column with the option "
    "`person`, or set that option to none if nobody appears twice."
)


@declare(yields="pictures", is_users=True)
def load(
    folder: str | Path,
    labels: Paths,
    target: str,
    protected: str | Sequence[str],
    file: str | None = None,
    source: str | None = None,
    positive: object = None,
    person: str | None = None,
    test: Paths | None = None,
    size: int = 48,
    crop: float = 1.0,
    columns: Sequence[str] | None = None,
    missing: object = None,
    sheet: str | None = None,
    encoding: str | None = None,
    weight: str | None = None,
    bins: int | Sequence[float] | None = None,
    categorical: str | Sequence[str] | None = None,
) -> Dataset:
    """The column `file` holds each picture's path, name or stem. The rest is as for a table."""
    roles = Roles(target, protected, source, person, positive, weight, bins, categorical)
    framing = Framing(size, crop)
    parts = read_labelled(labels, test, roles, Layout.of(columns, sheet, None, missing, encoding))
    schema = replace(parts[0].records.schema, framing=framing, picture_column=file)
    files = [locate(Path(folder).expanduser(), part.pool, file) for part in parts]
    if shared := test and set(files[0]).intersection(files[1]):
        raise InputError(
            f"{len(shared):,} test picture(s) are in training too, such as {min(shared)}. "
            "Remove them from one of the tables."
        )
    for place, (part, paths) in enumerate(zip(parts, files, strict=True)):
        # An edit replaces the copy that was cached for the same tables of labels.
        key = digest(code_digest("data/pictures.py"), framing, list(map(fingerprint, paths)))
        entry = Entry("images", key, ([str(file.absolute()) for file in part.pool.files], framing))
        parts[place] = part.having(schema=schema, inputs=decode_files(paths, framing, entry))
    # Two vendors may label one picture, or it may be there twice under different names.
    first: dict[bytes, int] = {}
    pictures = enumerate(picture for part in parts for picture in part.records.inputs)
    copies = np.array([first.setdefault(sha256(p).digest(), row) for row, p in pictures])
    taken = set(map(parts[0].pool.find, roles.columns))
    free = [name for name in parts[0].pool.cells.column_names if name not in taken]
    people = find_person_columns(parts, roles, copies, free)
    if roles.guesses_person and not people:
        parts[0] = parts[0].noting(_NO_PERSON)
    return as_dataset(keep_together(parts, copies, people))
