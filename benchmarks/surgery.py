"""One training step with 2, 5 and 10 tasks: fairlab's surgery beside TorchJD's, on one network."""

import argparse
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise

import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.nn import functional as F
from torchjd.aggregation import PCGrad
from torchjd.autojac import jac_to_grad, mtl_backward

from benchmarks.harness import print_table, race
from fairlab.models.cnn import CNN
from fairlab.surgery import FeatureSurgery, GradientSurgery
from fairlab.surgery.weightings import total

BATCH, PIXELS, WIDTH = 64, 48, 256
CHANNELS = 32, 64, 128, WIDTH


def stock_cnn() -> nn.Sequential:
    """The published network, written with torch.nn's own layers."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([3, *CHANNELS]):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers[:-1], nn.AdaptiveAvgPool2d(1), nn.Flatten())


def vmap_layout(device: torch.device) -> torch.memory_format:
    """The faster one that TorchJD's defaults can use: vmap fails on cuDNN's channels-last norm."""
    return torch.channels_last if device.type == "cpu" else torch.contiguous_format


def torchjd_backward(
    losses: list[Tensor], features: Tensor, backbone: nn.Module, chunk: int | None
) -> None:
    shared = list(backbone.parameters())
    mtl_backward(losses, features=features, shared_params=shared, parallel_chunk_size=chunk)
    jac_to_grad(shared, PCGrad())


def finished(work: Callable[[], object], device: torch.device) -> Callable[[], None]:
    """`work`, followed by a wait for the device."""

    def wait() -> None:
        work()
        torch.get_device_module(device).synchronize()

    return wait


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that `work` holds in tensors at once, beyond what existed before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 1e6


class Steps(LightningModule):
    """Every rival's step, on the same weights and batch."""

    def __init__(self, backbone: nn.Module, tasks: int, layout: torch.memory_format) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.backbone = backbone.to(memory_format=layout)
        self.heads = nn.ModuleList(nn.Linear(WIDTH, 1) for _ in range(tasks))
        self.surgery = GradientSurgery(self.backbone.parameters())
        self.images = nn.Buffer(torch.rand(BATCH, 3, PIXELS, PIXELS).to(memory_format=layout))
        self.labels = nn.Buffer(torch.rand(tasks, BATCH, 1).round())

    def forward(self) -> tuple[list[Tensor], Tensor]:
        features = self.backbone(self.images)
        pairs = zip(self.heads, self.labels, strict=True)
        return [
            F.binary_cross_entropy_with_logits(head(features), y) for head, y in pairs
        ], features

    def exact(self) -> None:
        self.surgery.step(self, self()[0])

    def replayed(self) -> None:
        self.surgery.replay(self, lambda _: self()[0], self.images)

    def at_features(self) -> None:
        surgery, (losses, features) = FeatureSurgery(), self()
        surgery.at(features)
        surgery.step(self, losses)

    def summed(self) -> None:
        """`naive_adv` at its cheapest: one backward pass, and no cosine."""
        GradientSurgery([], total).step(self, self()[0])

    def torchjd(self, chunk: int | None) -> None:
        torchjd_backward(*self(), self.backbone, chunk)
        self.trainer.optimizers[0].step()
        self.trainer.optimizers[0].zero_grad()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), fused=True)

    def measure(
        self, rivals: list[Callable[[], None]], device: torch.device, rounds: int
    ) -> tuple[list[float], list[float]]:
        """Each rival's milliseconds and megabytes, taken inside a Trainer's only step."""
        works = {str(index): finished(rival, device) for index, rival in enumerate(rivals)}
        times, peaks = [], []

        def training_step(_: object) -> None:
            times.extend(1e3 * seconds for seconds in race(works, rounds).values())
            peaks.extend(peak_megabytes(work, device) for work in works.values())

        self.training_step = training_step
        Trainer(accelerator=device.type, devices=1, max_steps=1, barebones=True).fit(self, [0])
        return times, peaks


def beside_torchjd(device: torch.device, rounds: int) -> Iterator[list[object]]:
    networks = {"torch.nn layers": stock_cnn}
    if device.type == "cpu":  # only there do fairlab's layers differ from them
        networks["fairlab's"] = partial(CNN, CHANNELS)
    for name, network in networks.items():
        for tasks in (2, 5, 10):
            steps = Steps(network(), tasks, vmap_layout(device))
            rivals = [partial(steps.torchjd, None), partial(steps.torchjd, 1), steps.exact]
            rivals += [steps.replayed] * (device.type == "cuda")
            (default, chunked, *ours), peaks = steps.measure(rivals, device, rounds)
            memory = " / ".join(f"{peaks[i]:.0f}" for i in (2, 0, 1))
            for call, time, held in zip(("step", "replay"), ours, (memory, ""), strict=False):
                yield [name, tasks, call, time, default / time, chunked / time, held]


def beside_the_sum(device: torch.device, rounds: int) -> Iterator[list[object]]:
    steps = Steps(CNN(CHANNELS), 2, torch.channels_last)
    rivals = {"sum": steps.summed, "feature-level PCGrad": steps.at_features, "PCGrad": steps.exact}
    times, peaks = steps.measure(list(rivals.values()), device, 3 * rounds)
    for name, time, peak in zip(rivals, times, peaks, strict=True):
        yield [name, time, time / times[0], peak]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument("--rounds", type=int, default=3)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    os.environ["KINETO_LOG_LEVEL"] = "6"  # or the profiler prints into the tables
    torch.manual_seed(0)
    return parser.parse_args()


if __name__ == "__main__":
    chosen = options()
    print_table(
        f"A PCGrad step on {chosen.device}: batch {BATCH}, {PIXELS} px",
        [
            *("Network", "Tasks", "Call", "fairlab (ms)", "Speed-up over TorchJD's defaults"),
            *("Over parallel_chunk_size=1", "Peak MB, in the same order"),
        ],
        beside_torchjd(chosen.device, chosen.rounds),
    )
    print_table(
        "A two-task step beside the plain sum",
        ["Method", "ms", "Cost", "Peak MB"],
        beside_the_sum(chosen.device, chosen.rounds),
    )
