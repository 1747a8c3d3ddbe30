"""LFWA: the faces of Huang et al. 2007 with the attributes of Kumar et al. 2009."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairlab.data.builtin.downloads import RawFile
from fairlab.data.builtin.lfw_pictures import ARCHIVE, Copy, find_copy
from fairlab.data.pictures import Entry, Picture, decode_all
from fairlab.data.records import Dataset, Framing, Records, Schema
from fairlab.errors import InputError, suggest
from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import code_digest, digest, fingerprint
from fairlab.traits import declare

LABELS = RawFile(
    "lfwa/list_attr_LFWA.csv",
    "https://raw.githubusercontent.com/CristianoPatricio/SGAM/"
    "d2d3f3da13733058d059f4c60b2c2a06924f5208/data/LFWA/list_attr_LFWA.csv",
    "31fc87eccb978c753da7903e36c0063f8a1e0264ed8b0f81047ec967bebcb3a7",
)
LABEL_FILES = ("list_attr_lfwa.csv", "list_attr_lfwa.txt", "lfw_attributes.txt")
UNLABELLED = 90  # of LFW's 13,233 pictures; more than that, and the label file was cut short


@declare(yields="pictures")
def load(
    size: int = 48, crop: float = 128 / 250, label: str = "Smiling", group: str = "Male"
) -> Dataset:
    """Faces with any two attributes as label and group. A person is one identity."""
    framing, file = Framing(size, crop), _label_file()
    with file.checking() as path:
        key = digest(code_digest("data/builtin/lfwa_labels.py", "data/user"), fingerprint(path))
        table = cached("lfwa", key, lambda: _read_labels(path), subject="labels")
    (label, y), (group, a) = _attribute(table, label), _attribute(table, group)
    if label == group:
        raise InputError(f"dataset.label and dataset.group are both {label}. Change one of them.")
    groups = (f"not {group}", group)
    if group == "Male":  # as in the tables, group 1 is female
        group, groups, a = "gender", ("male", "female"), ~a
    names = table["pictures"].tolist()
    _, person = np.unique([name.rpartition("_")[0] for name in names], return_inverse=True)
    schema = Schema(label, (f"not {label}", label), group, groups, framing=framing)
    copy = find_copy()
    records = Records.of(schema, _pixels(copy, names, framing, file), y, a, person=person)
    aligned = (f"These are LFW's {copy.variant} pictures.",) * (copy.variant != "original")
    return Dataset(
        records,
        notes=statistics(records) + aligned,
        variant=copy.variant,
        identities=({"picture": table["pictures"]},),
        attributes=unrelated(table["values"][:, table["attributes"] != label], a),
    )


def unrelated(attributes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The columns of `attributes` (n, k) whose correlation with `group` (n,) is below 0.1."""
    covariance = (group - group.mean()) @ attributes / len(group)
    return attributes[:, np.abs(covariance) < 0.1 * group.std() * attributes.std(0)]


def statistics(records: Records) -> tuple[str, ...]:
    """Counts, ratios, the majority baseline and each group's rate, as lines of text."""
    (no, yes), groups = map(str.lower, records.schema.label_levels), records.schema.groups
    counts = np.bincount(2 * records.group + records.label, minlength=4).reshape(2, 2)
    rate = records.label.mean()
    return (
        f"{len(records):,} pictures of {len(np.unique(records.person)):,} people; "
        f"{rate:.1%} {yes}; majority baseline {max(rate, 1 - rate):.1%}",
        *(
            f"{name} ({total / len(records):.1%}): {ones:,} {yes}, {zeros:,} {no} "
            f"({ones / total:.1%} {yes})"
            for name, (zeros, ones), total in zip(groups, counts, counts.sum(1), strict=True)
            if total
        ),
    )


def _label_file() -> RawFile:
    present = {path.name.lower(): path.name for path in LABELS.path.parent.glob("*")}
    found = [replace(LABELS, name=f"lfwa/{present[n]}") for n in LABEL_FILES if n in present]
    return found[0] if found else LABELS


def _read_labels(path: Path) -> Arrays:
    from fairlab.data.builtin import (
        lfwa_labels,  # its imports are slow, and a cached load needs none
    )

    return lfwa_labels.read(path)


def _attribute(table: Arrays, asked: str) -> tuple[str, np.ndarray]:
    names = table["attributes"].tolist()
    for name, values in zip(names, table["values"].T, strict=True):
        if name.casefold() == str(asked).replace(" ", "_").casefold():
            return name, values
    raise InputError(f"LFWA has no attribute {asked!r}. {suggest(str(asked), names)}")


def _pixels(copy: Copy, names: list[str], framing: Framing, labels: RawFile) -> np.ndarray:
    """The named pictures, in that order."""

    def labelled(found: Iterable[tuple[str, Path | bytes]]) -> Iterator[Picture]:
        missing, unlabelled = {name: row for row, name in enumerate(names)}, 0
        for name, file in found:
            if name in missing:
                yield missing.pop(name), name, file
            else:
                unlabelled += 1
        if missing:
            raise InputError(
                f"{copy.place} lacks {len(missing):,} of the pictures in "
                f"{labels.path.name}, such as {min(missing)}. Replace it from {ARCHIVE.url}"
            )
        with labels.checking():
            if unlabelled > UNLABELLED:
                raise ValueError(f"{unlabelled:,} pictures have no labels")

    code = code_digest("data/builtin/lfwa.py", "data/builtin/lfw_pictures.py", "data/pictures.py")
    key = digest(code, names, framing, [fingerprint(path) for path in copy.files])
    entry = Entry("lfwa", key, subject=(copy.place, framing))
    return decode_all(labelled(copy.pictures()), len(names), framing, entry)
