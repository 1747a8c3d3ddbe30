"""Spares Hydra from parsing every YAML file again for each cell of a sweep."""

import pickle
from copy import copy, deepcopy
from functools import cache
from typing import Any, Self

from hydra.core.config_loader import ConfigLoader


def reading_once(loader: ConfigLoader) -> ConfigLoader:
    """A loader that composes what `loader` does, from the files as it first found them."""
    copied: Any = copy(loader)
    copied.repository = _Remembering(deepcopy(copied.repository))
    return copied


class _Remembering:
    """A config repository that reads each file once.

    Hydra changes what it is handed, so each request gets a copy of its own.
    """

    def __init__(self, repository: Any) -> None:
        self._repository = repository
        self._pickled = cache(lambda path: pickle.dumps(repository.load_config(path)))

    def load_config(self, config_path: str) -> Any:
        return pickle.loads(self._pickled(config_path))  # quicker than `deepcopy`

    def __getattr__(self, name: str) -> Any:
        return getattr(self._repository, name)

    def __deepcopy__(self, _: dict) -> Self:
        return self
