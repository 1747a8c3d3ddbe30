"""Writes fitted objects as JSON, and reads them back without running any code of the file's."""

import json
from dataclasses import asdict, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

Class = TypeVar("Class", bound=type)

_KINDS: dict[str, Any] = {}


def storable(kind: Class) -> Class:
    """Lets a dataclass be stored. Its name and its fields are then part of the saved format."""
    _KINDS[kind.__name__] = kind
    return kind


def dumps(value: Any) -> bytes:
    return json.dumps(value, default=_described).encode()


def loads(text: bytes) -> Any:
    """What `dumps` was given, with lists for its tuples."""
    return json.loads(text, object_hook=_built)


def _described(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"@": "array", "values": value.tolist()}
    assert is_dataclass(value) and not isinstance(value, type) and type(value).__name__ in _KINDS
    if hasattr(value, "from_dict"):
        return {"@": type(value).__name__} | asdict(value)
    return {"@": type(value).__name__} | {f.name: getattr(value, f.name) for f in fields(value)}


def _built(entries: dict[str, Any]) -> Any:
    if (name := entries.pop("@", None)) is None:
        return entries
    if name == "array":
        return np.array(entries["values"])
    kind = _KINDS[name]
    return kind.from_dict(entries) if hasattr(kind, "from_dict") else kind(**entries)
