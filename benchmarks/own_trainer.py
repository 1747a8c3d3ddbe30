"""`Degendering` in a user's own Trainer, beside a LightningModule that they would write instead."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.harness import print_table, race
from benchmarks.ordinary_pcgrad import Ordinary
from benchmarks.surgery import WIDTH, options, stock_cnn
from fairlab import Degendering


def mlp(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())


# The backbone, the shape of a batch, and the number of batches.
CASES = {
    "MLP on 64 rows of 20 columns": (partial(mlp, 20), (64, 20), 400),
    "MLP on 640 embeddings of 768": (partial(mlp, 768), (640, 768), 80),
    "CNN on 64 pictures of 48 px": (stock_cnn, (64, 3, 48, 48), 40),
}


class Written(LightningModule):
    def __init__(self, backbone: nn.Module, by_hand: bool) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.by_hand = Ordinary(backbone, torch.device("cpu")), by_hand

    def training_step(self, batch: list[Tensor]) -> None:
        self.model.by_hand(*batch) if self.by_hand else self.model.with_torchjd(1, *batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.model.optimizer


def measure(rounds: int) -> Iterator[list[object]]:
    """The batches are made beforehand, since loading them would cost everyone the same."""
    for name, (backbone, shape, count) in CASES.items():
        batch = torch.rand(shape), *torch.randint(2, (2, shape[0]))
        loader = DataLoader([batch] * count, batch_size=None)

        def fit(module: Callable[[], LightningModule], loader: DataLoader = loader) -> None:
            quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
            trainer = Trainer(accelerator="cpu", max_epochs=1, enable_checkpointing=False, **quiet)
            trainer.fit(module(), loader)

        modules = {
            "ours": lambda make=backbone: Degendering(make(), WIDTH, loss="group_head"),
            "by hand": lambda make=backbone: Written(make(), by_hand=True),
            "TorchJD": lambda make=backbone: Written(make(), by_hand=False),
        }
        ours, *others = race({k: partial(fit, m) for k, m in modules.items()}, rounds).values()
        yield [name, 1000 * ours / count, *(other / ours for other in others)]


if __name__ == "__main__":
    header = "Backbone", "A step, ms", "Speed-up over PCGrad by hand", "Over TorchJD, chunk size 1"
    print_table("`Trainer.fit`", header, measure(options().rounds))
