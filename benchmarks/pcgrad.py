"""Images a second under `protocol=published`: `fairlab.train` beside its alternatives."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, RandomSampler

from benchmarks.harness import print_table, python, race, seconds
from benchmarks.ordinary_pcgrad import PIXELS, Jpegs, Ordinary
from benchmarks.surgery import BATCH, CHANNELS, finished, options, stock_cnn, vmap_layout
from fairlab.models.cnn import CNN
from fairlab.speed.allocator import keep_freed_memory

PICTURES = 1600  # a fifth is held out, which leaves 20 full batches
WARM_UP = 10  # steps, in which the heap still grows


def operations_per_image() -> int:
    """In the convolutions: one forward pass, and for two tasks a backward pass to the weights
    and, except in the first block, to the inputs."""
    blocks = enumerate(pairwise([3, *CHANNELS]))
    return sum(2 * 9 * a * b * (PIXELS >> i) ** 2 * (5 if i else 3) for i, (a, b) in blocks)


def operations_per_second(device: torch.device) -> float:
    """The best that a float32 matrix product or a convolution reaches, in ten tries each."""
    side, images = (1024, 16) if device.type == "cpu" else (8192, 2048)
    matrix = torch.randn(side, side, device=device)
    maps, kernel = (
        torch.randn(shape, device=device).permute(0, 3, 1, 2)
        for shape in ((images, 26, 26, 128), (256, 3, 3, 128))
    )
    works = {
        2 * side**3: lambda: matrix @ matrix,
        2 * images * 24 * 24 * kernel.numel(): lambda: torch.conv2d(maps, kernel),
    }
    return max(n / seconds(finished(work, device)) for n, work in works.items() for _ in range(10))


class Stopwatch(Callback):
    """Prints the pace of a real run after its first steps, and ends the run."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        if trainer.global_step in (WARM_UP, WARM_UP + self.steps):
            torch.get_device_module(module.device).synchronize()
        if trainer.global_step == WARM_UP:
            self.start = time.perf_counter()
        elif trainer.global_step == WARM_UP + self.steps:
            pace = BATCH * self.steps / (time.perf_counter() - self.start)
            print(pace, operations_per_second(module.device))
            sys.stdout.flush()
            os._exit(0)


def write_pictures(folder: Path, count: int = PICTURES, side: int = 250) -> list[Path]:
    """Smooth noise by default of LFW's size, and its labels."""
    rng, files = np.random.default_rng(0), [folder / f"{i}.jpg" for i in range(count)]
    for file in files:
        noise = rng.integers(256, size=(24, 24, 3), dtype="u1")
        Image.fromarray(noise).resize((side, side)).save(file)
    rows = (f"{file.name},{i % 2},{i // 2 % 2}\n" for i, file in enumerate(files))
    (folder / "labels.csv").write_text("file,smiling,female\n" + "".join(rows))
    return files


def fairlab_pace(
    folder: Path, device: torch.device, steps: int, graphs: bool
) -> tuple[float, float]:
    """Images a second, and the operations a second that the same process can reach."""
    output = python(
        *("-m", "fairlab.train", "strategy=pcgrad", "protocol=published", "dataset=images"),
        f"batch_size={BATCH}",
        *(f"dataset.folder='{folder}'", f"dataset.labels='{folder / 'labels.csv'}'"),
        *(
            "dataset.target=smiling",
            "dataset.protected=female",
            f"hydra.run.dir='{folder / str(graphs)}'",
        ),
        *(f"trainer.accelerator={device.type}", "trainer.enable_progress_bar=false"),
        # These epochs are an eighth of LFWA's, so what happens between them is left out.
        *(
            "trainer.limit_val_batches=0",
            "trainer.enable_checkpointing=false",
            "trainer.max_epochs=999",
        ),
        f"cuda_graphs={graphs}",  # auto would take the stopwatch for a user's code
        f"+trainer.callbacks=[{{_target_:benchmarks.pcgrad.Stopwatch,steps:{steps}}}]",
        env={"FAIRLAB_CACHE": str(folder / "cache")},
    ).output
    pace, limit = output.split()[-2:]
    return float(pace), float(limit)


def rival_paces(
    files: list[Path], device: torch.device, steps: int, rounds: int
) -> Iterator[tuple[str, float]]:
    sampler = RandomSampler(files, replacement=True, num_samples=10**9)
    workers = 0 if device.type == "cpu" else 8  # a CPU has no idle core to decode on
    loading = {"sampler": sampler, "num_workers": workers, "pin_memory": workers > 0}
    loader = iter(DataLoader(Jpegs(files), BATCH, **loading))

    def decoded() -> list[Tensor]:
        return [field.to(device, non_blocking=True) for field in next(loader)]

    images, *targets = decoded()

    def torchjd(network: Callable[[], torch.nn.Module], note: str) -> dict[str, Callable[[], None]]:
        """It is spared all loading and augmentation, and given the faster layout."""

        def step(chunk: int | None, layout: torch.memory_format) -> Callable[[], None]:
            model = Ordinary(network().to(memory_format=layout), device)
            return partial(model.with_torchjd, chunk, images.to(memory_format=layout), *targets)

        return {
            f"TorchJD, defaults{note}": step(None, vmap_layout(device)),
            f"TorchJD, parallel_chunk_size=1{note}": step(1, torch.channels_last),
        }

    def paces(rivals: dict[str, Callable[[], None]]) -> Iterator[tuple[str, float]]:
        laps = {
            k: finished(lambda v=v: [v() for _ in range(steps)], device) for k, v in rivals.items()
        }
        return ((name, BATCH * steps / lap) for name, lap in race(laps, rounds).items())

    ordinary = Ordinary(stock_cnn(), device)
    yield from paces(
        {"Ordinary loop": lambda: ordinary.by_hand(*decoded())} | torchjd(stock_cnn, "")
    )
    if device.type == "cpu":
        keep_freed_memory()
        lent = ", lent fairlab's layers and allocator setting"
        yield from paces(torchjd(partial(CNN, CHANNELS), lent))


if __name__ == "__main__":
    chosen = options()
    lap = 1 if chosen.device.type == "cpu" else 40
    with tempfile.TemporaryDirectory() as scratch:
        pictures = write_pictures(Path(scratch))
        train = partial(
            fairlab_pace, Path(scratch), chosen.device, max(4 * lap * chosen.rounds, 40)
        )
        ours, limit = train(graphs=True)
        rows = [("fairlab.train", ours)]
        if chosen.device.type == "cuda":
            rows.append(("fairlab.train cuda_graphs=false", train(graphs=False)[0]))
        rows += rival_paces(pictures, chosen.device, lap, chosen.rounds)
    ceiling = limit / operations_per_image()
    print_table(
        f"PCGrad on {chosen.device}, protocol=published, generated JPEGs "
        f"(limit: {ceiling:.0f} images/s at {limit / 1e9:.0f} GFLOP/s)",
        ["Training", "Images/s", "fairlab's speed-up", "Share of the arithmetic limit"],
        ([name, pace, ours / pace, f"{pace / ceiling:.0%}"] for name, pace in rows),
    )
