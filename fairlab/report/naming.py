"""Short names that tell unlike runs apart, and that make an axis of a swept number."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from pathlib import PurePosixPath
from typing import Any, Self

from fairlab.store.settings import method_name

PAPER_ADVERSARIES = (
    *("identity", "flip_protected", "flip_label", "flip_both", "shuffle_protected"),
    *("overwrite_protected", "overwrite_label", "resample_protected"),
    *("random_anchor_0", "random_anchor_1", "random"),
)
_FIRST = ("pooled", "smile_only", "plain", "naive_adv", "pcgrad", *PAPER_ADVERSARIES)
_RANKS = {name: rank - len(_FIRST) for rank, name in enumerate(_FIRST)} | {"oracle": 1}
_CHOICES = ("version", "run.")  # a label gives the value of these settings without their name
_FOLLOWERS = ("defense.", "learner.", "model.", "data")  # these often follow from other settings

FlatSettings = Mapping[str, Hashable]


@dataclass(frozen=True)
class Label:
    """A study, a method or an adversary. Those of one `family` differ only along the `axes`."""

    name: str  # as the command line spells it
    family: str
    axes: tuple[tuple[str, float], ...] = ()  # (setting, value)

    def __str__(self) -> str:
        return f"{self.family} at {self.place}" if self.axes else self.family

    @property
    def place(self) -> str:
        """Where it lies along its axes, such as "weight=0.5"."""
        return ", ".join(f"{short(key)}={value:.12g}" for key, value in self.axes)

    @property
    def spoken(self) -> str:
        """An adversary in words, such as "flip label" or "no attack"."""
        return "no attack" if self.name == "identity" else str(self).replace("_", " ")

    @cached_property
    def order(self) -> tuple:
        """Methods without a defense come first and the oracle last, and adversaries as in FLEA."""
        return [(_RANKS.get(word, 0), word) for word in self.name.split()], self.family, self.axes

    def __lt__(self, other: object) -> bool:
        return self.order < other.order if isinstance(other, Label) else NotImplemented

    def without(self, axis: str | None) -> Self:
        return replace(self, axes=tuple(pair for pair in self.axes if pair[0] != axis))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """`names` may hold the whole family, or the name with which it begins."""
        family = names.get(self.name, self.name) + self.family.removeprefix(self.name)
        return replace(self, family=names.get(self.family, family))


def short(key: str) -> str:
    """The word for a setting in a label."""
    return "sources" if key == "sources.count" else key.rpartition(".")[2]


def in_words(key: str) -> str:
    """A setting as it stands in a caption, such as "fairness weight"."""
    return "number of sources" if key == "sources.count" else re.sub("[._]", " ", key)


def label(
    names: Iterable[str],
    settings: Sequence[FlatSettings],
    within: Iterable[Label | None] = repeat(None),
    most_axes: int | None = 1,
) -> list[Label]:
    """A label for each of `names`, with enough of its `settings` to tell it from its namesakes.

    Namesakes are those of the same name `within` the same study. Up to `most_axes` of the numbers
    in which they differ become axes.
    """
    runs = list(zip(names, within, (tuple(own.items()) for own in settings), strict=False))
    namesakes = defaultdict(list)
    for run in dict.fromkeys(runs):
        namesakes[run[:2]].append(run)
    labels: dict[tuple, Label] = {}
    for (name, _), own in namesakes.items():
        labels |= zip(own, _tell_apart(name, [dict(run[2]) for run in own], most_axes), strict=True)
    return [labels[run] for run in runs]


def dataset_name(settings: Mapping[str, Any]) -> str:
    """A user's table goes by its file's name."""
    path = settings.get("dataset.path")
    stem = PurePosixPath(path).stem if isinstance(path, str) and "*" not in path else ""
    return stem or settings["run.dataset"]


def method_names(choices: Sequence[dict[str, str]]) -> list[str]:
    """Strategies' names, unless an override of the defense or learner has made them untrue."""
    defended = {run["learner"] for run in choices if run["defense"] != "none"}
    untrue = {run["strategy"] for run in choices if method_name(run) != run["strategy"]}

    def name(run: dict[str, str]) -> str:
        if run["learner"] not in defended:
            return run["learner"] if run["strategy"] in untrue else run["strategy"]
        if method_name(run) == run["strategy"]:
            return run["strategy"]
        return f"{'pooled' if run['defense'] == 'none' else run['defense']} + {run['learner']}"

    return list(map(name, choices))


