"""Finds a source whose name is another's with a slip of the keyboard."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from fairlab.defenses.consensus.findings import Comparison, Finding
from fairlab.defenses.consensus.sources import Sources

_LONG_WORD = 5  # letters. Shorter words, as in "Ward A" and "Ward B", differ by one on purpose
_LONGEST_NAME = 200
_NUMERAL = re.compile(r"\d|\b[ivx]+\b")  # names with other numbers are other names


def misspelt_names(sources: Sources) -> Iterator[Finding]:
    """The smaller of two such sources gets the finding."""
    names, sizes = sources.records.schema.sources, list(map(len, sources.rows))
    keys = [name.casefold()[:_LONGEST_NAME] for name in names]
    alike = defaultdict(set)  # names that are one slip apart are equal once each loses a letter
    for source, key in enumerate(keys):
        for place in range(len(key) + 1):
            alike[tuple(_NUMERAL.findall(key)), key[:place] + key[place + 1 :]].add(source)
    pairs = {pair for near in alike.values() for pair in permutations(near, 2)}
    meant = {
        source: other
        for source, other in sorted(pairs, key=lambda pair: (sizes[pair[1]], pair))
        if (sizes[source], source) < (sizes[other], other)
        and _is_slip(keys[source], keys[other], sizes[source], sizes[other])
    }
    for source, other in meant.items():
        text = (
            f"Name: it may be a misspelling of {names[other]!r}, which has {sizes[other]:,} rows."
        )
        share = sizes[source] / (sizes[source] + sizes[other])
        picture = Comparison.of_one("Rows under either name", share, 1 - share)
        yield Finding(source, "misspelt name", text, sources.rows[source], picture)


def _is_slip(name: str, other: str, rows: int, other_rows: int) -> bool:
    """The more likely it is that two such names are both meant, the rarer a slip has to be."""
    words, other_words = (re.findall(r"[^\W_]+", text) for text in (name, other))
    if words == other_words or name.replace(" ", "") == other.replace(" ", ""):
        return True
    differing = set(words) ^ set(other_words)
    if max(map(len, differing), default=0) < _LONG_WORD:  # only a letter doubled or misplaced
        return len(set(map(frozenset, differing))) == 1 and rows <= 3 and other_rows >= 50 * rows
    if len(name) == len(other) and sorted(name) != sorted(other):  # as Gambia and Zambia
        return sum(map(str.__ne__, name, other)) == 1 and other_rows >= 10 * rows
    is_suffixed = name[:-1] == other or other[:-1] == name  # as "north" and "northB"
    return not is_suffixed or other_rows >= 10 * rows
