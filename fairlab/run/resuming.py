"""The state of training after each epoch, from which a run goes on as if it had never stopped."""

import json
import pickle
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from fairlab.data.records import WITHHELD
from fairlab.errors import InputError
from fairlab.learners.post_training import differing
from fairlab.models.released import upgrade_settings
from fairlab.seeds import stream
from fairlab.store.cells import TRAINING_STATE
from fairlab.store.digests import digest
from fairlab.store.files import atomic
from fairlab.store.seals import read_sealed, seal
from fairlab.store.settings import flatten
from fairlab.surgery import ranks
from fairlab.targets import Settings

# These settings may differ on resuming, since they change neither the batches nor their schedule.
_FREE = {
    *("resume", "save_features", "trainer.accelerator", "trainer.max_time", "trainer.profiler"),
    *("trainer.detect_anomaly", "trainer.log_every_n_steps", "trainer.enable_progress_bar"),
    *("trainer.enable_checkpointing", "cuda_graphs", "objective", "objective_max_gap"),
}
_FREE_GROUPS = "logger.", "protocol."  # the protocol acts only through other settings
# So may these, unless the learning rate follows a cycle, which is planned to its end.
_LENGTH = {"trainer.max_epochs", "trainer.max_steps"}


class Resumable(Checkpoint):
    """Saves each whole epoch in `folder`, if there is one, with all that an exact resume needs."""

    def __init__(self, settings: Settings, folder: Path | None) -> None:
        self.settings, self.folder = settings, folder
        self._generators: list[Tensor] | None = None
        self._has_saved = self._has_stepped = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._has_stepped = True
        if self._generators:
            host, *gpu = (states[trainer.global_rank].clone() for states in self._generators)
            torch.set_rng_state(host)
            if gpu and module.device.type == "cuda":
                torch.cuda.set_rng_state(gpu[0], module.device)
        elif rank := trainer.global_rank:
            # With one seed for all, the ranks would draw the same dropout and the same flips.
            torch.manual_seed(stream(self.settings["seed"], "rank", rank).integers(2**62))

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self.folder and trainer.is_last_batch:
            with module.post_training.postponed():
                self._save(trainer, self.folder)

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        """Put the finished model in. A resumed run still starts from the last whole epoch."""
        if not self.folder:
            return
        had_an_epoch = self._has_saved
        if not had_an_epoch:
            self._save(trainer, self.folder)
        if trainer.is_global_zero:
            checkpoint = torch.load(self.folder / TRAINING_STATE, "cpu", weights_only=True)
            training = checkpoint["state_dict"] | (checkpoint["before_finish"] or {})
            finished = module.state_dict()
            checkpoint |= {
                "state_dict": finished,
                "before_finish": differing(training, finished),
                "only_resumes": False,
                "is_mid_epoch": not had_an_epoch and self._has_stepped,
            }
            with atomic(self.folder / TRAINING_STATE) as scratch:
                torch.save(checkpoint, scratch)
                seal(scratch)

    def _save(self, trainer: Trainer, folder: Path) -> None:
        self._has_saved = True
        scratch = folder / f".{TRAINING_STATE}"
        trainer.save_checkpoint(scratch, weights_only=False)
        if trainer.is_global_zero:
            seal(scratch)
            scratch.replace(folder / TRAINING_STATE)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        states = [torch.get_rng_state()]
        if module.device.type == "cuda":
            states.append(torch.cuda.get_rng_state(module.device))
        checkpoint["generators"] = [ranks.gathered(state[None]) for state in states]
        checkpoint["settings"] = json.dumps(_shareable(self.settings))
        checkpoint["data"] = trainer.datamodule.dataset.digest

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if checkpoint["data"] != trainer.datamodule.dataset.digest:
            raise InputError("The data has changed since that run. Start afresh, without resume=.")
        self._generators = [states.cpu() for states in checkpoint["generators"]]


def checkpoint_to_resume(settings: Settings) -> Path | None:
    """The file that `resume` names, once it is known to come from a run with these settings."""
    if settings["resume"] is None:
        return None
    path = Path(str(settings["resume"])).expanduser()
    path = path / TRAINING_STATE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no {path}. A network's run writes it after each epoch.")
    contents = read_sealed(path, "Start afresh.")
    try:
        saved = torch.load(contents, "cpu", weights_only=True)
        then = flatten(json.loads(saved["settings"]))
    except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError) as error:
        raise InputError(
            f"{path} is damaged or not a {TRAINING_STATE} of fairlab's. Start afresh."
        ) from error

    if "objective" not in then:
        raise InputError(f"{path} is of fairlab 0.1. Finish that run with it, or start afresh.")
    if saved.get("is_mid_epoch"):
        raise InputError(f"The run of {path} ended before a whole epoch. Start afresh.")
    now = flatten(_shareable(settings))
    then = upgrade_settings(then, now)
    free = _FREE if _has_cycle(settings) else _FREE | _LENGTH
    binding = (key for key in (then.keys() | now.keys()) - free if not key.startswith(_FREE_GROUPS))
    if changed := [key for key in binding if then.get(key) != now.get(key)]:
        # A changed choice, such as of the model, explains the other changes, so it is named first.
        key = min(changed, key=lambda key: (not key.startswith("run."), key))
        values = f"{key.removeprefix('run.')}={then.get(key)}, not {now.get(key)}"
        raise InputError(
            f"{path} was trained with {f'another {key}' if WITHHELD in values else values}. "
            "Repeat that run's command, and add only resume=."
        )
    return path


def _has_cycle(settings: Settings) -> bool:
    """Whether the learning rate's schedule depends on the length of the training."""
    if scheduler := settings.get("scheduler"):
        return scheduler["_target_"].endswith(("OneCycleLR", "CosineAnnealingLR"))
    return settings["one_cycle"]


def _shareable(settings: Settings) -> Settings:
    """The settings with the dataset's texts hashed, since a file's name can reveal a source's."""
    dataset = {
        key: WITHHELD + digest(value) if isinstance(value, str | list) else value
        for key, value in settings["dataset"].items()
    }
    return settings | {"dataset": dataset}
