"""Hashes source code by its statements, so that comments, docstrings and layout don't count."""

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fairlab.store.cache import Arrays, cached
from fairlab.store.digests import digest
from fairlab.store.places import PACKAGE

# The parts of the package whose names begin like these have no say in a run's result.
_COMMANDS = "assess", "audit", "example", "predict", "report", "sweep", "train.py"
_WITHOUT_SAY = *_COMMANDS, "output", "conf", "_"


@cache
def pipeline_digest() -> str:
    """A hash of all of fairlab's source that has a say in a run's result."""
    files = sorted(PACKAGE.rglob("*.py"))
    return syntax_digest(
        [file for file in files if not file.relative_to(PACKAGE).parts[0].startswith(_WITHOUT_SAY)]
    )


class CodeDigests:
    """Hashes fairlab and the packages that `_target_`s name, and reads each package only once."""

    def __init__(self) -> None:
        self._package_digest = cache(_package_digest)

    def __call__(self, targets: Iterable[str]) -> str:
        packages = {target.partition(".")[0] for target in targets} - {"torch"}
        return digest(pipeline_digest(), *map(self._package_digest, sorted(packages)))


def syntax_digest(files: Sequence[Path]) -> str:
    """A hash of the files' statements. It is cached, since parsing a package takes a while."""
    sources = [file.read_bytes() for file in files]

    def compute() -> Arrays:
        return {"digest": np.array(digest(*map(_statements, sources)))}

    return cached("code", digest(*sources), compute, subject=list(files))["digest"].item()


def _statements(source: bytes) -> str | bytes:
    try:
        return ast.unparse(_without_docstrings(ast.parse(source)))
    except (SyntaxError, ValueError):
        return source


def _without_docstrings(node: ast.AST) -> ast.AST:
    if isinstance(body := getattr(node, "body", None), list):
        body[:] = [_without_docstrings(child) for child in body if not _does_nothing(child)]
    return node


def _does_nothing(statement: ast.AST) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass)


def _package_digest(name: str) -> str:
    """A hash of a package, and if it is the user's own, of their packages that it imports."""
    files, seen = _sources_of(name, or_installed=True), {name}
    # Nobody edits the comments of an installed package, and parsing a large one takes seconds.
    if all(map(_is_installed, files)):
        return digest(*sorted(files))
    for file in files:  # which grows as imports are found
        for package in {module.partition(".")[0] for module in _imports(file)} - seen:
            seen.add(package)
            files += _sources_of(package, or_installed=False)
    return syntax_digest(sorted(files))


def _sources_of(package: str, *, or_installed: bool) -> list[Path]:
    is_known = package in ("fairlab", "__main__", *sys.stdlib_module_names)
    if is_known or not package.isidentifier() or (spec := find_spec(package)) is None:
        return []
    origins = map(Path, filter(None, spec.submodule_search_locations or [spec.origin or ""]))
    places = [place for place in origins if or_installed or not _is_installed(place)]
    return [f for place in places for f in (place.rglob("*.py") if place.is_dir() else [place])]


def _is_installed(place: Path) -> bool:
    return any(part.endswith("-packages") for part in place.parts)


def _imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
