"""The jobs that a sweep has handed to Slurm, which go on without it."""

from pathlib import Path

from omegaconf import DictConfig


class Submissions:
    """Learns the jobs' numbers from the scripts that submitit leaves, named `NUMBER_*`."""

    def __init__(self, launcher: DictConfig) -> None:
        self.outlive_sweep = launcher._target_.endswith("SlurmLauncher")
        self._folder = Path(str(launcher.get("submitit_folder")).partition("%")[0])
        self._earlier = self._numbers()

    def advice(self) -> str:
        """How to stop the jobs that this sweep has submitted. It is empty if there are none."""
        if not (numbers := " ".join(sorted(self._numbers() - self._earlier))):
            return ""
        return f"Slurm's jobs go on without this command. To stop them: scancel {numbers}"

    def _numbers(self) -> set[str]:
        scripts = self._folder.rglob("*_submission.sh") if self.outlive_sweep else ()
        return {script.name.partition("_")[0] for script in scripts}
