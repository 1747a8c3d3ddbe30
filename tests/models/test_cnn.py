import pytest
import torch
from torch import nn

from fairlab.models.cnn import CNN
from tests.surgery.test_stepper import DEVICES
from tests.surgery.toy import distance, gradient


def network_and_textbook(dtype, device):
    """The backbone, with scales of every sign, and its layers in the published order."""
    networks = []
    for _ in range(2):
        torch.manual_seed(0)
        networks.append(CNN((4, 6, 8)).to(device, dtype))
        for norm in networks[-1].norms:
            nn.init.normal_(norm.weight)
            nn.init.normal_(norm.bias, std=0.3)
    ours, twin = networks
    layers = []
    for convolution, norm in zip(twin.convolutions, twin.norms, strict=True):
        layers += [convolution, norm, nn.ReLU(), nn.MaxPool2d(2)]
    return ours, twin, nn.Sequential(*layers[:-1], nn.AdaptiveAvgPool2d(1), nn.Flatten())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize("shape", [(5, 3, 12, 12), (2, 3, 11, 15), (3, 3, 4, 4)])
def test_features_gradients_and_statistics_are_the_textbook_networks(shape, layout, device):
    ours, twin, textbook = network_and_textbook(torch.float64, device)
    for training in (True, True, False):
        images = torch.rand(shape).to(device, torch.float64, memory_format=layout).requires_grad_()
        found, expected = ours.train(training)(images), textbook.train(training)(images)
        assert found.shape == (shape[0], ours.width)
        torch.testing.assert_close(found, expected)
        for direction in torch.randn(2, *found.shape).to(found):
            torch.testing.assert_close(
                gradient((found * direction).sum(), [images, *ours.parameters()]),
                gradient((expected * direction).sum(), [images, *twin.parameters()]),
            )
        torch.testing.assert_close(ours.state_dict(), twin.state_dict())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gradients_are_the_textbook_networks(dtype, device):
    ours, twin, textbook = network_and_textbook(torch.float32, device)
    images = torch.rand(8, 3, 16, 16).to(device, memory_format=torch.channels_last)
    direction = torch.randn(8, 8).to(device)
    with torch.autocast(device, dtype):
        found, expected = (ours(images) * direction).sum(), (textbook(images) * direction).sum()
    error = distance(gradient(found, ours.parameters()), gradient(expected, twin.parameters()))
    assert error < 8 * torch.finfo(dtype).eps


@pytest.mark.parametrize("change", ["hook", "stride", "zero scale"])
def test_a_changed_layer_is_still_the_textbooks(change):
    ours, twin, textbook = network_and_textbook(torch.float64, "cpu")
    for network in (ours, twin):
        if change == "hook":
            network.convolutions[0].register_forward_hook(lambda _, __, maps: maps.square())
        elif change == "stride":
            network.convolutions[0].stride = 2, 2
        else:
            network.norms[0].weight.data[0], network.norms[0].bias.data[0] = 0, 1
    images, direction = torch.rand(4, 3, 16, 16).double(), torch.randn(4, 8)
    torch.testing.assert_close(
        gradient((ours(images) * direction).sum(), list(ours.parameters())),
        gradient((textbook(images) * direction).sum(), list(twin.parameters())),
    )
