"""Chooses between the CPU and a GPU, and says why a card that is there can't be used."""

import os
import subprocess
import sys
import warnings
from contextlib import suppress

import torch

from fairlab.errors import InputError, Notice
from fairlab.output.commands import shell_word

_LEAST_DRIVER = {12: 525, 13: 580}  # the oldest driver for each major version of CUDA
_LAST_WITH_CUDA_12 = "2.14.1"  # the last release of torch with such a build


def choose_accelerator(asked: str, devices: object = 1) -> str:
    """Either "cpu" or "cuda", for the settings `trainer.accelerator` and `trainer.devices`."""
    if asked == "cpu":
        return "cpu"
    with warnings.catch_warnings(action="ignore"):  # torch's own words for the same troubles
        is_available = torch.cuda.is_available()
        trouble = _missing_kernels(devices) if is_available else _why_unavailable()
    if is_available and not trouble:
        return "cuda"
    if asked != "auto":
        cause = f"{trouble}\n" if trouble else "No CUDA GPU is available here. "
        raise InputError(f"{cause}To train without a GPU, use trainer.accelerator=cpu.")
    if trouble:
        warnings.warn(f"This run uses the CPU. {trouble}", Notice, stacklevel=2)
    return "cpu"


def _missing_kernels(devices: object) -> str | None:
    """The trouble with a card that CUDA can start but torch was not built for, or None."""
    if not torch.version.cuda or not (built := torch.cuda.get_arch_list()):
        return None
    visible = range(torch.cuda.device_count())
    used = visible[:devices] if isinstance(devices, int) and devices > 0 else visible
    for index in (i for i in used if not isinstance(devices, list) or i in devices):
        major, minor = torch.cuda.get_device_capability(index)
        if not any(_runs_on(code, 10 * major + minor) for code in built):
            card = f"{torch.cuda.get_device_name(index)} (compute capability {major}.{minor})"
            remedy = _remedy(major + minor / 10)
            return f"torch {torch.__version__} has no kernels for the {card}. {remedy}"
    return None


def _runs_on(code: str, capability: int) -> bool:
    """Machine code (sm_75) runs on later cards of its generation, and PTX (compute_75) on all."""
    kind, number = code.rstrip("af").split("_")
    same_generation = int(number) // 10 == capability // 10
    return int(number) <= capability and (kind == "compute" or same_generation)


def _why_unavailable() -> str | None:
    """Why CUDA doesn't start, or None if there is no card or the user has hidden it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (card := _ask_driver("name")):
        return None
    ours, cuda = f"torch {torch.__version__}", torch.version.cuda
    remedy = _remedy(float(_ask_driver("compute_cap") or 7.0))  # an old driver doesn't tell
    if not cuda:
        return f"{ours} was built without CUDA, so it can't use the {card}. {remedy}"
    if (driver := _driver()) < (needed := _LEAST_DRIVER.get(int(cuda.partition(".")[0]), 0)):
        return (
            f"{ours} was built for CUDA {cuda}, which needs NVIDIA's driver {needed} or later, "
            f"and the {card} has driver {driver}. {remedy}"
        )
    return (
        f"nvidia-smi shows the {card}, but CUDA doesn't start. Check CUDA_VISIBLE_DEVICES, "
        "and that this job or container was given a GPU."
    )


def _remedy(capability: float) -> str:
    """How to install a torch that runs on a card of this compute capability.

    The builds for CUDA 12.6 cover capabilities 5.0 to 9.0, and those for CUDA 13 cover 7.5 and up.
    """
    if capability < 5:
        return "No build of torch that fairlab supports runs on this card."
    driver = _driver()
    cuda = 13 if capability >= 10 or (capability >= 7.5 and driver >= _LEAST_DRIVER[13]) else 12
    release = torch.__version__.partition("+")[0]
    if cuda == 12 and torch.__version__ >= "2.15":
        release = _LAST_WITH_CUDA_12
    build, least = {12: "cu126", 13: "cu130"}[cuda], _LEAST_DRIVER[cuda]
    first = f"Update the driver to {least} or later, and install" if driver < least else "Install"
    return (
        f"{first} a torch that fits:\n    {shell_word(sys.executable)} -m pip install "
        f"torch=={release}+{build} --index-url https://download.pytorch.org/whl/{build}"
    )


def _driver() -> int:
    """The major version of NVIDIA's driver. If that is unknown, it is taken to be recent."""
    major = _ask_driver("driver_version").partition(".")[0]
    return int(major) if major.isdigit() else _LEAST_DRIVER[13]


def _ask_driver(field: str) -> str:
    """What nvidia-smi says of the first card, whatever torch makes of it. Empty if it can't say."""
    line = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(line, capture_output=True, text=True, check=True, timeout=30)
        return listed.stdout.partition("\n")[0].removeprefix("[N/A]")
    return ""
