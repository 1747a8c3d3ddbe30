"""A backbone whose features pass through a narrow linear layer."""

from torch import Tensor, nn

from fairlab.errors import InputError


class Narrowed(nn.Module):
    """Maps the `network`'s `wide` features to `width` of them, or to as many if that is fewer."""

    def __init__(self, network: nn.Module, wide: int, width: int) -> None:
        super().__init__()
        if not isinstance(width, int) or width < 1:
            raise InputError(f"narrow must be a whole number of at least 1, not {width!r}.")
        if getattr(network, "is_solved", False):
            raise InputError("Only a network has features to narrow. Use one, or leave narrow out.")
        self.network, self.width = network, min(width, wide)
        self.layer = nn.Linear(wide, self.width)

    def forward(self, inputs: Tensor) -> Tensor:
        """What `network` reads -> (n, self.width)."""
        features = self.network(inputs)
        check_width(features, self.layer)
        return self.layer(features)


def check_width(features: Tensor, reader: nn.Linear) -> None:
    if features.shape[1:] != (reader.in_features,):
        raise InputError(
            f"The backbone returns features of shape {tuple(features.shape)}, and the next layer "
            f"takes (rows, {reader.in_features}). Flatten them, or correct width=."
        )
