"""The reference lists exactly the names, parameters, options, settings and defaults that exist."""

import argparse
import dataclasses
import inspect
import re
from functools import partial
from importlib import import_module
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import fairlab
from fairlab.evaluation.leakage import Leakage
from tests.docs.pages import ROOT, read

CONF = ROOT / "conf"
GROUPS = sorted(
    {str(f.parent.relative_to(CONF)) for f in CONF.glob("*/**/*.yaml")} - {"hydra/help"}
)

# Members without an underscore that only fairlab itself, or a subclass, has a use for.
INTERNAL = {
    "Degendering": {
        *("members", "objective", "finish", "finishes", "surgery", "own_losses", "replays"),
        *("shapes_features", "compares_sources", "grows_trees"),
        *("takes_classes", "is_solved", "finish_all"),
    },
    "FairDataModule": {
        *("dataset", "pool", "encoder", "tensors", "scored"),
        *("assumed_corrupted", "defense_seconds", "encoded", "member_rows"),
    },
    "GradientSurgery": {"backward", "gather", "weigh", "splits", "can_replay", "replay_call"},
}


def sections(page):
    """The text under each heading of the second level. The page's opening is under ""."""
    opening, *parts = re.split(r"(?m)^## (.*)\n", read(f"docs/reference/{page}.md"))
    return {"": opening} | {h.strip("`"): t for h, t in zip(parts[::2], parts[1::2], strict=True)}


def rows(text, first_heading):
    """The rows of the tables that begin with that column, as dictionaries by heading."""
    for table in re.findall(rf"(?m)^\| {first_heading} \|.*\n(?:\|.*\n)+", text):
        header, _, *body = ([c.strip() for c in r.split("|")[1:-1]] for r in table.splitlines())
        yield from (dict(zip(header, cells, strict=True)) for cells in body)


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def defaults_in(text, first_heading):
    return {
        name: row["Default"].strip("`")
        for row in rows(text, first_heading)
        for name in code_in(row[first_heading])
    }


PYTHON, COMMANDS, SETTINGS = map(sections, ("python", "commands", "settings"))
NAMES = [name for name in PYTHON if name]


def named(name):
    return resolve_name(name) if "." in name else getattr(fairlab, name)


def parameters_of(thing):
    """A class that passes `**options` on also takes its parent's parameters."""
    found = inspect.signature(thing).parameters.values()
    own = {p.name: shown(p.default) for p in found if p.kind is not p.VAR_KEYWORD}
    return own if len(own) == len(found) else parameters_of(thing.__base__) | own


def shown(default):
    if isinstance(default, partial):
        keywords = "".join(f", {key}={value}" for key, value in default.keywords.items())
        return f"partial({default.func.__name__}{keywords})"
    if default is inspect.Parameter.empty:
        return "required"
    return getattr(default, "__name__", repr(default))


def call_of(name, method):
    found = [p for p in inspect.signature(method).parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in found])}"


def example_of(name):
    """An instance, fitted if it is an estimator, or the record that a function returns."""
    if name == "measure_leakage":
        return Leakage(*dataclasses.fields(Leakage))
    rng = np.random.default_rng(0)
    X, group = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]), np.arange(300) % 2
    data = {"X": X, "y": X.a > 0, "sensitive_features": group}
    if name == "measure_fairness":
        return named(name)(X.a > 0, X.b > 0, sensitive_features=group)
    if name.endswith("Filter"):
        return named(name)(1).fit(**data, sources=np.arange(300) % 3)
    if name in ("Eraser", "FairClassifier"):
        return named(name)().fit(**data)
    if name == "GradientSurgery":
        return named(name)([])
    if name == "Degendering":
        return named(name)(torch.nn.Linear(2, 2), 2)
    (data := named(name)("toy_table")).setup()
    return data


def public_members(instance):
    """Those that fairlab adds to Lightning's, torch's and scikit-learn's, and the fitted ones."""
    ours = [c for c in type(instance).__mro__ if c.__module__.startswith("fairlab.")]
    theirs = {name for c in type(instance).__mro__ if c not in ours for name in dir(c)}
    declared = {name for c in ours for name in [*vars(c), *inspect.get_annotations(c)]}
    fitted = {name for name in vars(instance) if name.endswith("_")}
    added = (declared - theirs) | fitted
    return {name for name in added if not re.match(r"_|set_\w+_request", name)}


