"""Which sources the defenses kept, against the truth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairlab.report.naming import Label
from fairlab.report.runs import Run
from fairlab.report.studies import grouped

FATES = ("untouched, kept", "untouched, dropped", "corrupted, dropped", "corrupted, kept")
# The index into `FATES`, by whether a source was corrupted and whether it was kept.
_FATE = {(False, True): 0, (False, False): 1, (True, False): 2, (True, True): 3}


def filtered(runs: Sequence[Run]) -> list[Run]:
    """The finished runs whose defense selects sources.

    Methods that share a defense and always kept the same sources appear once.
    """
    selecting = (r for r in runs if r.result and r.choices["defense"] not in ("none", "ensemble"))
    found = []
    for defense, own in grouped(selecting, lambda run: run.choices["defense"]).items():
        cells = grouped(own, lambda run: (run.adversary, run.seed)).values()
        if all(len({tuple(run.get("sources.kept")) for run in cell}) == 1 for cell in cells):
            families = {run.method.family for run in own}
            name = families.pop() if len(families) == 1 else defense
            own = [replace(cell[0], method=Label(defense, name)) for cell in cells]
        found += own
    return found


def fates(run: Run) -> list[int]:
    """For each source, an index into `FATES`."""
    kept = set(run.get("sources.kept"))
    changed = set() if run.adversary.name == "identity" else set(run.get("sources.corrupted"))
    return [_FATE[name in changed, name in kept] for name in run.get("sources.names")]


def shares(runs: Sequence[Run]) -> dict[str, list[float]]:
    """A percentage for each run, under each heading that applies. The first is the FLEA paper's."""
    counts = np.array([np.bincount(fates(run), minlength=len(FATES)) for run in runs])
    rightly_kept, wrongly_dropped, rightly_dropped, wrongly_kept = counts.T
    kept, untouched = rightly_kept + wrongly_kept, rightly_kept + wrongly_dropped
    flagged = np.array([len(run.get("sources.flagged") or ()) for run in runs])
    found = {}
    with np.errstate(invalid="ignore"):
        if rightly_dropped.any() or wrongly_kept.any():
            found["Share of the kept sources that are corrupted"] = wrongly_kept / kept
        found["Share of the untouched sources that are kept"] = rightly_kept / untouched
        if flagged.any():
            found["Share of the kept sources that are flagged"] = flagged / kept
    return {heading: list(100 * values) for heading, values in found.items()}
