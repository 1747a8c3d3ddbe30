"""A sweep from start to end: plan the cells, launch those that are left, and report."""

import sys
from collections import defaultdict
from pathlib import Path

from hydra.types import HydraContext
from omegaconf import DictConfig

from fairlab.errors import InputError
from fairlab.output.commands import dataset_spellings, setting, with_spellings
from fairlab.store.cells import read_cell
from fairlab.sweep.grid import Grid
from fairlab.sweep.launching import check_one_process, launch, progress_bar
from fairlab.sweep.plan import make_plan

_MOST_NAMED = 20  # the terminal names this many cells that failed alike, and the report all


def run_sweep(
    arguments: list[str], context: HydraContext, config: DictConfig, max_jobs: int | None
) -> None:
    """Run the cells that `arguments` describe and that have no result yet, and write the report."""
    if any(line.startswith("hydra.sweep.subdir=") for line in config.hydra.overrides.hydra):
        raise InputError("Cells are named for their settings. Leave hydra.sweep.subdir out.")
    if max_jobs is not None and (not isinstance(max_jobs, int) or max_jobs < 1):
        raise InputError("hydra.sweeper.max_jobs must be a whole number of at least 1.")
    root = Path(config.hydra.sweep.dir)
    grid = Grid(arguments, context.config_loader, config)
    points = sorted(progress_bar("Planning", iterable=grid, leave=False, delay=2))
    for point in points:
        check_one_process(point.settings["trainer"])
    swept = [key.lstrip("+") for key, choices in grid.axes.items() if len(choices) > 1]
    folders, tasks = make_plan(points, swept, root.resolve())

    resume = f"To resume, repeat the command with {setting('hydra.sweep.dir', root)}"
    print(f"{len(folders)} cells, {len(tasks)} to run. {resume}", flush=True)
    try:
        if tasks:
            launch(tasks, points[0].overrides, context, config, max_jobs)
    except (KeyboardInterrupt, SystemExit):  # Lightning turns signals into exits
        sys.exit(f"Interrupted. {resume}")
    except Exception as error:  # a worker died, or the cluster can't be reached
        print(f"The launcher stopped: {error!r}", file=sys.stderr)
    succeeded = _summarise(folders)

    from fairlab.report.sweep_report import write_report  # slow to import

    print("\n".join(write_report(root, root)))
    if not succeeded:
        sys.exit(1)


def _summarise(folders: list[Path]) -> bool:
    """List the cells without a result by their reason, and say whether the sweep succeeded.

    It did if some cell has finished, and every other one has too or was refused.
    """
    reasons = defaultdict(list)
    for cell in map(read_cell, folders):
        error = with_spellings(str(cell.error), dataset_spellings(cell.settings.get("dataset", ())))
        kept = " The earlier result is kept." if cell.earlier else ""
        reasons[cell.status, error + kept].append(cell.folder.name)
    for (status, error), names in reasons.items():
        if status != "ok":
            more = [f"and {len(names) - _MOST_NAMED} more"] if names[_MOST_NAMED:] else []
            lines = f"{len(names)} {status}: {error}", *names[:_MOST_NAMED], *more
            print(*lines, sep="\n    ", file=sys.stderr)
    return {status for status, _ in reasons} - {"refused"} == {"ok"}
