"""Importing this makes a script that was written for CUDA use the npu, by patching torch for the whole process."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import torch
import torch.distributed as dist
from torch._dynamo.variables import ConstantVariable, TensorVariable
from torch._inductor.codecache import CacheBase
from torch.utils import _device
from torch.utils._triton import has_triton

from ascendc import engines, npu

from .. import profiler

_DEVICE_KEYWORDS = {"device", "device_type", "map_location", "device_id", "output_device", "pin_memory_device"}
_MORE_FACTORIES = (
    "empty_like", "from_file", "full_like", "hann_window", "hamming_window", "normal", "ones_like", "rand_like",
    "randint_like", "randn_like", "zeros_like", "bartlett_window", "blackman_window", "kaiser_window",
)  # fmt: skip


def _translated(value: Any) -> Any:
    """Turns a cuda device into an npu. A bare index stays, since torch reads it as an index of the accelerator."""
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, str) and (value == "cuda" or value.startswith("cuda:")):
        return value.replace("cuda", "npu")
    if isinstance(value, dict):  # A map_location.
        return {**value, **{_translated(old): _translated(new) for old, new in value.items()}}
    return value


def _translated_backend(backend: Any) -> Any:
    return backend.lower().replace("nccl", "hccl").replace("cuda", "npu") if isinstance(backend, str) else backend


def _patch(
    owner: Any,
    name: str,
    position: int | None = None,
    keywords: Collection[str] = _DEVICE_KEYWORDS,
    translate: Callable[[Any], Any] = _translated,
) -> None:
    """Makes a function translate its argument at `position`, and the arguments named in `keywords`."""
    original = getattr(owner, name)

    def patched(*args: Any, **kwargs: Any) -> Any:
        if position is not None and position < len(args):
            args = (*args[:position], translate(args[position]), *args[position + 1 :])
        return original(*args, **{key: translate(value) if key in keywords else value for key, value in kwargs.items()})

    setattr(owner, name, functools.wraps(original)(patched))


class _GeneratorType(type(torch.Generator)):  # type: ignore[misc]
    _real = torch.Generator

    def __call__(cls, device: Any = "cpu") -> torch.Generator:
        return cls._real(_translated(device))

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls._real)


class _CudaGradScaler(torch.amp.GradScaler):
    """CUDA's scaler takes `enabled` as its fifth argument, where torch_npu's takes `dynamic`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("npu", *args, **kwargs)


def _patch_device_arguments() -> None:
    factories = {factory.__name__ for factory in _device._device_constructors()}.union(_MORE_FACTORIES)
    # Each row has an owner, its functions, and the position of their device argument if that is not only a keyword.
    for owner, names, position in [
        (torch, factories & vars(torch).keys(), None),
        (torch, ["is_autocast_enabled", "set_autocast_enabled", "get_autocast_dtype", "set_autocast_dtype"], 0),
        (torch, ["load"], 1),
        (torch.fft, ["fftfreq", "rfftfreq"], None),
        (torch.Tensor, ["new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros"], None),
        (torch.Tensor, ["to", "npu"], 1),
        (torch.UntypedStorage, ["npu"], 1),
        (torch.nn.Module, ["to", "to_empty", "npu"], 1),
        (torch.nn.parallel.DistributedDataParallel, ["__init__"], None),
        (_device.DeviceContext, ["__init__"], 1),  # Behind set_default_device and `with torch.device(...)`.
        (torch.autocast, ["__init__"], 1),
        (torch.amp.GradScaler, ["__init__"], 1),
        (torch.amp, ["custom_fwd", "custom_bwd"], None),
        (dist, ["init_process_group", "new_group"], None),
        (dist.device_mesh, ["init_device_mesh"], 0),
    ]:
        for name in names:
            _patch(owner, name, position)
    for name, position in (("init_process_group", 0), ("new_group", 2)):
        _patch(dist, name, position, {"backend"}, _translated_backend)
    torch.Generator = _GeneratorType("Generator", (), {})  # type: ignore[misc]


def _traced_is_cuda(self: TensorVariable, tx: Any) -> Any:
    """Dynamo evaluates `is_cuda` without asking the tensor, and must take the same branch as eager code."""
    return self.device and ConstantVariable.create(self.device.type == "npu")


def _patch_cuda_names() -> None:
    for owner in (torch.Tensor, torch.nn.Module, torch.UntypedStorage):
        owner.cuda = owner.npu  # type: ignore[union-attr, method-assign]
    torch.Tensor.is_cuda = torch.Tensor.is_npu  # type: ignore[attr-defined]
    TensorVariable.method_attr_is_cuda = _traced_is_cuda  # type: ignore[method-assign]
    for name in {*npu.__all__} & vars(torch.cuda).keys() - {"amp"}:
        setattr(torch.cuda, name, getattr(npu, name))
    for name in ("autocast", "custom_fwd", "custom_bwd"):
        setattr(torch.cuda.amp, name, getattr(npu.amp, name))
    torch.cuda.amp.GradScaler = _CudaGradScaler  # type: ignore[assignment, misc]
    torch.cuda.CUDAGraph = npu.NPUGraph  # type: ignore[assignment, misc]
    # Torch and scripts enable NVIDIA's features by the capability, and the npu has none of them.
    torch.cuda.get_device_capability = lambda device=None: (0, 0)
    npu.devices._device_types.add("cuda")
    dist.is_nccl_available = lambda: True


def _patch_torch() -> None:
    if engines.current().needs_torch_cuda:
        raise RuntimeError(
            "transfer_to_npu would take torch.cuda away from the cuda engine, which runs on it. Unset ASCENDC_ENGINE, "
            'or write "npu" in the script.'
        )
    # These two cache what hardware the machine has, so call them before the patches hide the true answer.
    has_triton()
    CacheBase.get_system()
    torch._inductor.config.shape_padding = False  # That pass trusts `is_cuda`, and would time the npu as a GPU.
    _patch_device_arguments()
    _patch_cuda_names()
    torch.profiler.profile = profiler.profile  # type: ignore[misc]
    torch.jit.script = lambda obj, *args, **kwargs: obj  # TorchScript cannot compile the patched functions.


_patch_torch()
