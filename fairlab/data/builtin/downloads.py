"""The built-in datasets' raw files: found in the data folder, or else downloaded into it."""

import os
import shutil
import sys
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fairlab.errors import InputError
from fairlab.store.files import atomic
from fairlab.store.places import data_folder

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
TIMEOUT = 30.0  # seconds of silence after which a download is given up
PAUSES = (1.0, 4.0, 15.0)  # seconds before each further attempt
_TEMPORARY = {408, 425, 429, 500, 502, 503, 504}  # after these statuses it is worth asking again


@dataclass(frozen=True)
class RawFile:
    """A publisher's file. The checksum guards only the download, since honest copies differ."""

    name: str  # its place inside the data folder
    url: str  # of the file itself, or of a zip archive that holds it
    sha256: str | None = None

    @property
    def path(self) -> Path:
        return data_folder() / self.name

    def fetch(self) -> Path:
        """The file's path, after downloading it if it isn't there."""
        if self.path.is_file():
            return self.path
        if os.environ.get("FAIRLAB_OFFLINE", "") not in ("", "0"):
            raise self._missing("FAIRLAB_OFFLINE is set")

        pauses = iter(PAUSES)
        while failure := self._download():
            reason, is_temporary = failure
            if not is_temporary or (pause := next(pauses, None)) is None:
                raise self._missing(reason)
            print(f"{self.name}: {reason}. Trying again in {pause:g} s.", file=sys.stderr)
            time.sleep(pause)
        return self.path

    def _download(self) -> tuple[str, bool] | None:
        """One attempt. If it fails, returns why, and whether another might succeed."""
        import pooch
        import requests

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)
        try:
            _make_folder(self.path.parent)
            with atomic(self.path) as scratch:
                place = {"fname": scratch.name, "path": scratch.parent}
                pooch.retrieve(self.url, self.sha256, downloader=downloader, **place)
                if self.url.endswith(".zip"):
                    _unzip(scratch, self.path.name)
                with suppress(OSError):  # some file systems have no modes
                    scratch.chmod(0o644)  # public data, which pooch leaves to its owner alone
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", "with an error")
            return f"the server answered {status}", status in _TEMPORARY
        except requests.RequestException as error:
            return f"the download failed ({type(error).__name__})", True
        except (ValueError, KeyError, zipfile.BadZipFile, zlib.error):
            return "the download failed its checksum", True
        except OSError as error:
            return f"its folder can't be written ({error.strerror})", False
        return None

    @contextmanager
    def checking(self) -> Iterator[Path]:
        """Yield the path, and blame the file for whatever goes wrong in parsing it."""
        path = self.fetch()
        try:
            yield path
        except (ValueError, LookupError, EOFError, OSError) as error:
            cause = str(error).replace(str(path), "it").strip().partition("\n")[0][:160]
            raise InputError(
                f"{path} is truncated or is not the expected file: {cause}\n"
                f"Delete it to have it downloaded again, or replace it from {self.url}"
            ) from error

    def _missing(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is missing, and {reason}.\n"
            f"Put it there from {self.url} or set FAIRLAB_DATA to a folder that holds {self.name}."
        )


def _make_folder(folder: Path) -> None:
    """Make a folder with the data folder's permissions, so that all who share that can use it."""
    if folder == data_folder():
        folder.mkdir(parents=True, exist_ok=True)
    elif not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        with suppress(OSError):
            shutil.copymode(folder.parent, folder)


def _unzip(path: Path, member: str) -> None:
    """Replace a zip archive with one of its members, which is checked against its CRC."""
    with (
        atomic(path) as scratch,
        zipfile.ZipFile(path) as archive,
        archive.open(member) as packed,
        scratch.open("wb") as unpacked,
    ):
        shutil.copyfileobj(packed, unpacked)
