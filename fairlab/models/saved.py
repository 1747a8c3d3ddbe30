"""The saved model: a sealed zip archive of JSON and any network's weights. It holds no code."""

import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fairlab.data.withholding import without_pseudonyms
from fairlab.errors import InputError
from fairlab.fitting.fair_model import FairModel
from fairlab.models.trained import TrainedModel
from fairlab.store import stored_objects
from fairlab.store.cells import MODEL
from fairlab.store.files import atomic
from fairlab.store.seals import read_sealed, seal

FORMAT = 3
_FORMAT, _MODEL, _WEIGHTS = "format", "model.json", "weights.pt"


def save(model: TrainedModel, path: Path) -> None:
    if not model.needs_group:
        model = replace(model, schema=without_pseudonyms(model.schema))
    parts = {_FORMAT: str(FORMAT).encode(), _MODEL: stored_objects.dumps(model)}
    has_erasure = False  # which can show the rows that it was fitted to
    if not isinstance(model.predictor, FairModel):
        parts[_WEIGHTS], has_erasure = model.predictor.weights(), model.predictor.has_erasure
    try:
        with atomic(path, private=has_erasure) as scratch:
            with zipfile.ZipFile(scratch, "w") as archive:
                for name, contents in parts.items():
                    archive.writestr(zipfile.ZipInfo(name), contents)  # without the time
            seal(scratch)
    except OSError as error:
        raise InputError(
            f"{path} can't be written: {error.strerror}. Name a file on a disk with room."
        ) from error


def load(path: str | Path, *, trust: Collection[str] = ()) -> TrainedModel:
    """The model in a run's folder, or in a file that `FairClassifier.save` wrote.

    A network's backbone from outside fairlab must be named in `trust`.
    """
    given = Path(path).expanduser()
    if not (file := given / MODEL if given.is_dir() else given).is_file():
        raise InputError(
            f"There is no {file}. Give the folder of a finished run, or a saved model."
        )
    archive = zipfile.ZipFile(contents := read_sealed(file, "Copy or train it again."))
    if _FORMAT not in archive.namelist():
        from fairlab.models.released import read_model  # which needs torch

        return read_model(contents, file, trust)
    if int(archive.read(_FORMAT)) > FORMAT:
        raise InputError(f"{file} was written by a later fairlab. Upgrade fairlab to read it.")
    if _WEIGHTS not in archive.namelist():
        return stored_objects.loads(archive.read(_MODEL))
    from fairlab.models.network import Network

    model: TrainedModel = stored_objects.loads(archive.read(_MODEL))
    assert isinstance(model.predictor, Network)
    model.predictor.restore(archive.read(_WEIGHTS), trust)
    return model
