"""The jobs that a sweep has handed to Slurm, which go on without it."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from omegaconf import DictConfig


@contextmanager
def jobs_folder(root: Path, launcher: DictConfig) -> Iterator[Path]:
    """A folder for the jobs' inputs. It stays if Slurm's jobs may still need it."""
    is_slurm = launcher._target_.endswith("SlurmLauncher")
    folder = Path(mkdtemp(prefix=".jobs-", dir=root))
    earlier = _job_numbers(launcher) if is_slurm else set()
    try:
        yield folder
    finally:
        if not (is_slurm and any(folder.glob("*.batch"))):
            shutil.rmtree(folder, ignore_errors=True)
        elif numbers := " ".join(sorted(_job_numbers(launcher) - earlier)):
            advice = f"Slurm's jobs go on without this command. To stop them: scancel {numbers}"
            print(advice, file=sys.stderr)


def _job_numbers(launcher: DictConfig) -> set[str]:
    """Submitit leaves a script for each job, whose name begins with the job's number."""
    scripts = Path(str(launcher.submitit_folder).partition("%")[0]).rglob("*_submission.sh")
    return {script.name.partition("_")[0] for script in scripts}
