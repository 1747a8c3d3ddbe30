"""Train and evaluate one run, or with `-m` a sweep of them."""

import os
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fairlab.errors import InputError
from fairlab.output.commands import dataset_spellings, setting, tolerant_streams, with_spellings
from fairlab.run.checks import check
from fairlab.run.combinations import ignored_settings
from fairlab.run.tuning import objective_of
from fairlab.speed.garbage import lasting_imports
from fairlab.store.cells import LOCK, TRAINING_STATE, has_result, outputs_in, was_run_in
from fairlab.store.places import CONF, PACKAGE
from fairlab.store.settings import method_name
from fairlab.sweep.grid import resolve, without_hydra
from fairlab.sweep.mistakes import config_groups, explain, start_hydra
from fairlab.targets import Settings

# Hydra takes sweepers only from a `hydra_plugins` package on the path, and looks only once.
sys.path.append(str(PACKAGE / "sweep" / "plugin"))
OmegaConf.register_new_resolver("gpus_for", lambda kind: int(kind != "cpu"), replace=True)
OmegaConf.register_new_resolver("or", lambda a, b: b if a is None else a, replace=True)
OmegaConf.register_new_resolver("method", method_name, replace=True)


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def train(config: DictConfig) -> float | list[float] | None:
    """Returns the figure that `objective` names, for a Hydra sweeper to optimise."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        with lasting_imports():  # reading what the parts declare imports them
            check(settings := resolve(config))
        in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
        if in_sweep:  # under another sweeper than fairlab's
            from fairlab.sweep.launching import check_one_process

            check_one_process(settings["trainer"])
        result = _run_alone(settings, folder, in_sweep)
        return objective_of(settings, result) if result["test"] else None
    except (InputError, OmegaConfBaseException) as error:
        with suppress(OSError):
            folder.rmdir()  # only if the run left nothing
        # Hydra would put a line of its own before an exception.
        sys.exit(with_spellings(explain(error), dataset_spellings(config.get("dataset") or ())))


def _run_alone(settings: Settings, folder: Path, in_sweep: bool) -> dict[str, Any]:
    """Run in a folder that no other run has finished in or is working in."""
    with lasting_imports():
        from filelock import FileLock, Timeout
        from lightning.pytorch.utilities import rank_zero_only

        from fairlab.run.cluster import choose_environment
        from fairlab.run.execute import execute
        from fairlab.run.terminal import print_notes

    choose_environment(settings["trainer"])
    if (theirs := outputs_in(folder)) and not was_run_in(folder):
        raise InputError(f"The run would replace {theirs[0]}. Choose another hydra.run.dir.")
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        rank_zero_only(lock.acquire)()
    except Timeout:
        raise InputError(f"A run is going on in {folder}. Choose another hydra.run.dir.") from None
    if has_result(folder):
        raise InputError(f"{folder} holds a finished run. Choose another hydra.run.dir.")
    if not in_sweep:  # a sweep may set them for the sake of its other cells
        rank_zero_only(print_notes)(ignored_settings(settings))
    try:
        return execute(settings, folder, quiet=False)
    except (KeyboardInterrupt, SystemExit):  # Lightning turns SIGTERM into an exit with status 0
        if (folder / TRAINING_STATE).exists():
            sys.exit(f"Interrupted. To go on, add {setting('resume', folder)} to the command.")
        sys.exit("Interrupted.")


@tolerant_streams()
def main() -> None:
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(_help())
        return
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):  # so that errors arrive here unprinted
            start_hydra(train)
    except (InputError, HydraException, OmegaConfBaseException, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        sys.exit(explain(error))


def compose(*overrides: str) -> Settings:
    """The settings that the command line would make of `overrides`, for `run.execute.execute`."""
    config = _config(*overrides)
    HydraConfig.instance().set_config(config)
    return resolve(without_hydra(config))


def _config(*overrides: str) -> DictConfig:
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return hydra.compose("config", list(overrides), return_hydra_config=True)


def _help() -> str:
    """What Hydra would print, without the second that it spends listing its own groups."""
    lines = (
        textwrap.fill(
            ", ".join(options), 80, initial_indent=f"  {group:12}", subsequent_indent=" " * 14
        )
        for group, options in config_groups().items()
    )
    page = Template(_config().hydra.help.template)
    return page.substitute(APP_CONFIG_GROUPS="\n".join(lines) + "\n").rstrip()


if __name__ == "__main__":
    main()
