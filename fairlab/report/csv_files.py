"""The tables behind the report's CSV files, which hold its numbers at full precision."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fairlab.report.comparisons import Suite
from fairlab.report.measures import ACCURACY, BIT_LEAKAGE, GAPS, LEAKAGE, Measure, fairness
from fairlab.report.runs import Run
from fairlab.report.studies import Study, with_suites

_CHOICES = ("dataset", "protocol", "strategy", "defense", "learner", "model")
_DIFFERENCES = ["study", "adversaries", "method", "baseline", "seeds"]


def results(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each cell: labels, scores as result.json has them, and the settings that vary."""
    names = [
        {"study": str(run.study), "method": str(run.method), "adversary": str(run.adversary)}
        | {name: run.choices.get(name) for name in _CHOICES}
        | {"seed": run.seed, "status": run.status}
        for run in runs
    ]
    settings = pd.DataFrame([run.settings for run in runs], dtype=object)
    varied = [
        k for k in settings if not k.startswith("run.") and settings[k].nunique(dropna=False) > 1
    ]
    spelt = settings[varied].map(lambda v: list(v) if isinstance(v, tuple) else v)
    last = pd.DataFrame({"error": run.error, "folder": run.folder} for run in runs)
    scores = pd.DataFrame([dict(_scores(run)) for run in runs])
    return pd.concat([pd.DataFrame(names), scores, spelt.add_prefix("settings."), last], axis=1)


def worst_cases(studies: Sequence[Study]) -> pd.DataFrame:
    """A row for each method in each suite, with the mean and deviation of its worst case."""
    rows = []
    for study, suite in with_suites(studies):
        found = {name: suite.summary(measure) for name, measure in _measures(study).items()}
        choices = {run.method: run.choices for run in suite.runs}
        for index, method in enumerate(suite.methods):
            row = _place(study, suite) | {"method": str(method)}
            row |= {name: choices[method][name] for name in ("defense", "learner")}
            row |= {f"{name}_mean": spread.mean[index] for name, spread in found.items()}
            row |= {f"{name}_std": spread.deviation[index] for name, spread in found.items()}
            row |= {"majority": suite.majority, "seeds": found["accuracy"].seeds[index]}
            rows.append(row | {"complete": suite.is_complete[index]})
    return pd.DataFrame(rows)


def differences(studies: Sequence[Study]) -> pd.DataFrame:
    """A row for each method in each suite, with its paired differences from the baseline."""
    rows = []
    for study, suite in with_suites(s for s in studies if not s.is_scored_apart):
        partners = study.partners(suite)
        found = {name: suite.differences(m, partners) for name, m in _measures(study).items()}
        margins = {name: spread.margin for name, spread in found.items()}
        for index, partner in enumerate(partners):
            if index == partner or not (seeds := found["accuracy"].seeds[index]):
                continue
            row = _place(study, suite) | {"method": str(suite.methods[index])}
            row |= {"baseline": str(suite.methods[partner]), "seeds": seeds}
            for name, spread in found.items():
                row |= {f"{name}_mean": spread.mean[index], f"{name}_margin": margins[name][index]}
            rows.append(row)
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=_DIFFERENCES)


def _measures(study: Study) -> dict[str, Measure]:
    constraint = study.runs[0].constraint
    leakages = {"leakage": LEAKAGE, "one_bit_leakage": BIT_LEAKAGE}
    always = {"accuracy": ACCURACY, "fairness": fairness(constraint), "gap": GAPS[constraint]}
    return always | {
        name: measure for name, measure in leakages.items() if measure in study.measures
    }


def _place(study: Study, suite: Suite) -> dict[str, Any]:
    """The columns that say which study and adversaries a row is about."""
    run = study.runs[0]
    return {
        "study": str(study.label),
        **{name: run.choices.get(name) for name in ("dataset", "protocol")},
        **{
            f"settings.{key}": run.settings.get(key)
            for key in ("sources.count", "sources.corrupted")
        },
        "constraint": run.constraint,
        "adversaries": suite.title,
    }


def _limits(name: str, interval: Sequence[float] | None) -> Iterator[tuple[str, float]]:
    return zip((f"{name}.low", f"{name}.high"), interval or (), strict=False)


def _scores(run: Run) -> Iterator[tuple[str, Any]]:
    for section in ("test", "validation", "leakage", "retained", "fairness", "model", "seconds"):
        for key, value in (run.result.get(section) or {}).items():
            if key == "interval":
                yield from _limits(section, value)
            elif key == "intervals":
                for gap, limits in (value or {}).items():
                    yield from _limits(f"{section}.{gap}", limits)
            elif not isinstance(value, dict | list):
                yield f"{section}.{key}", value
    if run.result:
        for key in ("kept", "corrupted", "flagged"):
            yield f"sources.{key}", "; ".join(map(str, run.get(f"sources.{key}") or ()))
