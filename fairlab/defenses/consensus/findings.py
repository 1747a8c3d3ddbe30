"""What a check reports about a source, and how much evidence that takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import ndtri

_MOST_RISK = 0.4  # which keeps a limit above zero


class Gravity(IntEnum):
    ODD = 0  # worth a look, but a sound source could be like this
    OUTVOTED = 1  # the rows are wrong, if the majority's are right
    FAULT = 2  # the rows are wrong, and it takes no majority to see that

    def only_if(self, condition: object) -> "Gravity":
        return self if condition else Gravity.ODD


@dataclass(frozen=True)
class Comparison:
    """Shares between 0 and 1, in a source and elsewhere, for a picture of a finding."""

    title: str
    names: tuple[str, ...]
    here: np.ndarray  # one for each name; NaN where there are no rows
    elsewhere: np.ndarray

    @classmethod
    def of_one(cls, title: str, here: float, elsewhere: float) -> "Comparison":
        return cls(title, ("",), np.array([here]), np.array([elsewhere]))


@dataclass(frozen=True)
class Finding:
    source: int
    kind: str  # a few fixed words, such as "other units"
    text: str  # a sentence for the data's owner
    rows: np.ndarray  # the most suspect first
    picture: Comparison | None = None  # unless the columns' own values show it
    gravity: Gravity = Gravity.ODD
    strength: float = 2.0  # the evidence, as a multiple of what this gravity takes; 2 if unmeasured
    columns: tuple[int, ...] = ()  # the inputs at fault


def graded(
    odd: np.ndarray, grave: np.ndarray, gravity: Gravity
) -> Iterator[tuple[int, int, Gravity, float]]:
    """Each source with evidence above 1, and the place, gravity and strength of its gravest.

    `odd` and `grave` are (sources, places), as multiples of what a flag and a drop take.
    """
    for source in np.flatnonzero(np.maximum(odd, grave).max(axis=1) > 1).tolist():
        is_grave = grave[source].max() > 1
        evidence = (grave if is_grave else odd)[source]
        yield source, evidence.argmax(), gravity.only_if(is_grave), evidence.max()


def strengths(deviations: np.ndarray, risk: float) -> np.ndarray:
    """Standard normal `deviations` as multiples of the limit that holds false findings to `risk`.

    This is the procedure of Benjamini and Hochberg (1995), over all of an array's entries.
    """
    if not deviations.size:
        return deviations
    ranked = np.sort(deviations, axis=None)[::-1]
    limits = -ndtri(min(risk, _MOST_RISK) * np.arange(1, ranked.size + 1) / ranked.size)
    return deviations / limits[np.flatnonzero(ranked > limits).max(initial=0)]


def two_sided(deviations: np.ndarray, risk: float) -> np.ndarray:
    """`strengths` of deviations that count in either direction, each with half of the risk."""
    return strengths(abs(deviations), risk / 2)


def limit(risk: float, tests: int) -> float:
    """The deviation that any of so many `tests` passes with a chance of `risk`.

    Unlike the limit of `strengths`, it doesn't fall when another source is found out.
    """
    return float(-ndtri(min(risk, _MOST_RISK) / max(tests, 1)))


def shares(here: float, elsewhere: float) -> str:
    return f"{here:.0%} here, {elsewhere:.0%} elsewhere"
