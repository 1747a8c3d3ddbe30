"""Write pooled.csv and new.csv here: generated loan decisions, with one site's labels swapped."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fairlab.output.commands import tolerant_streams

_POOLED, _NEW = Path("pooled.csv"), Path("new.csv")
_SITES, _BROKEN_SITE = ("centre", "east", "north", "south", "west"), "south"
_ROWS, _NEW_ROWS = 20_000, 100


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    argparse.ArgumentParser("python -m fairlab.example", description=__doc__).parse_args(arguments)
    tables = _tables()
    try:
        missing = [path for path in tables if not path.exists()]
        for path, table in tables.items():
            if path not in missing and not _holds(path, table):
                sys.exit(f"{path} exists. Move it, or run this command in another folder.")
        for path in missing:
            with path.open("xb") as file:
                file.write(tables[path])
    except OSError as error:
        sys.exit(f"The tables can't be written: {error.strerror}. Run this in another folder.")
    done = f"Wrote {_POOLED} and {_NEW}" if missing else f"{_POOLED} and {_NEW} are here already"
    print(f"{done}. They are generated, and {_BROKEN_SITE}'s labels are swapped.")


def _holds(path: Path, table: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(table) and path.read_bytes() == table


def _tables() -> dict[Path, bytes]:
    import numpy as np  # these are slow to import, and --help needs none of them
    import pandas as pd

    from fairlab.data.builtin import toy_table

    records = toy_table.load(_ROWS + _NEW_ROWS).records
    inputs = {
        column.name: np.take(column.levels, values.astype(int)) if column.levels else values
        for column, values in zip(records.schema.columns, records.inputs.T, strict=True)
    }
    site = np.resize(_SITES, len(records))
    rows = pd.DataFrame(inputs).assign(
        site=site,
        sex=np.take(records.schema.groups, records.group),
        approved=np.take(records.schema.label_levels, records.label ^ (site == _BROKEN_SITE)),
    )
    tables = {_POOLED: rows[:_ROWS], _NEW: rows[_ROWS:].drop(columns=["site", "approved"])}
    return {path: table.to_csv(index=False).encode() for path, table in tables.items()}


if __name__ == "__main__":
    main()
