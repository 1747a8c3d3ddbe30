"""Lets a sweep override a setting that only some of its cells have, which Hydra would refuse."""

import re
import sys
from collections.abc import Callable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException


def absent_key(error: ConfigCompositionException) -> str | None:
    """The setting that Hydra could not override because the config has none of that name."""
    found = re.match(
        r"Could not override '(?!hydra\.)(.+)'\.\nTo append to your config", str(error)
    )
    return found[1] if found else None


def start_hydra(main: Callable[[], None]) -> None:
    """Call a `hydra.main`, which may be given `-m strategy=flea,pooled defense.combine=max`.

    Before Hydra calls a sweeper, it applies every override with a single value to the default
    config, which fails here as the default defense has no `combine`. It leaves an override to the
    sweeper if that is written as a sweep, so this tries again with `defense.combine=choice(max)`.
    """
    try:
        main()
    except ConfigCompositionException as error:
        given, start = sys.argv, f"{absent_key(error)}="
        restated = [
            f"{start}choice({word.removeprefix(start)})"
            if word.startswith(start) and word != start and not _is_sweep(word)
            else word
            for word in given
        ]
        if restated == given:
            raise
        sys.argv = restated
        try:
            start_hydra(main)
        except ConfigCompositionException as second:
            if "--multirun" in str(second):  # it was a single run
                raise error from error.__cause__
            raise
        finally:
            sys.argv = given


def _is_sweep(override: str) -> bool:
    return OverridesParser.create().parse_override(override).is_sweep_override()
