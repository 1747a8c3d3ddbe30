"""The tables behind the report's CSV files, which hold its numbers at full precision."""

from collections.abc import Sequence

import pandas as pd

from fairlab.report.comparisons import SCORES, Comparison
from fairlab.report.runs import CHOICES


def results(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell: labels, scores as result.json has them, and the settings that vary."""
    scores = pd.DataFrame(list(runs.stored), runs.index)
    settings = pd.DataFrame(list(runs.settings), runs.index, dtype=object).add_prefix("settings.")
    settings = settings.filter(regex=r"^settings\.(?!run\.)")
    varied = settings.loc[:, settings.nunique(dropna=False) > 1]
    spelt = varied.map(lambda value: list(value) if isinstance(value, tuple) else value)
    names = runs[["study", "method", "adversary", *CHOICES, "seed", "status"]]
    return pd.concat([names, scores, spelt, runs[["error", "folder"]]], axis=1)


def worst_cases(studies: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each method in each suite, with the mean and deviation of its worst case."""
    scores = [name + end for end in ("_mean", "_std") for name in _measures(studies)]
    columns = ["defense", "learner", *scores, "majority", "seeds", "complete"]
    return _stacked({s: s.summary for study in studies for s in study.suites}, columns)


def differences(studies: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each method in each suite, with its paired differences from the baseline."""
    scores = [name + end for name in _measures(studies) for end in ("_mean", "_margin")]
    columns = ["baseline", "seeds", *scores]
    return _stacked({s: s.differences for study in studies for s in study.suites}, columns)


def _measures(studies: Sequence[Comparison]) -> list[str]:
    return SCORES if any(study.runs.leakage.count() for study in studies) else SCORES[:-1]


def _stacked(tables: dict[Comparison, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """These columns of each suite's table, after those that say what a row is about."""
    rows = []
    for suite, table in tables.items():
        threat = suite.threat.removeprefix("in the ")
        shared = {f"settings.{key}": value for key, value in suite.first.settings.items()}
        shared |= {**suite.first, "adversaries": threat[0].upper() + threat[1:]}
        stages = suite.runs.groupby("method", sort=False)[["defense", "learner"]].first()
        table = table.join(stages).rename(columns={name: f"{name}_mean" for name in SCORES})
        rows += [shared | row for row in table.reset_index(names="method").to_dict("records")]
    study = ["study", "dataset", "protocol", "settings.sources.count", "settings.sources.corrupted"]
    found = pd.DataFrame(rows, columns=[*study, "constraint", "adversaries", "method", *columns])
    return found.astype({name: str for name in ("study", "method", "baseline") if name in found})
