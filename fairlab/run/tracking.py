"""What a run tells its loggers besides the curves: its settings, and its final figures."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from fairlab.errors import InputError
from fairlab.run.distance_picture import draw_distances
from fairlab.store.settings import method_name
from fairlab.targets import Settings, build

# What a run logs at its end. Each is a section of `result.json` and a key in it.
FINAL_FIGURES = (
    *("test/accuracy", "test/dp_gap", "test/eo_gap", "test/majority_accuracy", "test/auc"),
    *("leakage/worst", "leakage/adversary", "leakage/label_only"),
)
CURVE_ROWS = "curves"  # the setting that says which rows the `val/` curves are measured on


def make_loggers(settings: Settings, folder: Path) -> list[Logger]:
    run = settings["run"]
    name = f"{run['dataset']}-{method_name(run)}-{run['adversary']}-seed{settings['seed']}"
    facts = {"save_dir": str(folder), "name": name, "run_name": name}
    try:
        return [build(logger, **facts) for logger in (settings.get("logger") or {}).values()]
    except ModuleNotFoundError as error:
        raise InputError(f"This logger needs another package. {error}") from error


@contextmanager
def tracking(loggers: list[Logger], result: dict[str, Any]) -> Iterator[None]:
    """Log the run's settings before the block, and end the logs after it."""
    succeeded = False
    try:
        _log_settings(loggers, result)
        yield
        succeeded = True
    finally:
        _close(loggers, succeeded)


def _log_settings(loggers: Iterable[Logger], result: dict[str, Any]) -> None:
    """Every run gives the same keys, so that a table of runs has all of their columns."""
    settings, run = result["settings"], result["run"]
    values = run | {f"fairness.{key}": v for key, v in result["fairness"].items()}
    values |= {
        "fairness.constraint": settings["fairness"]["constraint"],
        "sources.corrupted": len(result["sources"]["corrupted"]),
        "optimizer.lr": settings["optimizer"].get("lr"),
        "data": "generated" if result["dataset"]["generated"] else "real",
        CURVE_ROWS: "untrusted validation rows" if settings["split"]["validation"] else "test rows",
    }
    for logger in loggers:
        logger.log_hyperparams(values)


def log_outcome(
    loggers: Iterable[Logger], result: dict[str, Any], distances: np.ndarray | None, step: int
) -> None:
    """Log the final figures, and a picture of the defense's `distances` if it has any."""
    figures = {}
    for tag in FINAL_FIGURES:
        section, key = tag.split("/")
        if (value := (result[section] or {}).get(key)) is not None:
            figures[tag] = value
    sources = result["sources"]
    for logger in loggers:
        logger.log_metrics(figures, step=step)
        if distances is not None and isinstance(logger, TensorBoardLogger | WandbLogger):
            picture = draw_distances(distances, sources["names"], sources["kept"])
            if isinstance(logger, WandbLogger):
                logger.log_image("sources/distances", [picture], step=step)
            else:
                logger.experiment.add_image("sources/distances", picture, dataformats="HWC")


@rank_zero_only
def _close(loggers: Iterable[Logger], succeeded: bool) -> None:
    """End each log, so that the next run of this process starts its own."""
    for logger in loggers:
        logger.finalize("success" if succeeded else "failed")
        if isinstance(logger, TensorBoardLogger):
            logger.experiment.close()
        elif isinstance(logger, WandbLogger):
            logger.experiment.finish(exit_code=int(not succeeded))
