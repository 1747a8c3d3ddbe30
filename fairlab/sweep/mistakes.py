"""Puts a mistake on the train command's line into a few words, with the remedy."""

import re
import sys
from collections.abc import Callable
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from fairlab.errors import InputError, suggest
from fairlab.store.places import CONF


def start_hydra(main: Callable[[], None]) -> None:
    """Call a `hydra.main`, which may be given `-m strategy=flea,pooled defense.combine=max`.

    That is no mistake, as a setting applies to the cells that have it. But before Hydra calls a
    sweeper, it applies every override with a single value to the default config, whose defense has
    no `combine`. It leaves a sweep to the sweeper, so this retries `defense.combine=choice(max)`.
    """
    try:
        main()
    except ValueError as error:  # which is how Hydra refuses some flags
        if str(error).startswith("Only one of --run"):
            sys.exit(
                "--cfg and --info show one run. Leave out -m, and give each setting one value."
            )
        if str(error).startswith("The --resolve flag"):
            sys.exit("--resolve needs --cfg, as in --cfg job --resolve.")
        raise
    except ConfigCompositionException as error:
        given = sys.argv
        restated = [_as_sweep(word, _absent_key(error)) for word in given]
        if restated == given:
            raise
        sys.argv = restated
        try:
            start_hydra(main)
        except ConfigCompositionException as second:
            if "--multirun" in str(second):  # it was a single run
                raise error from error.__cause__
            raise
        finally:
            sys.argv = given


def _as_sweep(word: str, key: str | None) -> str:
    name, _, value = word.partition("=")
    if (
        name != key
        or not value
        or OverridesParser.create().parse_override(word).is_sweep_override()
    ):
        return word
    return f"{key}=choice({value})"


def _absent_key(error: Exception) -> str | None:
    """The setting that Hydra could not override because the config has none of that name."""
    found = re.match(r"Could not override '(?!hydra\.)(.+)'\.\nTo append to your", str(error))
    return found[1] if found else None


def config_groups() -> dict[str, list[str]]:
    """fairlab's config groups, each with its options."""
    folders = (path for path in sorted(CONF.iterdir()) if path.is_dir() and path.name != "hydra")
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders}


def explain(error: Exception) -> str:
    """A mistake in the settings, without Hydra's search path or OmegaConf's node details."""
    cause = error.__cause__
    if isinstance(error, MissingConfigException) and error.options is not None:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        message = f"There is no {group} {name!r}. {suggest(name, error.options)}"
        if "launcher" in group:
            message += " Launchers are extras: fairlab[joblib], [ray], [slurm]."
        return message
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.full_key:
        return explain_absent(_absent_key(error) or cause.full_key, cause)
    if isinstance(error, OverrideParseException):
        return (
            f"Can't read {error.override!r}. Write key=value, and quote a value with unusual "
            "characters twice: \"key='a (b).csv'\"."
        )
    if isinstance(error, InputError):
        return str(error)
    if several := re.match(r"Ambiguous value for argument '(.*)'\n", str(error)):
        return (
            f"{several[1]} has several values. Add -m to sweep over them. For a list write "
            "key=[a,b], and for text with a comma \"key='a,b'\"."
        )
    details = ("    full_key", "    object_type", "    reference_type", "\t", "Config search path")
    text = f"{error}\n{cause if isinstance(cause, OmegaConfBaseException) else ''}"
    return "\n".join(line for line in text.splitlines() if line and not line.startswith(details))


def explain_absent(key: str, error: Any) -> str:
    """What is wrong with a setting, given OmegaConf's error about the first part that it lacks."""
    if error.full_key in config_groups() and "." in key:
        return _explain_unchosen(key)
    section, _, name = error.full_key.rpartition(".")
    known = [*map(str, error.parent_node or ()), *(() if section else config_groups())]
    return f"There is no setting {error.full_key!r}. {suggest(name, known)}"


def _explain_unchosen(key: str) -> str:
    """For a setting such as `model.leaves`, where no option of its group was chosen."""
    group, name, *_ = key.split(".")
    option_with: dict[str, str] = {}
    for option in config_groups()[group]:
        fields = yaml.safe_load((CONF / group / f"{option}.yaml").read_text(encoding="utf-8"))
        option_with = dict.fromkeys(fields or (), option) | option_with
    option_with.pop("defaults", None)
    if name in option_with:
        return f"To set {key}, choose the {group} too, as in {group}={option_with[name]}."
    remedy = suggest(name, option_with) if option_with else f"Write {group}=NAME."
    return f"There is no setting {key!r}. {remedy}"
