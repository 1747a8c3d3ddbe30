"""Hashes source code by its statements, so that comments, docstrings and layout don't count."""

import ast
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from fairlab.store.cache import cached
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


def syntax_digest(files: Sequence[Path]) -> str:
    """A hash of the files' statements. It is cached, since parsing a package takes a while."""
    sources = [file.read_bytes() for file in files]

    def compute() -> dict[str, np.ndarray]:
        return {"digest": np.array(digest(*map(_statements, sources)))}

    return cached("code", digest(*sources), compute, subject=list(files))["digest"].item()


def _statements(source: bytes) -> str | bytes:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _does_nothing(statement)]
    return ast.unparse(tree)


def _does_nothing(statement: ast.AST) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass)
