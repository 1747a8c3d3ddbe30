"""Puts a mistake on the train command's line into a few words, with the remedy."""

import re

import yaml
from hydra.errors import ConfigCompositionException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from fairlab.errors import InputError, suggest
from fairlab.store.places import CONF
from fairlab.sweep.ablations import absent_key

# Hydra refuses some flags with a plain ValueError. These are its first words, and ours.
_FLAGS = {
    "Only one of --run": (
        "--cfg and --info show a single run. Leave out -m, and give each setting one value."
    ),
    "The --resolve flag": "--resolve needs --cfg, as in --cfg job --resolve.",
}


def config_groups() -> dict[str, list[str]]:
    """fairlab's config groups, each with its options."""
    folders = (path for path in sorted(CONF.iterdir()) if path.is_dir() and path.name != "hydra")
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders}


def explain_flags(error: Exception) -> str | None:
    """What to do about flags that Hydra refused, if that is what the error is about."""
    return next((ours for start, ours in _FLAGS.items() if str(error).startswith(start)), None)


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
        key = absent_key(error) if isinstance(error, ConfigCompositionException) else None
        if cause.full_key in config_groups() and key and "." in key:
            return _explain_unchosen(key)
        section, _, name = cause.full_key.rpartition(".")
        known = [str(key) for key in cause.parent_node or ()]
        known += [] if section else config_groups()
        return f"There is no setting {cause.full_key!r}. {suggest(name, known)}"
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
