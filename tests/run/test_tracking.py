import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from fairlab.errors import InputError
from fairlab.run.distance_picture import draw_distances
from tests.run.runs import TABLE, run
from tests.run.test_trainer import without_probes  # noqa: F401


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize("strategy", ["pooled", "ensemble", "dro"])
def test_a_linear_run_has_curves_by_iteration_that_end_at_its_result(strategy, tmp_path):
    result = run(tmp_path, *TABLE, f"strategy={strategy}")
    curves, logged = result["curves"], scalars(tmp_path)
    assert len(curves["iteration"]) > 3
    repeated = "2 Curves/2 accuracy, untrusted validation rows"
    for tag in ("train/loss", "train/task", "train/fairness", "val/loss", repeated):
        assert [point.step for point in logged[tag]] == curves["iteration"]
    parts = np.add(curves["train/task"], curves["train/fairness"])
    assert curves["train/loss"] == pytest.approx(parts)
    for curve, figure in {"val/loss": "loss", "accuracy": "accuracy", "dp_gap": "dp_gap"}.items():
        assert curves[curve][-1] == pytest.approx(result["validation"][figure], abs=1e-6)
    if strategy != "dro":  # whose objective moves
        if strategy != "ensemble":  # whose median is not what any member minimises
            assert curves["train/loss"] == sorted(curves["train/loss"], reverse=True)
        assert curves["val/loss"][-2] == pytest.approx(curves["val/loss"][-1], abs=0.01)


def test_a_network_logs_each_loss_its_learning_rate_and_its_gradients(tmp_path):
    curves = run(tmp_path, *TABLE, "scheduler=step", "scheduler.step_size=1")["curves"]
    tags = {"train/loss", "train/task", "train/group", "train/lr", "val/loss", "gradients/norm"}
    assert tags | {"gradients/norm_task", "gradients/norm_mmd"} <= scalars(tmp_path).keys()
    assert curves["train/lr"] == pytest.approx([3e-3 * 0.3**epoch for epoch in range(3)])


@pytest.mark.parametrize(
    ("protocol", "rows"), [("default", "untrusted validation rows"), ("published", "test rows")]
)
def test_the_first_cards_show_the_test_rows_and_every_title_names_its_rows(
    protocol, rows, tmp_path
):
    attack = "strategy=pooled", "adversary=flip_protected", f"protocol={protocol}"
    result, logged = run(tmp_path, *TABLE, *attack), scalars(tmp_path)
    gap, accuracy, *curves = sorted(logged)[:5]
    for tag, figure in {gap: "dp_gap", accuracy: "accuracy"}.items():
        assert tag.endswith(", test rows")
        assert [point.value for point in logged[tag]] == pytest.approx([result["test"][figure]] * 2)
    assert all(tag.endswith(f", {rows}") for tag in curves)


def test_runs_of_any_kind_announce_the_same_columns_and_the_values_in_effect(tmp_path):
    experiments, weights = set(), []
    for strategy in ("pooled", "pcgrad", "hterm"):
        run(tmp_path / strategy, *TABLE, f"strategy={strategy}")
        logged = EventAccumulator(str(tmp_path / strategy)).Reload().PluginTagToContent("hparams")
        experiments.add(logged[metadata.EXPERIMENT_TAG])
        start = metadata.parse_session_start_info_plugin_data(
            logged[metadata.SESSION_START_INFO_TAG]
        )
        weights.append(start.hparams["fairness.weight"].number_value)
    assert len(experiments) == 1
    assert weights == [0.5, 1.0, 0]


def test_every_logger_gets_the_curves_and_the_final_figures(tmp_path):
    result = run(tmp_path, *TABLE, "strategy=flea", "logger=[csv,tensorboard]")
    table = pd.read_csv(tmp_path / "csv" / "metrics.csv")
    assert table["val/accuracy"].dropna().tolist() == pytest.approx(result["curves"]["accuracy"])
    for found in (table["test/accuracy"].iloc[-1], scalars(tmp_path)["test/accuracy"][0].value):
        assert found == pytest.approx(result["test"]["accuracy"])


