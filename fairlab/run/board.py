"""A TensorBoard log that opens on the curves that matter, with the same columns for every run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from fairlab.run.tracking import FINAL_FIGURES

# TensorBoard sorts its sections by name and unfolds the first, so these appear twice.
_OVERVIEW = {
    "val/accuracy": "At a glance/accuracy",
    "val/dp_gap": "At a glance/parity gap",
    "val/adversary": "At a glance/group head",
    "val/loss": "At a glance/validation loss",
    "test/accuracy": "At a glance/test accuracy",
    "test/dp_gap": "At a glance/test parity gap",
}
_SHOWN_FIRST = "strategy", "adversary", "dataset", "seed", "fairness.weight"


class Board(TensorBoardLogger):
    """Writes one file of events into `save_dir` itself."""

    def __init__(self, save_dir: str | Path) -> None:
        super().__init__(save_dir, name="", version="", default_hp_metric=False)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {tag: value for tag, value in metrics.items() if tag != "epoch"}
        values |= {_OVERVIEW[tag]: value for tag, value in values.items() if tag in _OVERVIEW}
        self._write([Summary.Value(tag=t, simple_value=float(v)) for t, v in values.items()], step)

    @rank_zero_only
    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        """A value of None is a number that this run has no use for."""
        start, columns = plugin_data_pb2.SessionStartInfo(), api_pb2.Experiment()
        for name, value in dict(params).items():
            is_number = value is None or isinstance(value, int | float)
            kind = api_pb2.DATA_TYPE_FLOAT64 if is_number else api_pb2.DATA_TYPE_STRING
            columns.hparam_infos.add(name=name, type=kind, differs=name in _SHOWN_FIRST)
            if not is_number:
                start.hparams[name].string_value = str(value)
            elif value is not None:
                start.hparams[name].number_value = value
        # Every run declares all figures, as TensorBoard takes its columns from the first it reads.
        for tag in FINAL_FIGURES:
            columns.metric_infos.add().name.tag = tag
        for tag, content in {
            metadata.EXPERIMENT_TAG: {"experiment": columns},
            metadata.SESSION_START_INFO_TAG: {"session_start_info": start},
        }.items():
            described = metadata.create_summary_metadata(
                plugin_data_pb2.HParamsPluginData(**content)
            )
            self._write([Summary.Value(tag=tag, metadata=described)], None)

    @rank_zero_only
    def save(self) -> None:
        self.experiment.flush()

    def finalize(self, status: str) -> None:
        """The file stays open for the final figures. The run closes it."""

    def _write(self, values: list[Any], step: int | None) -> None:
        self.experiment._get_file_writer().add_summary(Summary(value=values), step)
