"""From a sweep's overrides to each cell's settings."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from math import prod
from typing import Any, NamedTuple

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError

from fairlab.errors import InputError
from fairlab.run.combinations import with_default_model
from fairlab.speed.garbage import without_collection
from fairlab.sweep.mistakes import explain_absent
from fairlab.targets import Settings

MOST_CELLS = 200_000


class Point(NamedTuple):
    """One cell of the grid. Points sort into the sweep's order."""

    place: list[int]  # its index along each axis
    overrides: list[str]  # for Hydra
    settings: Settings  # which those give


class Grid:
    """The product of all swept values, the last varying fastest. A repeated key counts once.

    Composing a config costs Hydra about as much as a small cell's training, so it is done once
    for each combination of config groups. Plain values, such as the seed, are set afterwards, in
    the cells that have them. If no cell has one, that is an error.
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
        groups = {*loader.list_groups(""), *config.hydra.runtime.choices}
        self._values = {
            key: [parser.parse_override(choice).value() for choice in choices]
            for key, choices in self.axes.items()
            if key.partition("@")[0] not in groups and _is_plain(key, choices)
        }

    def __len__(self) -> int:
        return prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[Point]:
        applied, errors = set[str](), dict[str, Exception]()
        for composed in self._places([key for key in self.axes if key not in self._values]):
            config = self._compose([self.axes[key][index] for key, index in composed.items()])
            for plain in self._places(list(self._values)):
                at, absent = composed | plain, set()
                for key, index in plain.items():
                    try:
                        OmegaConf.update(config, key, self._values[key][index])
                        applied.add(key)
                    except (ConfigAttributeError, ConfigKeyError) as error:
                        absent.add(key)
                        errors[key] = max(errors.get(key, error), error, key=_neighbours)
                overrides = [self.axes[key][at[key]] for key in self.axes if key not in absent]
                yield Point([at[key] for key in self.axes], overrides, resolve(config))
        for key in errors.keys() - applied:
            raise InputError(explain_absent(key, errors[key]))

    def _places(self, keys: list[str]) -> Iterator[dict[str, int]]:
        """Each combination of these axes' indices."""
        for indices in itertools.product(*(range(len(self.axes[key])) for key in keys)):
            yield dict(zip(keys, indices, strict=True))

    def _compose(self, overrides: list[str]) -> DictConfig:
        config = self._loader.load_sweep_config(self._config, overrides)
        HydraConfig.instance().set_config(config)
        return without_hydra(config)


def without_hydra(config: DictConfig) -> DictConfig:
    """The config without Hydra's own section. Like the whole, it refuses a key that it lacks."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.set_struct(own, True)
    return own


def resolve(config: DictConfig) -> Settings:
    """The settings as plain values, with every interpolation and the default model filled in."""
    settings: Any = OmegaConf.to_container(config, resolve=True)
    with without_collection():  # a trait is read off a class, whose import may bring torch
        return with_default_model(settings)


def _reading_once(load: Callable[[str], ConfigResult]) -> Any:
    """Spares Hydra from parsing a file for each cell. Each gets a copy, as Hydra changes it."""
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


def _is_plain(key: str, choices: list[str]) -> bool:
    """Whether each choice only replaces a value. A dictionary merges with the one before it."""
    merges = len(choices) > 1 and any("{" in choice.replace("${", "") for choice in choices)
    return not (merges or key[0] in "+~" or "/" in key)


def _neighbours(error: Exception) -> int:
    """How many settings stand beside the refused one. With more, a better one can be suggested."""
    return len(getattr(error, "parent_node", None) or ())
