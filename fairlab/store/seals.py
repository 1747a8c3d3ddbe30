"""A checksum at the end of a zip archive, where it disturbs no reader of the archive."""

import hashlib
import io
import zipfile
from pathlib import Path

from fairlab.errors import InputError

_MARK = b"fairlab sha256 "
_LENGTH = len(_MARK) + 64


def seal(path: Path) -> None:
    """Make the hash of everything before it the archive's comment, which must be empty."""
    with path.open("r+b") as file:
        file.seek(-2, io.SEEK_END)
        file.write(_LENGTH.to_bytes(2, "little"))
        file.seek(0)
        file.write(_MARK + hashlib.file_digest(file, "sha256").hexdigest().encode())


def read_sealed(path: Path, remedy: str) -> io.BytesIO:
    """The contents of a whole archive. One without a seal has only zip's checksums to go by."""
    contents = io.BytesIO(whole := path.read_bytes())
    body, end = memoryview(whole)[:-_LENGTH], whole[-_LENGTH:]
    try:
        archive = zipfile.ZipFile(contents)
        if archive.comment or _MARK in end:
            is_whole = end == _MARK + hashlib.sha256(body).hexdigest().encode()
        else:
            is_whole = not (archive.testzip() or any(f.external_attr for f in archive.filelist))
    except Exception:  # a flipped bit can make the archive's reader fail in any way
        is_whole = False
    if not is_whole:
        raise InputError(f"{path} is damaged or not fairlab's. {remedy}")
    contents.seek(0)
    return contents
