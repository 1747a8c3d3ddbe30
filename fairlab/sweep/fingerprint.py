"""What a cell's result depends on besides its settings: the data and the code."""

import ast
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fairlab.store.code import pipeline_digest, syntax_digest
from fairlab.store.digests import digest
from fairlab.targets import build, targets_in


class Fingerprints:
    """Hashes a cell's data and code, and remembers each dataset and package for the next cell."""

    def __init__(self) -> None:
        self._data: dict[str, str | None] = {}
        self._package_digest = cache(_package_digest)
        self._fairlab = pipeline_digest()

    def data(self, settings: dict[str, Any]) -> str | None:
        """A hash of the rows that the dataset's loader returns, or None if it fails."""
        key = repr(settings["dataset"])
        if key not in self._data:
            self._data[key] = None
            with suppress(Exception):  # the cell meets the same error, and records it
                self._data[key] = build(settings["dataset"]).digest
        return self._data[key]

    def code(self, settings: dict[str, Any]) -> str:
        """A hash of fairlab's source and of the packages that `_target_`s name."""
        packages = {target.partition(".")[0] for target in targets_in(settings)}
        return digest(self._fairlab, *map(self._package_digest, sorted(packages - {"torch"})))


def _package_digest(name: str) -> str:
    files = sorted(_own_files(name, set()))
    # Nobody edits the comments of an installed package, and parsing a large one takes seconds.
    return digest(*files) if all(map(_is_installed, files)) else syntax_digest(files)


def _is_installed(place: Path) -> bool:
    return any(part.endswith("-packages") for part in place.parts)


def _own_files(name: str, seen: set[str]) -> list[Path]:
    """A package's source files, and those of the uninstalled packages that they import."""
    is_named = not seen  # by a `_target_`, and not just imported by such a package
    seen.add(name)
    if name in ("fairlab", "__main__", *sys.stdlib_module_names) or not name.isidentifier():
        return []
    if (spec := find_spec(name)) is None:
        return []
    origins = spec.submodule_search_locations or [spec.origin or ""]
    places = [Path(place) for place in origins if place]
    installed = any(map(_is_installed, places))
    if installed and not is_named:
        return []
    files = [f for place in places for f in (place.rglob("*.py") if place.is_dir() else [place])]
    imported = set() if installed else {module for file in files for module in _imports(file)}
    for module in imported:
        if module not in seen:
            files += _own_files(module, seen)
    return files


def _imports(file: Path) -> set[str]:
    """The top-level packages that a source file imports."""
    modules: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules += (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.append(node.module)
    return {module.partition(".")[0] for module in modules}
