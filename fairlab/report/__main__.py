"""Turn a folder of runs into tables, figures and report.html."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fairlab.errors import InputError
from fairlab.output.commands import tolerant_streams
from fairlab.speed.garbage import lasting_imports


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m fairlab.report", description=__doc__)
    parser.add_argument("folder", type=Path, help="a sweep, or any folder with runs below it")
    parser.add_argument("--out", type=Path, help="where to write (default: the folder itself)")
    parser.add_argument("--pdf", action="store_true", help="save the figures as PDF, not PNG")
    parser.add_argument("--baseline", metavar="METHOD", help="what differences are taken against")
    parser.add_argument(
        "--name",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="rename a method or a dataset; may be repeated",
    )
    parser.add_argument("--all-figures", action="store_true", help="however many there are")
    parser.add_argument(
        "--leakage-budget",
        type=float,
        metavar="B",
        help="name the most accurate run whose leakage is at most B, such as 0.6",
    )
    options = parser.parse_args(arguments)
    if options.leakage_budget is not None and not 0 < options.leakage_budget <= 1:
        parser.error("--leakage-budget is a balanced accuracy between 0 and 1, such as 0.6")

    with lasting_imports():
        from fairlab.report.sweep_report import write_report  # slow to import

    out = options.out or options.folder
    try:
        lines = write_report(
            options.folder,
            out,
            pdf=options.pdf,
            leakage_budget=options.leakage_budget,
            baseline=options.baseline,
            names=dict(options.name),
            all_figures=options.all_figures,
        )
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"The report can't be written: {error}. Choose another folder with --out.")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
