"""From a sweep's overrides to each cell's settings."""

import itertools
import pickle
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from copy import deepcopy
from functools import cache
from math import prod
from typing import Any, NamedTuple

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf

from fairlab.errors import InputError
from fairlab.run.combinations import with_default_model
from fairlab.speed.garbage import without_collection
from fairlab.sweep.mistakes import absent_key
from fairlab.targets import Settings

MOST_CELLS = 200_000


class Point(NamedTuple):
    """One cell of the grid. Points sort into the sweep's order."""

    place: tuple[int, ...]  # its index along each axis
    overrides: tuple[str, ...]  # for Hydra
    settings: Settings  # which those give


class Grid:
    """The product of all swept values, the last varying fastest. A repeated key counts once.

    A setting applies to the cells that have it, and the others run once. If none has it, that is
    an error.

    Composing a config costs Hydra about as much as a small cell's training, so it is done once
    for each combination of config groups. Plain values, such as the seed, are set afterwards.
    """

    def __init__(self, arguments: Sequence[str], loader: ConfigLoader, config: DictConfig) -> None:
        self._loader, self._config = deepcopy(loader), config
        for source in self._loader.get_sources():
            source.load_config = _reading_once(source.load_config)  # type: ignore[method-assign]
        parser = OverridesParser.create(loader)
        overrides = {o.get_key_element(): o for o in parser.parse_overrides(list(arguments))}
        self.axes = {key: _choices(override) for key, override in overrides.items()}
        if len(self) > MOST_CELLS:
            raise InputError(f"The sweep has more than {MOST_CELLS:,} cells. Split it.")

        # A dictionary on the command line may overwrite any key, so it rules the short cut out.
        merges = any("{" in argument.replace("${", "") for argument in arguments)
        groups = {*loader.list_groups(""), *config.hydra.runtime.choices}
        self.swept = [key for key, choices in self.axes.items() if len(choices) > 1]
        self._plain = {
            key: [parser.parse_override(choice).value() for choice in self.axes[key]]
            for key in self.swept
            if not (merges or key[0] in "+~" or "/" in key or key.partition("@")[0] in groups)
        }

    def __len__(self) -> int:
        return prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[Point]:
        composed = {k: range(len(v)) for k, v in self.axes.items() if k not in self._plain}
        refusals: dict[str, list[Exception]] = defaultdict(list)
        applied: set[str] = set()
        for outer in itertools.product(*composed.values()):
            at = dict.fromkeys(self.axes, 0) | dict(zip(composed, outer, strict=True))
            config, absent = self._compose(at)
            for key, error in absent.items():
                refusals[key].append(error)
            applied |= at.keys() - absent
            if any(at[key] for key in absent):
                continue  # the same cells as with the key's first value
            plain = {key: values for key, values in self._plain.items() if key not in absent}
            for inner in itertools.product(*map(enumerate, plain.values())):
                for key, (index, value) in zip(plain, inner, strict=True):
                    at[key] = index
                    OmegaConf.update(config, key, value)
                yield Point(tuple(at.values()), self._overrides(at, absent), resolve(config))
        for key, errors in refusals.items():
            if key not in applied:
                raise max(errors, key=_neighbours)

    def _compose(self, at: dict[str, int]) -> tuple[DictConfig, dict[str, Exception]]:
        """A cell's config, and Hydra's error for each key that the cell doesn't have."""
        absent: dict[str, Exception] = {}
        while True:
            try:
                overrides = list(self._overrides(at, absent))
                config = self._loader.load_sweep_config(self._config, overrides)
            except ConfigCompositionException as error:
                if (key := absent_key(error)) is None or key not in at.keys() - absent:
                    raise
                absent[key] = error
            else:
                HydraConfig.instance().set_config(config)
                return without_hydra(config), absent

    def _overrides(self, at: dict[str, int], absent: Container[str]) -> tuple[str, ...]:
        return tuple(self.axes[key][index] for key, index in at.items() if key not in absent)


def without_hydra(config: DictConfig) -> DictConfig:
    """The config without Hydra's own section."""
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def resolve(config: DictConfig) -> Settings:
    """The settings as plain values, with every interpolation and the default model filled in."""
    settings: Any = OmegaConf.to_container(config, resolve=True)
    with without_collection():  # a trait is read off a class, whose import may bring torch
        return with_default_model(settings)


def _reading_once(load: Callable[[str], ConfigResult]) -> Any:
    """Spares Hydra from parsing a file for each cell. It changes what it gets, so that is a copy."""
    pickled = cache(lambda path: pickle.dumps(load(path)))  # quicker than `deepcopy`
    return lambda config_path: pickle.loads(pickled(config_path))


def _choices(override: Override) -> list[str]:
    """One override for each value that `override` sweeps over."""
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if not override.is_discrete_sweep():
        raise InputError(f"{override.input_line} has no list of values. Use a list or range().")
    values = dict.fromkeys(itertools.islice(override.sweep_string_iterator(), MOST_CELLS + 1))
    if not values:
        raise InputError(f"{override.input_line} matches nothing.")
    return [f"{override.get_key_element()}={value}" for value in values]


def _neighbours(error: Exception) -> int:
    """How many settings stand beside the refused one. With more, a better one can be suggested."""
    return len(getattr(error.__cause__, "parent_node", None) or ())
