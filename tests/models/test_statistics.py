import torch
from torch import nn

from fairlab.models.statistics import measure_statistics


def test_learnt_norms_get_the_batches_mean_and_nothing_else_changes():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(3), nn.BatchNorm1d(3).eval())
    network[1].running_mean.fill_(100)
    batches = torch.randn(5, 40, 3) * 2 + 7
    measure_statistics(network, batches)

    torch.testing.assert_close(network[1].running_mean, batches.mean((0, 1)))
    torch.testing.assert_close(network[1].running_var, batches.var(1).mean(0))
    assert not network[2].running_mean.any()
    assert [layer.training for layer in network] == [True, True, False]
    assert network[1].momentum == 0.1