def test_every_public_name_has_a_section():
    assert {name for name in NAMES if "." not in name} == set(fairlab.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_the_parameters_and_their_defaults_are_the_codes(name):
    assert defaults_in(PYTHON[name], "Parameter") == parameters_of(named(name))


@pytest.mark.parametrize("name", sorted({*fairlab.__all__} - {"neighbours_kept", "load"}))
def test_the_methods_and_attributes_are_the_codes(name):
    instance = example_of(name)
    listed = [code for row in rows(PYTHON[name], "Member") for code in code_in(row["Member"])]
    members = {code.partition("(")[0]: code for code in listed}
    assert public_members(instance) - INTERNAL.get(name, set()) - set(members) == set()
    for member, code in members.items():
        value = getattr(instance, member)
        assert code == (call_of(member, value) if inspect.ismethod(value) else member)


def test_every_command_has_a_section():
    files = [f for f in ROOT.glob("fairlab/**/*.py") if '__name__ == "__main__"' in read(f)]
    files.remove(ROOT / "fairlab/data/user/workbook_child.py")  # which only fairlab starts
    commands = {f"fairlab.{f.parent.name if f.stem == '__main__' else f.stem}" for f in files}
    assert commands == {heading for heading in COMMANDS if heading.startswith("fairlab.")}


@pytest.mark.parametrize(
    "module", ["assess.__main__", "audit.__main__", "report.__main__", "predict", "example"]
)
def test_the_options_and_their_defaults_are_the_parsers(module, monkeypatch):
    def hand_over(parser, _):
        raise SystemExit(parser)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", hand_over)
    with pytest.raises(SystemExit) as stop:
        import_module(f"fairlab.{module}").main([])
    options = {
        (a.option_strings or [a.dest])[-1]: "required" if a.required else str(a.default or "")
        for a in stop.value.code._actions
        if a.dest != "help"
    }
    assert defaults_in(COMMANDS[f"fairlab.{module.partition('.')[0]}"], "Option") == options


def test_the_environment_variables_are_the_codes():
    source = "".join(map(read, ROOT.glob("fairlab/**/*.py")))
    listed = {row["Variable"] for row in rows(COMMANDS["Environment variables"], "Variable")}
    assert listed == {f"`{name}`" for name in re.findall(r"FAIRLAB_\w+", source)}


def load(file):
    """A config file's `defaults` list, and its keys with their values as they are written."""
    text, group = read(file), ".".join(file.relative_to(CONF).parent.parts)
    fields = yaml.load(text, yaml.BaseLoader)
    defaults, keys = fields.pop("defaults", []), {}
    for parent in (file.with_stem(entry) for entry in defaults if isinstance(entry, str)):
        keys |= load(parent)[1] if parent.exists() else {}
    is_global = not group or text.startswith("# @package _global_")
    return defaults, keys | dict(flattened(fields, "" if is_global else f"{group}."))


def flattened(fields, prefix):
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        elif key not in ("_target_", "_partial_") and prefix != "run.":
            text = f"[{', '.join(value)}]" if isinstance(value, list) else value or '""'
            yield prefix + key, re.sub(r"^(outputs/.*?)\$\{.*", r"\1…", text)


def choices_in(defaults):
    return [choice for entry in defaults if isinstance(entry, dict) for choice in entry.items()]


def keys_in(text, options):
    """(option, key, default) for each entry of the tables of keys.

    A row may list several keys or several options, with one default for each or one for all. Or
    the table has a column of defaults for each option.
    """
    for row in rows(text, "Key"):
        keys = code_in(row["Key"])
        if "Default" not in row:
            yield from ((option, *keys, *code_in(row[f"`{option}`"])) for option in options)
            continue
        cell, defaults = row.get("Options", "all"), code_in(row["Default"])
        chosen = code_in(cell)
        if cell.startswith("all"):
            chosen = [option for option in options if option not in chosen]
        for i, option in enumerate(chosen):
            for j, key in enumerate(keys):
                place = 0 if len(defaults) == 1 else j if len(keys) > 1 else i
                yield option, key, defaults[place]


def test_the_general_settings_and_their_defaults_are_the_configs():
    defaults, keys = load(CONF / "config.yaml")
    assert {key: value for _, key, value in keys_in(SETTINGS["General settings"], [""])} == keys
    groups = {group: option for group, option in choices_in(defaults) if "hydra" not in group}
    assert defaults_in(SETTINGS[""], "Group") == groups
    assert sorted(set(SETTINGS) - {"", "General settings"}) == GROUPS


@pytest.mark.parametrize("group", GROUPS)
def test_a_groups_options_and_keys_and_their_defaults_are_the_configs(group):
    files = {file.stem: load(file) for file in (CONF / group).glob("*.yaml")}
    chosen = {
        option: {f"{g.partition('/')[2]}={o}" for g, o in choices_in(defaults) if "override" in g}
        for option, (defaults, _) in files.items()
    }
    assert chosen == {
        option: set(code_in(row.get("It chooses", "").replace("NAME", option)))
        for row in rows(SETTINGS[group], "Option")
        for option in code_in(row["Option"])
    }
    if group != "experiment":  # which only gives values to the other settings
        entries = {(option, *item) for option, (_, keys) in files.items() for item in keys.items()}
        assert set(keys_in(SETTINGS[group], files)) == entries
