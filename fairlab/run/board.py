"""A TensorBoard log that opens on the figures that matter, with the same columns for every run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from fairlab.run.tracking import CURVE_ROWS, FINAL_FIGURES

# TensorBoard sorts sections and cards by name and unfolds the first ones, so these appear twice.
_RESULTS = {
    "test/dp_gap": "1 Results/1 parity gap, test rows",
    "test/accuracy": "1 Results/2 accuracy, test rows",
    "leakage/worst": "1 Results/3 leakage, test rows",
}
_CURVES = {
    "val/dp_gap": "2 Curves/1 parity gap, {rows}",
    "val/accuracy": "2 Curves/2 accuracy, {rows}",
    "val/loss": "2 Curves/3 loss, {rows}",
    "val/adversary": "2 Curves/4 group head, {rows}",
}
_SHOWN_FIRST = "strategy", "adversary", "dataset", "seed", "fairness.weight"


class Board(TensorBoardLogger):
    """Writes one file of events into `save_dir` itself."""

    def __init__(self, save_dir: str | Path) -> None:
        super().__init__(save_dir, name="", version="", default_hp_metric=False)
        self._rows = "validation rows"

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        values = {tag: value for tag, value in metrics.items() if tag != "epoch"}
        values |= {_CURVES[t].format(rows=self._rows): v for t, v in values.items() if t in _CURVES}
        self._write_scalars(values, step)
        # Level lines of one length, since points at each run's own last step are hard to compare.
        for end in (0, 1):
            self._write_scalars({_RESULTS[t]: v for t, v in values.items() if t in _RESULTS}, end)

    @rank_zero_only
    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        """A value of None is a number that this run has no use for."""
        self._rows = params.get(CURVE_ROWS, self._rows)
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
        self._describe(metadata.EXPERIMENT_TAG, experiment=columns)
        self._describe(metadata.SESSION_START_INFO_TAG, session_start_info=start)

    @rank_zero_only
    def save(self) -> None:
        self.experiment.flush()

    def finalize(self, status: str) -> None:
        """The file stays open for the final figures. The run closes it."""

    def _write_scalars(self, values: Mapping[str, float], step: int | None) -> None:
        """All in one event, which is quicker than one for each."""
        if values:
            scalars = [Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()]
            self.experiment.file_writer.add_summary(Summary(value=scalars), step)

    def _describe(self, tag: str, **content: Any) -> None:
        about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**content))
        self.experiment.file_writer.add_summary(Summary(value=[{"tag": tag, "metadata": about}]))
