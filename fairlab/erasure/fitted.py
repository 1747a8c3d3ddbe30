"""The base of modules whose tensors get their shapes from the data."""

from typing import Any

import torch
from torch import Tensor, nn


class Fitted(nn.Module):
    """Each attribute that a subclass annotates as a `Tensor` is a buffer, empty until it is fitted.

    A new instance loads the state of any fitted one.
    """

    def __init__(self) -> None:
        super().__init__()
        for name, kind in type(self).__annotations__.items():
            if kind is Tensor:
                self.register_buffer(name, torch.empty(0))
        self.register_load_state_dict_pre_hook(_take_shapes)


def _take_shapes(module: nn.Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if prefix + name in state:
            setattr(module, name, torch.empty_like(state[prefix + name], device=buffer.device))
