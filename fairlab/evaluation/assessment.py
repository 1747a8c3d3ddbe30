"""The one assessment of any decisions: each group's figures, and each criterion's gap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fairlab.data.records import Records
from fairlab.evaluation.ranking import auc_interval, calibration_interval
from fairlab.fitting.confusion import RATES, Cells, Confusion, compared_classes
from fairlab.fitting.rates import Rates

if TYPE_CHECKING:
    import pandas as pd

COMPARED = {  # the rates that each criterion compares
    "demographic_parity": ["selection_rate"],
    "equal_opportunity": ["true_positive_rate"],
    "equalized_odds": ["true_positive_rate", "false_positive_rate"],
    "predictive_equality": ["false_positive_rate"],
    "predictive_parity": ["precision"],
    "accuracy_parity": ["accuracy"],
}
PLACES = "stratum", "class", "group"  # what a line is about; the first two only where they vary
FIGURES = "gap", "low", "high", "ratio", "ratio_low", "ratio_high"

Line = dict[str, Any]


@dataclass(frozen=True)
class Assessment:
    """Plain values, as JSON holds them. An undefined one is None, and NaN in a DataFrame."""

    groups: list[Line]
    criteria: list[Line]

    @classmethod
    def of(
        cls,
        decisions: np.ndarray,
        rows: Records,
        scores: np.ndarray | None = None,
        strata: Mapping[Any, Any] | None = None,
        *,
        has_labels: bool = True,
    ) -> Self:
        """For decided classes (n,), scores (n, compared classes), and each stratum's rows."""
        names = list(RATES) if has_labels else ["selection_rate"]
        levels, lines = rows.schema.label_levels, []
        classes = compared_classes(len(levels))
        found: dict[str, list[tuple[Line, Rates, Any]]] = {name: [] for name in names}
        are_chances = scores is not None and 0 <= scores.min() <= scores.max() <= 1
        for stratum, inside in (strata or {None: slice(None)}).items():
            table = Confusion.of(decisions[inside], own := rows[inside])
            members = _members(own)
            sizes = [{"rows": len(m), "people": _distinct(own.person[m])} for m in members]
            is_present = table.counts.any((1, 2))
            for column, k in enumerate(classes):
                place = {"stratum": stratum} if strata else {}
                place |= {"class": levels[k]} if classes[1:] else {}
                rates = Rates.of(table, Cells.of([(name, k) for name in names], len(levels)))
                for name, values, counts in zip(names, rates.values, rates.rows, strict=True):
                    found[name].append((place, Rates(values[None], counts[None]), is_present))
                ends = np.where(rates.rows > 0, [rates.values, *rates.limits()], np.nan)
                if scores is not None:
                    scored = scores[inside, column], own.label == k, own.weight, own.person
                for g in np.flatnonzero(is_present).tolist():
                    figures = dict(zip(names, ends[:, :, g].T, strict=True))
                    if scores is not None and has_labels:
                        given = [each[members[g]] for each in scored]
                        figures["auc"] = auc_interval(*given)
                        if are_chances:
                            figures["calibration"] = calibration_interval(*given)
                    group = {"group": rows.schema.groups[g]}
                    lines.append(place | group | sizes[g] | dict(_flattened(figures)))
        criteria = [name for name, rates in COMPARED.items() if set(rates) <= set(names)]
        return cls(lines, [_criterion(name, found, rows.schema.groups) for name in criteria])

    @property
    def by_group(self) -> "pd.DataFrame":
        """A row for each group. The columns `_low` and `_high` hold each figure's 95% interval."""
        import pandas as pd  # slow to import, and few runs need it

        places = [place for place in PLACES if place in self.groups[0]]
        table = pd.DataFrame(self.groups).set_index(places)
        return table.astype(dict.fromkeys(table.columns.drop(["rows", "people"]), float))

    @property
    def gaps(self) -> "pd.DataFrame":
        """A row for each criterion: its gap and ratio, their 95% intervals, and a statement."""
        import pandas as pd

        table = pd.DataFrame(self.criteria).set_index("criterion")[list(FIGURES)].astype(float)
        return table.assign(statement=list(map(statement, self.criteria)))


def statement(criterion: Line) -> str:
    """What is certain about a criterion, and what the rows are too few to tell."""
    low, high = criterion["low"], criterion["high"]
    if criterion["gap"] is None:
        said = "Undefined, since no two groups have the rows that it compares."
    elif low is None:
        said = "No interval was recorded."
    elif not low:
        said = f"No difference is certain. The rows are too few to rule out one of {high:.3f}."
    elif lead := criterion["lead"]:
        within = "".join(f" in {p} {lead[p]!r}" for p in PLACES[:2] if p in lead)
        said = (
            f"The {lead['rate'].replace('_', ' ')}{within} is certainly higher for "
            f"{lead['higher']!r} than for {lead['lower']!r}, by at least {low:.3f}."
        )
    else:  # an older run didn't record the pair
        said = f"The groups certainly differ, by at least {low:.3f}."
    if names := criterion["left_out"]:
        more = f" and {len(names) - 3} more" if names[3:] else ""
        said += f" Left out for lack of rows: {', '.join(map(repr, names[:3]))}{more}."
    return said


def defined(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def _criterion(name: str, found: Mapping[str, list[Any]], groups: Sequence[str]) -> Line:
    """The worst of any class and stratum, among the groups that have rows for the rates."""
    parts = [(rate, *part) for rate in COMPARED[name] for part in found[rate]]
    kinds, places, each, is_present = zip(*parts, strict=True)
    rates = Rates.joined(each)
    lacking = np.flatnonzero((np.array(is_present) & (rates.rows == 0)).any(0)).tolist()
    line: Line = {"criterion": name, **dict.fromkeys(FIGURES), "lead": None}
    line["left_out"] = [groups[g] for g in lacking]
    if set(np.compress(rates.pairs.any((1, 2)), kinds)) != set(kinds):
        return line
    figures = rates.gap, *rates.interval(), rates.ratio, *rates.ratio_interval()
    line |= zip(FIGURES, figures, strict=True)
    if line["low"] > 0:
        r, higher, lower = map(int, np.unravel_index(rates.leads.argmax(), rates.pairs.shape))
        pair = {"rate": kinds[r], "higher": groups[higher], "lower": groups[lower]}
        line["lead"] = places[r] | pair
    return line


def _members(rows: Records) -> list[np.ndarray]:
    """Each group's rows. NumPy sorts short integers in one pass."""
    sizes = np.bincount(rows.group, minlength=len(rows.schema.groups))
    order = np.argsort(rows.group.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return np.split(order, sizes.cumsum()[:-1])


def _distinct(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values), prepend=-1)))


def _flattened(figures: Mapping[str, Any]) -> Iterator[tuple[str, float | None]]:
    keys = (name + end for name, end in product(figures, ("", "_low", "_high")))
    return zip(keys, map(defined, np.ravel(list(figures.values()))), strict=True)
