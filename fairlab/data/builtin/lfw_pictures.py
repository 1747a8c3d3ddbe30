"""Reads LFW's pictures in the forms in which people have them: packed or not, aligned or not."""

import io
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairlab.data.builtin.downloads import RawFile
from fairlab.data.pictures import Entry, Picture, decode_all
from fairlab.data.records import Framing
from fairlab.errors import InputError
from fairlab.store.digests import code_digest, digest, fingerprint

ARCHIVE = RawFile(
    "lfwa/lfw.tgz",
    "https://ndownloader.figshare.com/files/5976018",
    "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
)
UNLABELLED = 90  # of LFW's 13,233 pictures; more than that, and the label file was cut short
# In order of preference. The publishers' names have a hyphen or an underscore.
_VARIANTS = {
    "original": "lfw",
    "funneled": "lfw[-_]funneled",
    "deepfunneled": "lfw[-_]deepfunneled",
}


def read_pictures(names: list[str], framing: Framing, labels: RawFile) -> tuple[np.ndarray, str]:
    """The pictures that `labels` names, in that order, and the variant that they are of."""
    variant, place, files = _find()

    def labelled() -> Iterator[Picture]:
        missing, unlabelled = {name: row for row, name in enumerate(names)}, 0
        for name, file in ((f.name, f) for f in files) if place.is_dir() else _unpack(place):
            if name in missing:
                yield missing.pop(name), name, file
            else:
                unlabelled += 1
        if missing:
            raise InputError(
                f"{place} lacks {len(missing):,} of the pictures in "
                f"{labels.path.name}, such as {min(missing)}. Replace it from {ARCHIVE.url}"
            )
        with labels.checking():
            if unlabelled > UNLABELLED:
                raise ValueError(f"{unlabelled:,} pictures have no labels")

    code = code_digest("data/builtin/lfw_pictures.py", "data/pictures.py")
    key = digest(code, names, framing, list(map(fingerprint, files)))
    return decode_all(
        labelled(), len(names), framing, Entry("lfwa", key, (place, framing))
    ), variant


def _find() -> tuple[str, Path, list[Path]]:
    """A variant, its archive or folder, and its files. Failing all, the original is downloaded."""
    home = ARCHIVE.path.parent
    for variant, name in _VARIANTS.items():
        for archive in sorted(home.glob(f"{name}.tgz")):
            return variant, archive, [archive]
        # Kaggle's download holds the folder inside another of its name.
        for folder in (*sorted(home.glob(name)), *sorted(home.glob(f"{name}/{name}"))):
            if files := sorted(folder.glob("*/[!.]*.jpg")):
                return variant, folder, files
    return "original", ARCHIVE.fetch(), [ARCHIVE.path]


def _unpack(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each picture's name and file. The archive is read in one pass, and stays packed."""
    from pyarrow import input_stream  # unpacks in large pieces, and leaves Python to the decoders

    packed = replace(ARCHIVE, name=f"lfwa/{path.name}")
    with packed.checking(), io.BufferedReader(input_stream(path, "gzip"), 2**22) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = member.name.rpartition("/")[2]
                is_picture = member.isfile() and name.endswith(".jpg") and name[0] != "."
                if is_picture and (file := archive.extractfile(member)):
                    yield name, file.read()
        stream.read()  # gzip checks its CRC only at the very end
