"""A stand-in for a CUDA device, which computes on the CPU and notes what CUDA would not allow.

A tensor is "on the device" if its storage bears a mark. Marks pass from an operation's inputs to
its outputs, and transfers set them. Real kernels, streams, autocast and NCCL are not imitated.
"""

import traceback
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from fairlab.store.places import PACKAGE

PROPERTIES = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}
WAITING = {  # kernels whose result, or its shape, the host must wait for
    *("_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal", "_unique2"),
    *("_linalg_check_errors", "_linalg_eigh", "_linalg_svd"),
}
# Kernels that add in any order. In double precision, rounding the sum to single hides that.
UNORDERED = {"index_add", "scatter_add", "cumsum", "grid_sampler_2d_backward"}


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor) and not leaf.is_meta]


def storage_of(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def is_marked(tensor):
    return getattr(storage_of(tensor), "on_device", False)


class PretendCuda:
    """Inside `with`, torch and Lightning find one GPU. `faults` names each misuse and its place."""

    def __init__(self):
        self.faults, self.replays = set(), 0
        self.recording = None  # the kernels so far, while a graph is captured
        self.creates_on_device = False  # where a kernel without tensors puts its result

    def __enter__(self):
        nothing = mock.Mock(return_value=None)
        cuda = {
            "mem_get_info": lambda *_: (2**34, 2**34),
            "current_device": lambda: 0,
            "get_rng_state": lambda *_: torch.zeros(16, dtype=torch.uint8),
            "CUDAGraph": lambda: Graph(self),
            "graph": self.capturing,
        }
        lightning = dict.fromkeys(("setup", "setup_device", "teardown"), nothing)
        lightning |= {"is_available": mock.Mock(), "parse_devices": mock.Mock(return_value=[0])}
        self.stack = ExitStack()
        for context in (
            mock.patch.multiple(torch.cuda, **cuda),
            mock.patch.multiple(CUDAAccelerator, **lightning),
            mock.patch("fairlab.run.trainer.choose_accelerator", return_value="cuda"),
            Transfers(self),
            Kernels(self),
        ):
            self.stack.enter_context(context)
        return self

    def __exit__(self, *_):
        self.stack.close()

    @contextmanager
    def capturing(self, graph, pool=None):
        self.recording = graph.kernels
        try:
            yield
        finally:
            self.recording = None

    def fault(self, kind, name):
        ours = [f for f in traceback.extract_stack() if f.filename.startswith(str(PACKAGE))]
        self.faults.add((kind, name, f"{ours[-1].filename}:{ours[-1].lineno}" if ours else ""))

    def wait(self, name):
        if self.recording is not None:
            self.fault("waits during capture", name)


class Transfers(TorchFunctionMode):
    """Turns each request for CUDA into one for the CPU, and marks the result."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, _, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), options or {}
        if name == "__get__":
            asked = getattr(function.__self__, "__name__", None)
            is_ours = asked in PROPERTIES and is_marked(arguments[0])
            return PROPERTIES[asked] if is_ours else function(*arguments)
        if name in ("device", "_parse_to", "__set__"):
            return function(*arguments, **options)
        given = tensors_in(arguments, options)
        from_device = bool(given) and is_marked(given[0])
        if from_device and name in ("numpy", "__array__") and not options.get("force"):
            self.gpu.fault("numpy of a device's tensor", name)
        if from_device and name == "tolist":
            self.gpu.wait(name)

        to_device = self.destination(name, arguments, options, given)
        if to_device is not None:
            arguments, options = tree_map(on_cpu, (arguments, options))
        outer = self.gpu.creates_on_device
        self.gpu.creates_on_device = any(map(is_marked, given)) if to_device is None else to_device
        try:
            result = function(*arguments, **options)
        finally:
            self.gpu.creates_on_device = outer
        if to_device is None or not tensors_in(result):
            return result
        if name in ("to", "cpu", "tensor", "as_tensor", "new_tensor"):
            if to_device == (from_device and name != "new_tensor"):
                return result
            self.gpu.wait(name)
            result = result.clone()
        storage_of(result).on_device = to_device
        return result

    @staticmethod
    def destination(name, arguments, options, given):
        """Whether the call asks for its result on the device, or None if it names no place."""
        places = [options.get("device"), *(arguments[1:] if name == "to" else ())]
        for place in places:
            if isinstance(place, Tensor):
                return is_marked(place)
            if isinstance(place, str | torch.device):
                return str(place).startswith("cuda")
        return is_marked(given[0]) if name == "new_tensor" else False if name == "cpu" else None


def on_cpu(value):
    is_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return "cpu" if is_cuda else value


class Kernels(TorchDispatchMode):
    """Checks each kernel that touches the device, those of backward passes too."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, kernel, _, arguments=(), options=None):
        with torch._C.DisableTorchFunction():
            options = options or {}
            given, result = tensors_in(arguments, options), kernel(*arguments, **options)
            if any(map(is_marked, given)) if given else self.gpu.creates_on_device:
                self.check(kernel.overloadpacket.__name__.strip("_"), kernel, given, options)
                for tensor in tensors_in(result):
                    if all(storage_of(tensor) is not storage_of(old) for old in given):
                        storage_of(tensor).on_device = True
                if self.gpu.recording is not None:
                    self.gpu.recording.append((kernel, arguments, options, result))
            return result

    def check(self, name, kernel, given, options):
        on_host = [tensor for tensor in given if not is_marked(tensor)]
        indexes = name in ("index", "index_put", "index_put_impl") and is_marked(given[0])
        if on_host and (indexes or name in ("copy", "foreach_copy")):
            self.gpu.wait(name)
        elif any(tensor.ndim or name in ("stack", "cat") for tensor in on_host):
            self.gpu.fault("mixes devices", name)
        has_mask = indexes and any(tensor.dtype == torch.bool for tensor in given[1:])
        if has_mask or kernel.overloadpacket.__name__ in WAITING:
            self.gpu.wait(name)
        if name in UNORDERED and given[0].dtype == torch.float32:
            self.gpu.fault("is not deterministic", name)
        if options.get("generator") is not None:
            self.gpu.fault("draws from the host's generator", name)


class Graph:
    """Runs its kernels again, into the memory that they wrote when they were captured."""

    def __init__(self, gpu):
        self.gpu, self.kernels, self.is_fresh = gpu, [], True

    def pool(self):
        return None

    def replay(self):
        self.gpu.replays += 1
        if self.is_fresh:  # unlike CUDA's, this capture has computed the first results already
            self.is_fresh = False
            return
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
            for kernel, arguments, options, kept in self.kernels:
                if not kernel.is_view and torch.Tag.inplace_view not in kernel.tags:
                    fresh = tensors_in(kernel(*arguments, **options))
                    for old, new in zip(tensors_in(kept), fresh, strict=True):
                        old.data.copy_(new.view_as(old))
