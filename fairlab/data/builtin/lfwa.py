"""LFWA: the faces of Huang et al. 2007 with the attributes of Kumar et al. 2009."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairlab.data.builtin.downloads import RawFile
from fairlab.data.builtin.lfw_pictures import read_pictures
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


@declare(yields="pictures")
def load(
    size: int = 48, crop: float = 128 / 250, label: str = "Smiling", group: str = "Male"
) -> Dataset:
    """Faces with any two attributes as label and group. A person is one identity."""
    framing, file = Framing(size, crop), _label_file()
    with file.checking() as path:
        key = digest(code_digest("data/builtin/lfwa.py", "data/user"), fingerprint(path))
        table = cached("lfwa", key, lambda: read_labels(path), subject="labels")
    (label, y), (group, a) = _attribute(table, label), _attribute(table, group)
    if label == group:
        raise InputError(f"dataset.label and dataset.group are both {label}. Change one of them.")
    groups = (f"not {group}", group)
    if group == "Male":  # as in the tables, group 1 is female
        group, groups, a = "gender", ("male", "female"), ~a
    names = table["pictures"].tolist()
    _, person = np.unique([name.rpartition("_")[0] for name in names], return_inverse=True)
    schema = Schema(label, (f"not {label}", label), group, groups, framing=framing)
    pixels, variant = read_pictures(names, framing, file)
    records = Records.of(schema, pixels, y, a, person=person)
    aligned = (f"These are LFW's {variant} pictures.",) * (variant != "original")
    return Dataset(
        records,
        notes=statistics(records) + aligned,
        variant=variant,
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


def read_labels(path: Path) -> Arrays:
    """`pictures` (n,) file names, `attributes` (k,) names, and `values` (n, k) bool.

    The layouts are a CSV file of 0 and 1, CelebA's list of -1 and 1, and Columbia's scores by
    person and picture number. In each, a value above 0 means yes.
    """
    # These imports are slow, and a cached load needs none of them.
    from fairlab.data.user.numeric import read_numbers
    from fairlab.data.user.pool import Pool
    from fairlab.data.user.sheets import Layout
    from fairlab.data.user.spelling import as_text

    pool = Pool.read([path], ["Male", "Smiling"], Layout())
    first, *attributes = pool.cells.column_names
    names = as_text(pool.cells[first]).to_pylist()
    if pool.has("imagenum"):
        numbers = read_numbers(pool, attributes.pop(0)).values
        names = [f"{name}_{number:04.0f}.jpg" for name, number in zip(names, numbers, strict=True)]
    pictures = [re.split(r"[/\\]", name)[-1].replace(" ", "_") for name in names]
    if not attributes or not all(name.endswith(".jpg") for name in pictures):
        raise ValueError("it should list a picture and its attributes in each row")
    if len(set(pictures)) < len(pictures):
        raise ValueError("it lists a picture twice")
    scores = np.column_stack([read_numbers(pool, name).values for name in attributes])
    for row, place in np.argwhere(np.isnan(scores)):
        raise ValueError(f"{pictures[row]} has no number for {attributes[place]}")
    return {
        "pictures": np.array(pictures),
        "attributes": np.array([name.replace(" ", "_") for name in attributes]),
        "values": scores > 0,
    }


def _attribute(table: Arrays, asked: str) -> tuple[str, np.ndarray]:
    names = table["attributes"].tolist()
    for name, values in zip(names, table["values"].T, strict=True):
        if name.casefold() == str(asked).replace(" ", "_").casefold():
            return name, values
    raise InputError(f"LFWA has no attribute {asked!r}. {suggest(str(asked), names)}")