def with_strength(attack: Label, strength: float) -> Label:
    """A weakened attack says so, even where no run has another strength."""
    if strength == 1 or "strength=" in str(attack):
        return attack
    return replace(attack, family=f"{attack.family} (strength={strength})")


def _tell_apart(name: str, variants: Sequence[FlatSettings], most_axes: int | None) -> list[Label]:
    """A label for each variant. If short ones would coincide, the settings are spelt in full."""
    keys = _telling_keys(variants)
    values = {key: {v[key] for v in variants if _is_number(v.get(key))} for key in keys}
    swept = [key for key in keys if len(values[key]) > 1]
    swept.sort(key=lambda key: (not key.startswith("fairness."), -len(values[key])))

    def labelled(variant: FlatSettings) -> Label:
        along = [key for key in swept if _is_number(variant.get(key))][:most_axes]
        fixed = [_spelt(key, variant[key]) for key in keys if key in variant and key not in along]
        family = f"{name} ({', '.join(fixed)})" if fixed else name
        return Label(name, family, tuple((key, variant[key]) for key in along))  # type: ignore[misc]

    labels = _one_kind_a_family(list(map(labelled, variants)))
    if len(set(map(str, labels))) == len({tuple(map(v.get, keys)) for v in variants}):
        return labels
    in_full = (", ".join(f"{key}={v.get(key)!r}" for key in keys) for v in variants)
    return [Label(name, f"{name} ({text})") for text in in_full]


def _one_kind_a_family(labels: list[Label]) -> list[Label]:
    """A sweep over one setting, a sweep over another, and a run with neither are three families."""
    kinds = [(one.family, " and ".join(short(key) for key, _ in one.axes)) for one in labels]
    curves = Counter(family for family, along in set(kinds) if along)
    distinct = []
    for one, (family, along) in zip(labels, kinds, strict=True):
        if along and curves[family] > 1:
            one = replace(one, family=f"{family} by {along}")
        elif not along and curves[family]:
            one = replace(one, family=f"{family} (default)")
        distinct.append(one)
    return distinct


def _telling_keys(variants: Sequence[FlatSettings]) -> list[str]:
    """Keys that tell the variants apart, leaving out those that merely follow from earlier ones."""

    def precedence(key: str) -> tuple[bool, ...]:
        follows = key.startswith(_FOLLOWERS) and not key.startswith("dataset.")
        is_later = key != "code" and not key.startswith(_CHOICES)
        return is_later, follows, any(_is_number(v.get(key)) for v in variants)

    if len(variants) == 1:
        return []
    chosen: list[str] = []
    told_apart = 1  # how many kinds of variant the chosen keys tell apart
    keys = dict.fromkeys(key for variant in variants for key in variant)
    for key in sorted(keys, key=precedence):
        count = len({tuple(map(variant.get, (*chosen, key))) for variant in variants})
        if count > told_apart:
            chosen.append(key)
            told_apart = count
    return chosen


def _spelt(key: str, value: Any) -> str:
    """A setting as a label shows it: by its value alone where that speaks for itself."""
    if key.endswith("_target_"):
        return str(value).rpartition(".")[2]
    words = value if isinstance(value, tuple) else (value,)
    text = "+".join(str(word).lower() if isinstance(word, bool) else str(word) for word in words)
    speaks = key.startswith(_CHOICES) or key.endswith(("constraint", "scores", "path"))
    return text if speaks else f"{short(key)}={text}"


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
