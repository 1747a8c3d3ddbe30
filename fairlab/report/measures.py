"""What a report measures, always in percent."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Measure:
    column: str  # in the table of runs
    name: str  # as it stands inside a sentence
    sign: int  # 1 where more is better, and -1 where less is
    field: str = ""  # a gap's key in result.json
    rate: str = ""  # what a gap is a difference in

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def label(self) -> str:
        """What an axis calls it."""
        return f"{self.title} (%)"


ACCURACY = Measure("accuracy", "accuracy", 1)
LEAKAGE = Measure("leakage", "leakage", -1)
GAPS = {
    "demographic_parity": Measure("gap", "parity gap", -1, "dp_gap", "positive rate"),
    "equal_opportunity": Measure(
        "gap", "equal-opportunity gap", -1, "equal_opportunity_gap", "true positive rate"
    ),
    "equalized_odds": Measure(
        "gap", "equalized-odds gap", -1, "eo_gap", "true or false positive rate"
    ),
}


def fairness(constraint: str) -> Measure:
    """100 minus the gap, as the FLEA paper states it."""
    name = "fairness" if constraint == "demographic_parity" else f"fairness ({constraint})"
    return replace(GAPS[constraint], column="fairness", name=name.replace("_", " "), sign=1)
