"""One run, from its settings to its folder."""

import json
import platform
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch.utilities import rank_zero_only

from fairlab.errors import InputError, Notice
from fairlab.models import saved
from fairlab.run.assemble import fairness_in_effect, prepare_data, prepare_learner, trained_model
from fairlab.run.checks import check
from fairlab.run.cluster import choose_environment
from fairlab.run.representation import probe
from fairlab.run.resuming import checkpoint_to_resume
from fairlab.run.scoring import describe_model, describe_sources, score
from fairlab.run.terminal import print_notes, print_result
from fairlab.run.tracking import log_outcome, tracking
from fairlab.run.trainer import fit, make_trainer
from fairlab.store.cells import CONFIG, CONFIG_TITLE, FEATURES, MODEL, RESULT
from fairlab.store.code import pipeline_digest
from fairlab.store.files import write_text
from fairlab.targets import Settings, build

FORMAT = 1


def execute(settings: Settings, folder: Path, *, quiet: bool = False) -> dict[str, Any]:
    """Train and evaluate. `result.json` is written last, and also if an error is raised."""
    result: dict[str, Any] = {
        "format": FORMAT,
        "status": "failed",
        "error": None,
        "run": settings["run"] | {"seed": settings["seed"]},
        **dict.fromkeys(("test", "validation", "leakage", "sources", "seconds", "dataset")),
        "retained": None,
        "summary": None,
        "notices": [],
        "versions": _versions(),
        "settings": settings,
    }
    choose_environment(settings["trainer"])
    write = rank_zero_only(write_text)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write(folder / CONFIG, CONFIG_TITLE + yaml.dump(settings, Dumper=dumper, sort_keys=False))
    try:
        with _recording_notices(result["notices"]):
            _run(settings, folder, result, quiet)
        result["status"] = "ok"
    except BaseException as error:
        result["error"] = str(error) if isinstance(error, InputError) else repr(error)
        raise
    finally:
        write(folder / RESULT, json.dumps(result, indent=1))
    if not quiet:
        rank_zero_only(print_result)(result, folder)
    return result


def _run(settings: Settings, folder: Path, result: dict[str, Any], quiet: bool) -> None:
    """Go through the pipeline and fill in `result`, so that a failure leaves what is known."""
    check(settings)
    resumed = checkpoint_to_resume(settings)
    trainer = make_trainer(settings, folder, quiet=quiet)
    device = trainer.strategy.root_device

    started = time.perf_counter()
    dataset = build(settings["dataset"])
    result["dataset"] = {
        "generated": dataset.generated,
        "digest": dataset.digest,
        "variant": dataset.variant,
        "protected": dataset.records.schema.group_name,
        "notes": list(dataset.notes),
    }
    if not quiet:
        rank_zero_only(print_notes)(dataset.notes)
    data = prepare_data(settings, dataset, str(device))
    result["sources"] = describe_sources(data)

    prepared = time.perf_counter()
    learner = prepare_learner(settings, data)
    result["fairness"] = fairness_in_effect(settings, learner)
    with tracking(trainer.loggers, result):
        fit(trainer, learner, data, resumed)
        if not trainer.is_global_zero:
            return

        fitted = time.perf_counter()
        learner.to(device).eval()
        model = trained_model(settings, data, learner)
        result |= score(model, data)
        # Scoring has refused a model that diverged, and a probe that fails loses none.
        saved.save(model, folder / MODEL)
        model.review(data.train)
        result["model"] = describe_model(learner, data)
        result |= probe(learner, data, folder / FEATURES if settings["save_features"] else None)
        result["curves"] = curves = learner.monitor.curves
        result["seconds"] = {
            "data": prepared - started - data.defense_seconds,
            "defense": data.defense_seconds,
            "fit": fitted - prepared,
            "evaluate": time.perf_counter() - fitted,
        }
        # The final figures stand at the end of the curves, which a solver draws by iteration.
        step = int(curves.get("iteration", curves.get("round", [0]))[-1] or trainer.global_step)
        log_outcome(trainer.loggers, result, data.selection.distances, step)


@contextmanager
def _recording_notices(notices: list[str]) -> Iterator[None]:
    """Collect each `Notice` once. Other warnings are shown as usual."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        show = warnings.showwarning

        def record(message: Any, category: type[Warning], *place: Any) -> None:
            if not issubclass(category, Notice):
                show(message, category, *place)
            elif str(message) not in notices:
                notices.append(str(message))

        warnings.showwarning = record  # type: ignore[assignment]
        yield


@cache
def _versions() -> dict[str, str]:
    packages = "fairlab", "torch", "lightning", "numpy"
    found = {"python": platform.python_version(), "code": pipeline_digest()}
    return found | {name: version(name) for name in packages}
