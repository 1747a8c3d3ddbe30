"""A learner that tells which card its process was given, once enough workers run at one time."""

import os
import time
import warnings
from pathlib import Path

from fairlab.errors import Notice
from fairlab.learners.plain import Plain


class Reporting(Plain):
    def __init__(self, *, meeting, workers, **options):
        super().__init__(**options)
        Path(meeting, str(os.getpid())).touch()
        deadline = time.monotonic() + 200
        while len(list(Path(meeting).iterdir())) < workers:
            assert time.monotonic() < deadline, "the workers don't run at the same time"
            time.sleep(0.05)
        warnings.warn(f"{os.getpid()} {os.environ['CUDA_VISIBLE_DEVICES']}", Notice, stacklevel=1)
