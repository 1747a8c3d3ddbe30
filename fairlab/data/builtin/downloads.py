"""The built-in datasets' raw files: found in the data folder, or else downloaded into it."""

import os
import shutil
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fairlab.errors import InputError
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
        import requests

        pauses = list(PAUSES)
        while True:
            try:
                return self._download()
            except requests.HTTPError as error:
                status = getattr(error.response, "status_code", None)
                reason = f"the server answered {status}"
                pauses = pauses if status in _TEMPORARY else []
            except requests.RequestException as error:
                reason = f"the download failed ({type(error).__name__})"
            except (ValueError, KeyError, zipfile.BadZipFile, zlib.error):
                reason = "the download failed its checksum"
            except OSError as error:
                reason, pauses = f"its folder can't be written ({error.strerror})", []
            if not pauses:
                raise self._missing(reason)
            print(f"{self.name}: {reason}. Trying again in {pauses[0]:g} s.", file=sys.stderr)
            time.sleep(pauses.pop(0))

    def _download(self) -> Path:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)
        _make_folder(self.path.parent)
        with TemporaryDirectory(prefix=".", dir=self.path.parent) as scratch:
            file = pooch.retrieve(self.url, self.sha256, path=scratch, downloader=downloader)
            if self.url.endswith(".zip"):
                with zipfile.ZipFile(file) as archive:  # which checks its member's CRC
                    file = archive.extract(self.path.name, scratch)
            with suppress(OSError):  # some file systems have no modes
                Path(file).chmod(0o644)  # public data, which pooch leaves to its owner alone
            return Path(file).replace(self.path)

    @contextmanager
    def checking(self) -> Iterator[Path]:
        """Yield the path, and blame the file for whatever goes wrong in parsing it."""
        path = self.fetch()
        try:
            yield path
        except (ValueError, LookupError, EOFError, OSError, tarfile.TarError) as error:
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
