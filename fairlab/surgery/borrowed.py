"""TorchJD's weightings, made safe for overflowed steps, absent gradients and checkpoints."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from fairlab.errors import InputError, suggest

# TorchJD's weightings that are defined on a Gramian. Some others would accept one, but misread it.
ON_A_GRAMIAN = ("AlignedMTL", "CAGrad", "GradVac", "IMTLG", "MGDA", "PCD", "UPGrad")


class TorchJD:
    """`torchjd.aggregation.<name>Weighting(**options)`. It runs on the host, so a GPU waits."""

    def __init__(self, name: str, **options: Any) -> None:
        if name not in ON_A_GRAMIAN:
            raise InputError(
                f"{name!r} is no weighting of a Gramian. {suggest(name, ON_A_GRAMIAN)}"
            )
        if not find_spec("torchjd"):
            raise InputError(f"{name} needs TorchJD: pip install 'fairlab[torchjd]'.")
        from torchjd import aggregation

        try:
            self.inner = getattr(aggregation, f"{name}Weighting")(**options)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} can't use its options: {error}") from error
        self.remembers = hasattr(self.inner, "reset")  # whether it keeps running averages

    def __call__(self, gramian: Tensor) -> Tensor:
        on_host = gramian.cpu()
        weights = torch.ones_like(on_host[0])
        # A task without a gradient sits out, since MGDA would give it all the weight and stall.
        # Running averages are kept by position, so a weighting that has them sees every task.
        present = (on_host.diagonal() > 0) | self.remembers
        if on_host.isfinite().all() and present.any():  # the scaler skips an overflowed step
            weights[present] = self.inner(on_host[present][:, present])
        return weights.to(gramian.device)

    def state_dict(self) -> dict[str, Any]:
        """The running averages, as plain tensors."""
        return dict(self.inner.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # TorchJD makes its buffers on the first call, and would discard any that were set before.
        tasks = max(len(value) for value in state.values() if value.ndim)
        with torch.random.fork_rng(devices=[]):
            self.inner(torch.eye(tasks, dtype=torch.float64))
        self.inner.load_state_dict(state)
