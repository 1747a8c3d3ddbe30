"""Cards are played by a script named nvidia-smi, and by what torch says of itself."""

import os

import pytest
import torch
from torch.torch_version import TorchVersion

from fairlab.errors import InputError, Notice
from fairlab.run.devices import choose_accelerator

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell")

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(cards, driver, cuda="13.0", release="2.13.0"):
        capability = "echo {}.{}".format(*cards[0]) if cards and driver > 500 else "exit 2"
        rows = f"""case "$1" in *name) echo Card;; *driver_version) echo {driver}.1.02;;
            *compute_cap) {capability};; esac"""  # an old driver can't be asked for that
        if cards:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{rows}")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(torch, "__version__", TorchVersion(release))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answers = {
            "is_available": lambda: bool(cards and cuda and driver >= 580),
            "device_count": lambda: len(cards),
            "get_arch_list": lambda: CUDA_13,
            "get_device_capability": cards.__getitem__,
            "get_device_name": lambda index: f"Card {index}",
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return install


@pytest.mark.parametrize(
    ("card", "driver", "build", "advice"),
    [
        ((8, 0), 535, {}, r"driver 580 or later.*has driver 535\. Install.*2\.13\.0\+cu126 "),
        ((7, 0), 580, {}, r"no kernels.*capability 7\.0.*Install.*whl/cu126"),
        ((7, 0), 580, {"release": "2.15.0"}, r"torch==2\.14\.1\+cu126"),
        ((7, 0), 470, {}, r"Update the driver to 525.*cu126"),
        ((12, 0), 570, {}, r"Update the driver to 580.*cu130"),
        ((8, 9), 581, {"cuda": None, "release": "2.13.0+cpu"}, r"without CUDA.*2\.13\.0\+cu130"),
        ((3, 7), 580, {}, "No build of torch"),
    ],
)
def test_an_unusable_card_is_explained_with_the_torch_that_fits(
    machine, card, driver, build, advice
):
    machine([card], driver, **build)
    with pytest.raises(InputError, match=f"(?s){advice}"):
        choose_accelerator("gpu")
    with pytest.warns(Notice, match=f"(?s)uses the CPU.*{advice}"):
        assert choose_accelerator("auto") == "cpu"


@pytest.mark.parametrize("card", [(7, 5), (8, 9), (9, 0), (13, 0)])
def test_a_card_with_kernels_is_used_even_beside_one_without(machine, card):
    machine([card, (6, 1)], 580)
    assert choose_accelerator("gpu") == choose_accelerator("auto", [0]) == "cuda"
    for devices in (2, [1], "auto", -1):
        with pytest.raises(InputError, match="no kernels for the Card 1"):
            choose_accelerator("gpu", devices)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cards", [[], [(8, 0)]])
def test_an_absent_or_hidden_card_is_no_reason_to_reinstall(machine, monkeypatch, cards):
    machine(cards, 535)
    if cards:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_accelerator("auto") == "cpu"
    with pytest.raises(InputError, match="No CUDA GPU is available"):
        choose_accelerator("gpu")
