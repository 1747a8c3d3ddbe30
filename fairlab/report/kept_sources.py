"""Which sources the defenses kept, against the truth."""

import pandas as pd

from fairlab.report.naming import Label

_FLAGS = "kept", "corrupted", "flagged"


def decisions(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each source of each run whose defense selects sources.

    Methods that share a defense and always kept the same sources appear once.
    """
    rows = []
    selects = runs.finished & ~runs.defense.isin(["none", "ensemble"])
    selecting = runs.loc[selects, ["defense", "family", "method", "adversary", "seed", "sources"]]
    for defense, own in selecting.groupby("defense", sort=False):
        own = own.assign(kept=[tuple(sources["kept"]) for sources in own.sources])
        distinct = own.drop_duplicates(["adversary", "seed", "kept"])
        if not distinct.duplicated(["adversary", "seed"]).any():
            name = own.family.iloc[0] if own.family.nunique() == 1 else defense
            own = distinct.assign(method=Label(defense, name))
        for method, adversary, seed, sources in own[
            ["method", "adversary", "seed", "sources"]
        ].to_numpy():
            kept, corrupted, flagged = (set(sources.get(key) or ()) for key in _FLAGS)
            changed = corrupted if adversary.name != "identity" else ()
            rows += [
                (method, adversary, seed, name, name in kept, name in changed, name in flagged)
                for name in sources["names"]
            ]
    return pd.DataFrame(rows, columns=["method", "adversary", "seed", "source", *_FLAGS])


def shares(sources: pd.DataFrame) -> pd.DataFrame:
    """Percentages by adversary and method, as means over seeds. The first is the FLEA paper's."""
    found = {
        "Share of the kept sources that are corrupted": (sources.corrupted, sources.kept),
        "Share of the untouched sources that are kept": (sources.kept, ~sources.corrupted),
        "Share of the kept sources that are flagged": (sources.flagged, sources.kept),
    }
    counted = {
        name: (100 * flag).where(among) for name, (flag, among) in found.items() if flag.any()
    }
    by_run = pd.DataFrame(counted).groupby([sources.adversary, sources.method, sources.seed]).mean()
    return by_run.groupby(["adversary", "method"]).mean()
