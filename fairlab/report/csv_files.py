"""The tables behind the report's CSV files, which hold its numbers at full precision."""

from collections.abc import Callable, Sequence

import pandas as pd

from fairlab.report.comparisons import SCORES, Comparison
from fairlab.report.runs import CHOICES

_ABOUT = {  # the runs' columns that say what a row of statistics is about, and their names there
    **{name: name for name in ("study", "dataset", "protocol")},
    **{"source_count": "settings.sources.count", "corrupted_count": "settings.sources.corrupted"},
    **{"constraint": "constraint", "suite": "adversaries", "method": "method"},
}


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
    return _stacked(studies, lambda suite: suite.summary, columns)


def differences(studies: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each method in each suite, with its paired differences from the baseline."""
    scores = [name + end for name in _measures(studies) for end in ("_mean", "_margin")]
    return _stacked(studies, lambda suite: suite.differences, ["baseline", "seeds", *scores])


def _measures(studies: Sequence[Comparison]) -> list[str]:
    return SCORES if any(study.runs.leakage.count() for study in studies) else SCORES[:-1]


def _stacked(studies: Sequence[Comparison], table: Callable, columns: list[str]) -> pd.DataFrame:
    """These columns of each suite's `table`, after those that say what a row is about."""
    suites = [suite for study in studies for suite in study.suites]
    if not suites:
        return pd.DataFrame(columns=[*_ABOUT.values(), *columns])
    keys = ["study", "suite", "method"]
    found = pd.concat(table(s).assign(study=s.first.study, suite=s.first.suite) for s in suites)
    runs = pd.concat(study.runs for study in studies).drop_duplicates(keys)
    found = found.reset_index(names="method").merge(runs, on=keys, suffixes=("", "_of_run"))
    found = found.astype(dict.fromkeys([*keys, "baseline"], str))
    names = _ABOUT | {name: f"{name}_mean" for name in SCORES}
    return found.rename(columns=names)[[*_ABOUT.values(), *columns]]
