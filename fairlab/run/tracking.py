"""What a run tells its loggers besides the curves: its settings, and its final figures."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from fairlab.run.distance_picture import draw_distances

# What a run logs at its end. Each is a section of `result.json` and a key in it.
FINAL_FIGURES = (
    *("test/accuracy", "test/dp_gap", "test/eo_gap", "test/majority_accuracy", "test/auc"),
    *("leakage/worst", "leakage/adversary", "leakage/label_only"),
)
CURVE_ROWS = "curves"  # the setting that says which rows the `val/` curves are measured on


@contextmanager
def tracking(loggers: list[Logger], result: dict[str, Any]) -> Iterator[None]:
    """Log the run's settings before the block, and end the logs after it.

    Every run gives the same keys, so that a table of runs has all of their columns.
    """
    settings = result["settings"]
    columns = result["run"] | {f"fairness.{key}": v for key, v in result["fairness"].items()}
    columns |= {
        "fairness.constraint": settings["fairness"]["constraint"],
        "sources.corrupted": len(result["sources"]["corrupted"]),
        "optimizer.lr": settings["optimizer"].get("lr"),
        "data": "generated" if result["dataset"]["generated"] else "real",
        CURVE_ROWS: "untrusted validation rows" if settings["split"]["validation"] else "test rows",
    }
    succeeded = False
    try:
        for logger in loggers:
            logger.log_hyperparams(columns)
        yield
        succeeded = True
    finally:
        _close(loggers, succeeded)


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
