"""Builds what a `_target_` in the settings describes.

This does the work of Hydra's `instantiate` on plain dictionaries. Hydra's own would spend half of
a small run's time on wrapping them in OmegaConf's nodes again.
"""

import pkgutil
from collections.abc import Iterator
from functools import partial
from typing import Any

from fairlab.errors import InputError

Settings = dict[str, Any]


def build(spec: Any, **facts: Any) -> Any:
    """What `spec` describes. A key whose value is `???` gets the one of `facts` with its name."""
    if isinstance(spec, list):
        return [build(item, **facts) for item in spec]
    if not isinstance(spec, dict):
        return spec
    arguments = {key: build(value) for key, value in filled(spec, **facts).items()}
    if "_target_" not in arguments:
        return arguments
    name, deferred = arguments.pop("_target_"), arguments.pop("_partial_", False)
    target = _Configured(imported(name), *arguments.pop("_args_", ()), **arguments)
    return target if deferred else target()


def filled(spec: Any, **facts: Any) -> Any:
    """`spec` with each `???` replaced by the one of `facts` that has its key's name."""
    if not isinstance(spec, dict):
        return spec
    if unknown := [key for key, value in spec.items() if value == "???" and key not in facts]:
        raise InputError(f"The setting {unknown[0]!r} of {spec.get('_target_')} needs a value.")
    return {k: facts[k] if v == "???" else filled(v, **facts) for k, v in spec.items()}


def imported(name: str) -> Any:
    """The class or function with this dotted name."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Can't import {name}: {error}. Check the name, or install it.") from error


def trait(spec: Settings, name: str, default: Any = None) -> Any:
    """What the class or function that a `_target_` names declares."""
    try:
        return getattr(imported(spec["_target_"]), name, default)
    except Exception:  # a broken module is no refusal: the run fails on it, and records why
        return default


def targets_in(spec: Any) -> Iterator[str]:
    """Every `_target_`, at any depth."""
    if isinstance(spec, dict):
        if "_target_" in spec:
            yield str(spec["_target_"])
        spec = list(spec.values())
    for child in spec if isinstance(spec, list) else ():
        yield from targets_in(child)


class _Configured(partial):
    """A target with its settings, which reports one that it doesn't take as the user's mistake.

    Hydra doesn't check a key that is added with `+`, and a signature with `**options` can't either.
    """

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        try:
            return super().__call__(*arguments, **options)
        except TypeError as error:
            if any(f"unexpected keyword argument {key!r}" in str(error) for key in self.keywords):
                raise InputError(f"{error}. Correct that setting, or leave it out.") from error
            raise
