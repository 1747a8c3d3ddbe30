"""Chooses between the CPU and a GPU, and says why a card that is there can't be used."""

import os
import subprocess
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass

import torch

from fairlab.errors import InputError, Notice
from fairlab.output.commands import shell_word

_LEAST_DRIVER = {12: 525, 13: 580}  # the oldest driver for each major version of CUDA
_LAST_WITH_CUDA_12 = "2.14.1"  # the last release of torch with such a build


@dataclass(frozen=True)
class Card:
    name: str
    driver: int | None  # its major version
    capability: float | None  # 7.0 for a V100; an old driver doesn't tell


def choose_accelerator(asked: str, devices: object = 1) -> str:
    """Either "cpu" or "cuda", for the settings `trainer.accelerator` and `trainer.devices`."""
    if asked == "cpu":
        return "cpu"
    if asked not in ("gpu", "cuda", "auto"):  # Apple's GPUs have no float64
        raise InputError("trainer.accelerator must be cpu, gpu (CUDA) or auto.")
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
            driver = next((card.driver for card in _cards()), None)
            card = Card(torch.cuda.get_device_name(index), driver, major + minor / 10)
            return (
                f"torch {torch.__version__} has no kernels for the {card.name} (compute capability "
                f"{major}.{minor}). {_remedy(card)}"
            )
    return None


def _runs_on(code: str, capability: int) -> bool:
    """Machine code (sm_75) runs on later cards of its generation, and PTX (compute_75) on all."""
    kind, number = code.rstrip("af").split("_")
    return int(number) <= capability and (
        kind == "compute" or int(number) // 10 == capability // 10
    )


def _why_unavailable() -> str | None:
    """Why CUDA doesn't start, or None if there is no card or the user has hidden it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (cards := _cards()):
        return None
    card, ours = cards[0], f"torch {torch.__version__}"
    if not torch.version.cuda:
        return f"{ours} was built without CUDA, so it can't use the {card.name}. {_remedy(card)}"
    needed = _LEAST_DRIVER.get(int(torch.version.cuda.partition(".")[0]), 0)
    if card.driver and card.driver < needed:
        return (
            f"{ours} was built for CUDA {torch.version.cuda}, which needs NVIDIA's driver {needed} "
            f"or later, and the {card.name} has driver {card.driver}. {_remedy(card)}"
        )
    return (
        f"nvidia-smi shows the {card.name}, but CUDA doesn't start. Check CUDA_VISIBLE_DEVICES, "
        "and that this job or container was given a GPU."
    )


def _remedy(card: Card) -> str:
    """How to install a torch that runs on the card.

    The builds for CUDA 12.6 cover capabilities 5.0 to 9.0, and those for CUDA 13 cover 7.5 and up.
    """
    capability, driver = card.capability or 7.0, card.driver or _LEAST_DRIVER[13]
    if capability < 5:
        return "No build of torch that fairlab supports runs on this card."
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


def _cards() -> list[Card]:
    """The cards that NVIDIA's driver knows, whatever torch makes of them."""
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        line = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError, ValueError):
            listed = subprocess.run(line, capture_output=True, text=True, check=True, timeout=30)
            return [_card(*row.split(", ")) for row in listed.stdout.splitlines() if row]
    return []


def _card(name: str, driver: str = "", capability: str = "") -> Card:
    return Card(name, int(driver.partition(".")[0]), float(capability) if capability else None)
