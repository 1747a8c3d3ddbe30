"""Reads the decisions or the scores of anyone's model, beside the groups and any true labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fairlab.data.records import JOIN, Records, Schema
from fairlab.data.user import roles
from fairlab.data.user.groups import combined, find_groups
from fairlab.data.user.numeric import read_numbers
from fairlab.data.user.people import identities
from fairlab.data.user.pool import Pool
from fairlab.data.user.roles import NO, YES
from fairlab.data.user.spelling import Categories, few, key, numbers_among
from fairlab.errors import InputError

_MOST_STRATA = 100


@dataclass(frozen=True)
class Decided:
    pool: Pool  # without the rows that lack a value
    rows: Records  # whose labels are all 0 if there is no target
    decisions: np.ndarray  # (n,) index into the classes
    scores: np.ndarray | None  # (n, K), or (n, 1) for the positive one of two classes
    strata: dict[str, np.ndarray] | None  # each one's rows


@dataclass(frozen=True)
class Question:
    """Which columns hold what. Without a `prediction`, scores from `threshold` up are positive."""

    protected: Sequence[str]
    target: str | None = None
    prediction: str | None = None
    score: Sequence[str] = ()
    threshold: float | None = None
    positive: Sequence[str] = ()
    weight: str | None = None
    person: str | None = None
    strata: Sequence[str] = ()
    bins: int | Sequence[float] | None = None
    categorical: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.prediction is not None and self.threshold is not None:
            raise InputError("Give the option `prediction` or the option `threshold`, not both.")
        can_decide = len(self.score) == 1 and self.threshold is not None
        if self.prediction is None and not (can_decide and np.isfinite(self.threshold or 0)):
            raise InputError(
                "There are no decisions to assess. Give the option `prediction`, or one column "
                "as the option `score` and the least positive score as the option `threshold`."
            )

    @property
    def columns(self) -> list[str]:
        single = self.target, self.prediction, self.weight, self.person
        return [*self.protected, *self.score, *self.strata, *filter(None, single)]

    def read(self, pool: Pool) -> Decided:
        labelled = [name for name in (self.target, self.prediction) if name]
        numbers = [*self.score, *self.protected[: self.bins is not None]]
        pool = roles.complete_rows(pool, labelled, self.protected, numbers, self.weight)
        levels, codes = _classes({n: pool.categories(n, ()) for n in labelled}, self.positive)
        scores = _scores(pool, self.score, levels) if self.score else None
        if scores is not None and self.prediction is None:
            codes.append((scores[:, 0] >= self.threshold).astype(np.int64))
        groups, _ = find_groups(pool, self.protected, self.bins, self.categorical)
        schema = Schema(self.target or "", levels, JOIN.join(self.protected), groups.names)
        label = codes[0] if self.target else np.zeros_like(codes[0])
        person = identities([pool], pool.require(self.person)) if self.person else None
        nothing, weight = np.empty((len(pool), 0)), roles.weights_of(pool, self.weight)
        rows = Records.of(schema, nothing, label, groups.codes, None, person, weight)
        return Decided(pool, rows, codes[-1], scores, self._strata(pool))

    def _strata(self, pool: Pool) -> dict[str, np.ndarray] | None:
        if not self.strata:
            return None
        found = combined([pool.categories(pool.require(name)) for name in self.strata])
        if len(found.names) > _MOST_STRATA:
            raise InputError(
                f"The option `strata` has {len(found.names):,} values, and takes {_MOST_STRATA}. "
                "Name a column such as a product or a region, or cut this one into ranges."
            )
        return {name: np.flatnonzero(found.codes == i) for i, name in enumerate(found.names)}


def _classes(
    columns: dict[str, Categories], named: Sequence[str]
) -> tuple[tuple[str, ...], list[np.ndarray]]:
    """The classes' names, of two the positive second, and each column's classes (n,)."""
    names = {k: n for c in columns.values() for k, n in zip(c.keys, c.names, strict=True)}
    found = " ".join(f"{name!r} has {few(c.names, repr)}." for name, c in columns.items())
    each = [set(column.keys) for column in columns.values()]
    positive = roles.named_positive(names, named, found)
    # The words that only the decisions use. Without labels, that is all of them.
    own = each[-1] - each[0] if each[1:] else set(names)
    # fairlab.predict writes several positive values as one decision, such as "1, 2".
    joined = own & {key(roles.two_sides(names, positive)[1])} - positive if positive else set()
    names, positive = {k: names[k] for k in names if k not in joined}, positive | joined
    if len(names) > roles.MAX_CLASSES or (numbers_among(own) % 1 > 0).any():
        raise InputError(
            f"{found} Those are not classes. Give a model's scores as the option `score`, with "
            "the option `threshold`."
        )
    if not named and all(k <= YES | NO and len(k & YES) < 2 > len(k & NO) for k in each):
        positive = set(YES)
    elif not (own & positive and each[0] & positive):  # so the columns must share their words
        is_foreign = not set.intersection(*each) or len(names) > len(each[0]) == 2
        is_foreign |= bool(named and own and not each[-1] & positive)
        if is_foreign or (not named and len(names) < 3):
            raise InputError(f"{found} Name each one's positive values with the option `positive`.")
    if not positive:
        levels = Categories.of(pa.chunked_array([list(names.values())])).names
        return levels, [column.positions(levels) for column in columns.values()]
    codes = [column.among(positive).astype(np.int64) for column in columns.values()]
    return roles.two_sides(names, positive), codes


def _scores(pool: Pool, columns: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """Of several columns, a class's is the one whose name ends in that class."""
    if len(columns) > 1 or len(levels) > 2:
        wanted = levels[len(levels) == 2 :]
        by_class = [[c for c in columns if f"_{key(c)}".endswith(f"_{key(k)}")] for k in wanted]
        if not all(by_class):
            raise InputError(
                f"The classes are {few(levels, repr)}. The option `score` needs a column for "
                f"each, such as 'score_{levels[-1]}'. Or name some with the option `positive`."
            )
        columns = [min(some, key=len) for some in by_class]
    return np.column_stack([read_numbers(pool, pool.find(name)).strict() for name in columns])
