"""Say how a model's decisions treat each group, or write the card of a run."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from fairlab.errors import InputError, suggest
from fairlab.output.commands import tolerant_streams
from fairlab.output.options import COLUMN, COLUMNS, VALUES, table_parser, with_flags
from fairlab.speed.garbage import lasting_imports
from fairlab.store.cells import RESULT

if TYPE_CHECKING:
    from fairlab.assess.card import Findings

_EXAMPLE = """With a bound, the exit status is 0 if it is met, 3 if it is missed, and 4 if the rows
are too few to tell. For example:
python -m fairlab.assess scored.csv --target approved --protected sex --prediction decision"""


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    with lasting_imports():  # these are slow to import, and --help needs none of them
        from fairlab.assess import display
        from fairlab.assess.card import read_run
        from fairlab.assess.gate import judge
        from fairlab.evaluation.assessment import statement

    status, verdict, out, path = 0, "", options.out, Path(options.path[0]).expanduser()
    is_run = (path / RESULT).is_file()
    try:
        if out and out.suffix.lower() != ".html":
            raise InputError(f"Give --out a name that ends in .html, not {out}.")
        if out and out.exists() and not options.overwrite:
            raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")
        if is_run and (options.path[1:] or options.protected or options.strata):
            raise InputError("A run is assessed alone, by its own test rows and groups.")
        found, facts, notes = read_run(path, options.trust) if is_run else _read_files(options)
        criteria = {line["criterion"]: line for line in found.criteria}
        if (name := options.constraint) not in criteria:
            hint = suggest(name, criteria) if len(criteria) > 1 else "Give --target too."
            raise InputError(f"--constraint {name} can't be assessed. {hint}")
        if options.max_gap is not None or options.min_ratio is not None:
            status, verdict = judge(criteria[name], options.max_gap, options.min_ratio)
        if out:
            title = "Model card" if is_run else "Fairness assessment"
            display.write(out, found, title=title, facts=facts, notes=notes, verdict=verdict)
    except InputError as error:
        sys.exit(with_flags(error, vars(options)))
    except OSError as error:
        sys.exit(f"{out} can't be written: {error.strerror}. Choose another --out.")
    if options.json:
        said = [line | {"statement": statement(line)} for line in found.criteria]
        whole = {"groups": found.groups, "criteria": said, "facts": facts, "notes": notes}
        print(json.dumps(whole | {"verdict": verdict or None}, indent=1))
    else:
        display.show(found, notes, facts)
        print(*filter(None, [out and f"Page: {out}", verdict]), sep="\n")
    if status:
        sys.exit(int(status))


def _read_files(options: argparse.Namespace) -> "Findings":
    from fairlab.assess.measure import assess
    from fairlab.data.user.decisions import Question
    from fairlab.data.user.pool import Pool, find_files
    from fairlab.data.user.sheets import Layout
    from fairlab.data.user.spelling import few

    if not options.protected:
        raise InputError("Name the groups' column with --protected, or give a run's folder.")
    given = {field.name: getattr(options, field.name) for field in fields(Question)}
    question = Question(**{name: value for name, value in given.items() if value is not None})
    of_files = options.columns, options.sheet, options.decimal, options.missing, options.encoding
    pool = Pool.read(find_files(options.path), question.columns, Layout.of(*of_files))
    decided = question.read(pool)
    schema, levels = decided.rows.schema, decided.rows.schema.label_levels
    decision = options.prediction or f"{options.score[0]} >= {options.threshold:g}"
    label = f"against {options.target}" if options.target else "without true labels"
    classes = f"Classes: {few(levels)}." if levels[2:] else f"Positive: {levels[1]}."
    within = f", within each {' and '.join(options.strata)}" if options.strata else ""
    facts = {
        "Decisions": [f"{len(decided.rows):,} rows of {decision}, {label}. {classes}"],
        "Groups": [f"By {schema.group_name}{within}."],
    }
    return assess(decided), facts, list(decided.pool.notes)


def _parser() -> argparse.ArgumentParser:
    usage = "--protected COLUMN --prediction COLUMN [--target COLUMN]"
    parser = table_parser("assess", usage, __doc__, _EXAMPLE)
    add = parser.add_argument
    add("path", nargs="+", metavar="FILE", help="CSV, TSV, Parquet or Excel files, or a run")
    add("--target", help="the true label", **COLUMN)
    add("--prediction", help="the decision", **COLUMN)
    add("--score", help="the positive label's score, or one for each class", **COLUMNS)
    add("--threshold", type=float, help="without --prediction, the least positive score")
    add("--positive", help="the positive labels and decisions", **VALUES)
    add("--weight", help="how much each row counts", **COLUMN)
    add("--person", help="rows that share a value here count as one person", **COLUMN)
    add("--strata", help="compare the groups only within each value of these", **COLUMNS)
    add("--max-gap", type=_share, metavar="GAP", help="fail unless the gap is at most this")
    add("--min-ratio", type=_share, metavar="RATIO", help="fail unless the ratio is at least this")
    add("--constraint", default="demographic_parity", metavar="NAME", help="the bounds' criterion")
    add("--out", type=Path, metavar="PAGE.html", help="save a page with pictures")
    add("--overwrite", action="store_true", help="replace --out if it exists")
    add("--trust", action="append", default=[], metavar="CLASS", help="a run's own backbone")
    return parser


def _share(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1, such as 0.05")
    return value


if __name__ == "__main__":
    main()
