"""A convolution, batch norm, ReLU and max-pooling with one joint backward pass.

Surgery runs backward once a task, and beside the convolutions autograd's version of these layers
is bound by memory: it passes over the full-size maps six times a task. The norm and ReLU keep the
order of a channel's values, so here the maps are pooled first, and the rest works on a quarter of
them. Each task then writes a single full-size tensor.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_aten = torch.ops.aten
_GEOMETRY = None, (1, 1), (1, 1), (1, 1), False, (0, 0), 1  # no bias, and a stride and padding of 1

_FEW_CHANNELS = range(4, 33)


def pooled_block(inputs: Tensor, convolution: nn.Module, norm: nn.Module) -> Tensor:
    """`max_pool2d(relu(norm(convolution(inputs))), 2)` for a padded 3x3 convolution."""
    if inputs.is_cpu and _can_fuse(convolution, norm):  # on a GPU, cuDNN's kernels are quicker
        return _PooledBlock.apply(inputs, convolution.weight, norm.weight, norm.bias, norm)
    return F.max_pool2d(norm(convolution(inputs)), 2).relu_()


def _can_fuse(convolution: Any, norm: Any) -> bool:
    """Whether both are plain layers in training, which nobody has replaced, frozen or hooked."""
    if type(convolution) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d or not norm.training:
        return False
    fields = "bias", "stride", "padding", "dilation", "transposed", "output_padding", "groups"
    is_plain = tuple(getattr(convolution, field) for field in fields) == _GEOMETRY
    is_hooked = any(
        layer._forward_hooks or layer._forward_pre_hooks for layer in (convolution, norm)
    )
    # Under a scale of 0 all values tie, and the textbook's layers pick another winner.
    has_ties = not norm.weight.all()
    return is_plain and convolution.padding_mode == "zeros" and not is_hooked and not has_ties


class _PooledBlock(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, kernel: Tensor, scale: Tensor, shift: Tensor, norm: Any
    ) -> Tensor:
        # A negative scale would reverse the order, so its sign moves into the kernel.
        sign = torch.ones_like(scale).copysign(scale)
        maps = F.conv2d(inputs, kernel * sign.view(-1, 1, 1, 1), padding=1)
        maps = maps.contiguous(memory_format=torch.channels_last)

        norm.num_batches_tracked += 1
        signed_mean = norm.running_mean * sign
        mean, variance = torch.batch_norm_update_stats(
            maps, signed_mean, norm.running_var, norm.momentum
        )
        norm.running_mean.copy_(signed_mean * sign)

        winners, places = F.max_pool2d(maps, 2, return_indices=True)
        outputs = F.batch_norm(winners, mean, variance, scale.abs(), shift, eps=norm.eps).relu_()
        channels = torch.arange(len(scale)).view(-1, 1, 1)
        torch.add(channels, places, alpha=len(scale), out=places)  # now they index `_by_image`
        statistics = mean, (variance + norm.eps).rsqrt()
        context.save_for_backward(
            inputs, kernel, scale, sign, maps, winners, places, outputs, *statistics
        )
        return outputs

    @staticmethod
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        inputs, kernel, scale, sign, maps, winners, places, outputs, *statistics = (
            context.saved_tensors
        )
        mean, inverse_std = statistics
        d_winners = _aten.threshold_backward(d_outputs, outputs, 0)
        _, d_scale, d_shift = _aten.native_batch_norm_backward(
            d_winners, winners, scale, None, None, *statistics, True, 0.0, [False, True, True]
        )
        # Through the batch's statistics, every value has a gradient that is affine in the value:
        # (maps - mean) * slope + offset. The winners have their own on top.
        count = maps[:, 0].numel()
        slope, offset = -d_scale * inverse_std / count, -d_shift / count
        d_maps = F.batch_norm(maps, mean, torch.zeros_like(mean), slope, offset, eps=1.0)
        d_maps = d_maps.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
        _by_image(d_maps).scatter_add_(1, _by_image(places), _by_image(d_winners))

        # That lacks a factor for each channel, which is cheaper to apply to the kernel.
        factor = (scale * inverse_std).view(-1, 1, 1, 1)
        operands = inputs.to(maps.dtype), (factor * kernel).to(maps.dtype)
        wanted = context.needs_input_grad[:2]
        d_inputs, d_kernel = _convolution_backward(d_maps, *operands, wanted)
        return d_inputs, factor * d_kernel if wanted[1] else None, sign * d_scale, d_shift, None


def _convolution_backward(
    d_maps: Tensor, inputs: Tensor, kernel: Tensor, wanted: tuple[bool, bool]
) -> tuple[Tensor, Tensor]:
    """The gradients of the inputs and of the kernel.

    The kernel's is a correlation of the inputs with `d_maps`, so the two can trade places. That is
    quicker where the inputs have few channels, unless they are a picture's three.
    """
    trades = wanted[1] and inputs.shape[1] in _FEW_CHANNELS
    mask = [wanted[0], wanted[1] and not trades, False]
    d_inputs, d_kernel, _ = _aten.convolution_backward(d_maps, inputs, kernel, *_GEOMETRY, mask)
    if trades:
        traded = inputs, d_maps, kernel.transpose(0, 1)
        _, mirrored, _ = _aten.convolution_backward(*traded, *_GEOMETRY, [False, True, False])
        d_kernel = mirrored.transpose(0, 1).flip(2, 3)
    return d_inputs, d_kernel


def _by_image(maps: Tensor) -> Tensor:
    """(n, height * width * channels), which is a view if the maps are channels-last."""
    return maps.permute(0, 2, 3, 1).flatten(1)
