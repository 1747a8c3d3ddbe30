"""Find the broken sources of a pooled table, and say what is wrong with each."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fairlab.errors import InputError
from fairlab.output.commands import tolerant_streams
from fairlab.output.options import COLUMN, COLUMNS, VALUES, table_parser, with_flags
from fairlab.speed.allocator import keep_freed_memory
from fairlab.speed.garbage import lasting_imports

_EXAMPLE = """Lists are separated by commas or spaces. For example:
python -m fairlab.audit pooled.csv --source site --target approved --protected sex"""


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    own = "defense", "max_corrupted", "keep", "json", "out"
    method, bound, keep, as_json, out = map(options.pop, own)
    if method == "flea" and bound is None:
        parser.error("flea must be told how many sources may be corrupted: add --max-corrupted N")

    # These are slow to import, and --help needs none of them.
    with lasting_imports():
        from fairlab.audit import folder, terminal
        from fairlab.audit.examination import audit
        from fairlab.data.user import table

    keep_freed_memory()
    try:
        if out:
            folder.check(out, options["path"])
        dataset = table.load(**options, for_audit=True, verbatim=bool(out))
        found = audit(dataset, method, bound, keep or (), with_effects=bool(out))
        saved = folder.write(out, found, dataset, options["source"]) if out else []
    except InputError as error:
        sys.exit(with_flags(error, (*own, *options)))
    except OSError as error:
        sys.exit(f"The audit can't be written: {error}. Choose another folder with --out.")
    if as_json:
        print(found.to_json())
    else:
        terminal.show(found)
    for line in saved:
        print(line, file=sys.stderr if as_json else sys.stdout)


def _parser() -> argparse.ArgumentParser:
    usage = "--target COLUMN [--protected COLUMN] [--source COLUMN]"
    parser = table_parser("audit", usage, __doc__, _EXAMPLE)
    add = parser.add_argument
    add("path", nargs="+", metavar="FILE", help="CSV, TSV, Parquet or Excel files, or a folder")
    add("--target", required=True, help="the label", **COLUMN)
    add("--source", help="who supplied each row (default: each file is a source)", **COLUMN)
    add("--positive", help="the positive labels (default: each label is a class)", **VALUES)
    add("--defense", choices=["consensus", "flea"], default="consensus", help="default: consensus")
    add("--max-corrupted", type=int, metavar="N", help="consensus drops up to N, flea exactly N")
    add("--keep", help="names of sources to keep, whatever is found", **VALUES)
    add("--out", type=Path, metavar="DIR", help="save a page, suspect rows and kept rows")
    add("--ignore", help="columns that are no inputs", **COLUMNS)
    add("--person", help="rows that share a value here count as one person; or none", **COLUMN)
    add("--numeric", help="columns to read as numbers", **COLUMNS)
    return parser


if __name__ == "__main__":
    main()