def test_without_a_logger_the_curves_are_still_in_the_result(tmp_path):
    assert len(run(tmp_path, *TABLE, "logger=none")["curves"]["val/loss"]) == 3
    assert not list(tmp_path.glob("events*"))


def test_callbacks_stop_early_and_keep_the_best_epoch(tmp_path):
    chosen = "callbacks=[early_stopping,model_checkpoint]", "callbacks.early_stopping.patience=1"
    result = run(tmp_path, *TABLE, *chosen, "+callbacks.early_stopping.min_delta=9")
    assert result["curves"]["epoch"] == [1, 2]
    assert (tmp_path / "checkpoints" / "best.ckpt").is_file()


@pytest.mark.parametrize("count", [3, 500])
def test_the_distance_picture_marks_a_dropped_source_on_both_axes(count):
    names, distances = [f"site {i}" for i in range(count)], 1 - np.eye(count)
    all_kept, last_dropped = (draw_distances(distances, names, k) for k in (names, names[:-1]))

    def red(picture):
        return np.argwhere((picture[34:] == (200, 30, 30)).all(-1))

    assert not len(red(all_kept))
    rows, columns = red(last_dropped).T
    assert columns.min() < last_dropped.shape[1] / 2 < columns.max()
    assert rows.min() > last_dropped.shape[0] / 4


@pytest.mark.slow
def test_mlflow_gets_a_finished_run_for_each_of_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    results = {
        s: run(tmp_path / s, *TABLE, f"strategy={s}", "logger=mlflow") for s in ("flea", "pcgrad")
    }
    found = mlflow.search_runs(experiment_names=["fairlab"]).set_index("params.strategy")
    assert set(found.status) == {"FINISHED"}
    for strategy, result in results.items():
        assert found.loc[strategy, "metrics.test/accuracy"] == result["test"]["accuracy"]
        assert found.loc[strategy, "metrics.val/loss"] == pytest.approx(
            result["curves"]["val/loss"][-1]
        )


@pytest.mark.slow
def test_wandb_gets_a_run_for_each_of_ours(tmp_path, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    wandb = pytest.importorskip("wandb")
    for strategy in ("flea", "pcgrad"):
        chosen = f"strategy={strategy}", "logger=wandb", "logger.wandb.offline=true"
        run(tmp_path / strategy, *TABLE, *chosen)
        assert wandb.run is None
        (log,) = (tmp_path / strategy).glob("wandb/offline-run-*/*.wandb")
        assert all(tag in log.read_bytes() for tag in (b"test/accuracy", b"val/loss"))


def test_the_curves_weigh_the_rows_as_the_result_does(tmp_path):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(2, 2000))
    rows = pd.DataFrame({"x": x, "g": g > 0, "y": x + rng.logistic(size=2000) > 0})
    rows.assign(w=np.where(abs(x) > 1, 9, 1)).to_csv(tmp_path / "rows.csv", index=False)
    roles = "dataset.target=y", "dataset.protected=g", "dataset.weight=w"
    chosen = (
        "dataset=table",
        f"dataset.path={tmp_path / 'rows.csv'}",
        "learner=plain",
        "model=linear",
    )
    result = run(tmp_path / "run", *chosen, *roles)
    for curve, figure in {"val/loss": "loss", "accuracy": "accuracy", "dp_gap": "dp_gap"}.items():
        assert result["curves"][curve][-1] == pytest.approx(result["validation"][figure], abs=1e-5)


def test_a_cosine_falls_once_however_the_training_ends(tmp_path):
    chosen = "scheduler=cosine", "trainer.max_epochs=-1", "trainer.max_steps=24"
    expected = [3e-3 * (1 + np.cos(np.pi * step / 24)) / 2 for step in (5, 11, 17, 23)]
    assert run(tmp_path, *TABLE, *chosen)["curves"]["train/lr"] == pytest.approx(expected)


@pytest.mark.parametrize("chosen", ["callbacks=early_stopping", "scheduler=plateau"])
def test_the_test_rows_never_steer_the_training(chosen, tmp_path):
    with pytest.raises(InputError, match=r"split\.validation"):
        run(tmp_path, *TABLE, "protocol=published", chosen)
