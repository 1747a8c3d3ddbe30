import os
import sys
from unittest import mock

import pytest
import torch
from torch import nn

from fairlab.surgery import FeatureSurgery
from tests.surgery.test_stepper import Scheduled, float16
from tests.surgery.toy import distance, fit, rows, weights

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(),
    reason="forks its ranks, which needs Linux and no GPU in sight (CUDA_VISIBLE_DEVICES='')",
)


class Reporting(Scheduled):
    def on_train_start(self):
        sampler = self.trainer.train_dataloader.sampler
        sampler.shuffle = False  # so the ranks' batches together are one rank's batch

    def on_train_end(self):
        torch.save(self.state_dict(), self.folder / f"{self.global_rank}.pt")


@pytest.fixture
def on_two_ranks(tmp_path, monkeypatch):
    """Train on two ranks, check that they end identical, and return the weights."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def train(module, batch_size, **options):
        module.folder = tmp_path
        with mock.patch.dict(os.environ):  # Lightning leaves its variables there
            found = fit(module, batch_size, devices=2, strategy="ddp_fork", **options)
        first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        return found

    return train


@pytest.mark.parametrize("options", [{"tasks": 2}, {"tasks": 4}, {"surgery": FeatureSurgery}])
def test_two_ranks_equal_one_rank_on_the_combined_batches(on_two_ranks, options):
    found = on_two_ranks(Reporting(**options), 4, max_epochs=2)
    assert distance(found, fit(Scheduled(**options), 8, max_epochs=2)) < 1e-5


def test_ranks_combine_with_accumulation_clipping_and_float16(on_two_ranks):
    options = {"gradient_clip_val": 0.2, "max_epochs": 2}
    found = on_two_ranks(Reporting(), 2, accumulate_grad_batches=2, **options, **float16())
    start = weights(Scheduled())
    assert distance(found - start, fit(Scheduled(), 8, **options) - start) < 2e-2


def test_ranks_share_statistics_and_what_only_one_of_them_reached(on_two_ranks):
    class Uneven(Reporting):
        def losses(self, features, batch):
            return super().losses(self.norm(features) + (self.global_rank and self.shift), batch)

    module = Uneven()
    module.norm, module.shift = nn.BatchNorm1d(4), nn.Parameter(torch.zeros(4))
    on_two_ranks(module, 4)
    assert module.shift.any() and module.norm.running_mean.any()


def test_an_overflow_on_one_rank_skips_the_step_on_both(on_two_ranks):
    data = rows()
    data[1, 5] = 1e9
    assert torch.equal(on_two_ranks(Reporting(), 16, data=data, **float16()), weights(Scheduled()))
