"""Registers the device with torch, and adapts the rest of the process to it."""

import atexit
import contextlib
import functools
import importlib.abc
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from multiprocessing.reduction import ForkingPickler
from types import ModuleType
from typing import Any

import torch
import wrapt
from torch.multiprocessing import reductions

from ascendc import _paths, _runtime, engines
from ascendc.compiler.build import cache
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.targets import bridge
from ascendc.engines import torch_npu_origin
from ascendc.npu import devices

DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value
# These functions cache their answer, and may have been called before the device came up.
_CACHED_CHECKS = {
    "transformers.utils.import_utils": "is_torch_npu_available",
    "accelerate.utils.imports": "is_npu_available",
}


def bring_up(module_name: str) -> None:
    """Installs the named module as `torch.npu`. Steps that can fail come first, as registration cannot be undone."""
    engine = engines.current()
    _check_device_is_free()
    installed = Torch.imported()
    installed.check_supported()
    _runtime.initialize()
    engine.start()
    runtime_dir = _paths.library_dir()
    built = cache.get_or_build(bridge.recipe(installed, runtime_dir), runtime_dir / "prebuilt")

    torch.ops.load_library(str(built.library))
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", sys.modules[module_name])
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    if torch.ops._ascendc.autograd_missed_the_device():
        torch.autograd.set_multithreading_enabled(False)
        warnings.warn(
            "A backward pass ran before the npu device came up, so autograd has no thread for it, and backward on npu "
            "tensors will work only from this thread. Import ascendc_ops (or ascendc.npu) before the first backward.",
            stacklevel=2,
        )
    if torch.distributed.is_available():
        import ascendc.npu._hccl  # noqa: F401
    if torch.version.cuda:
        _explain_cuda_backward()
    ForkingPickler.register(torch.UntypedStorage, _reduce_storage)
    sys.meta_path.insert(0, _TorchNpuFinder())
    for module, function in _CACHED_CHECKS.items():
        with contextlib.suppress(KeyError, AttributeError):
            getattr(sys.modules[module], function).cache_clear()
    atexit.register(_wait_for_autograd_threads)
    # Importing Dynamo here would take seconds, and an entry point would collide with the real torch_npu's.
    wrapt.register_post_import_hook(_register_backends, "torch._dynamo")


def _register_backends(_dynamo: ModuleType) -> None:
    import ascendc.backends._registration  # noqa: F401


@functools.cache
def default_generator(device_index: int) -> torch.Generator:
    return torch.ops._ascendc.default_generator(device_index)


def _wait_for_autograd_threads() -> None:
    with contextlib.suppress(RuntimeError):  # A forked child has no such threads, and cannot run backward.
        torch.ops._ascendc.wait_for_autograd_threads()


def _check_device_is_free() -> None:
    owner = torch._C._get_privateuse1_backend_name()
    if hasattr(torch, "npu") or owner not in ("privateuseone", "npu"):
        torch_npu_origin.check_vendor_not_loaded()
        raise RuntimeError(
            f"torch has room for one out-of-tree device, and another package has already registered {owner!r}. Do not "
            "import it in this process; if it loads itself, set TORCH_DEVICE_BACKEND_AUTOLOAD=0."
        )


def _explain_cuda_backward() -> None:
    """Backward through a CUDA tensor fails an assertion, because torch's one accelerator is the npu."""
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def run_and_explain(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if "opt_ready_stream && opt_parent_stream" not in str(error):
                raise
            raise RuntimeError(
                "torch cannot run backward through CUDA tensors in a process that has the npu. Move the tensors to "
                "the npu, or train on CUDA in a process that does not bring it up."
            ) from error

    torch.autograd._engine_run_backward = run_and_explain


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    """Tells torch.multiprocessing how to send npu memory, which no other process can map."""
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    # A DataLoader worker never reuses its batch, so a copy is enough. An error there would hang the loader.
    if torch.utils.data.get_worker_info() is not None:
        return _copy_to_device, (_copy_to_host(storage), storage.device)
    raise RuntimeError("Processes cannot share an npu tensor. Send `tensor.cpu()`, and move it back on arrival.")


def _copy_to_host(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """This runs on the queue's thread, where `cpu()` would be refused while the worker captures its next batch."""
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    with devices.device(storage.device), engines.current().on_current_stream():
        return torch.ops._ascendc.on_backing(whole, True).to("cpu", copy=True).untyped_storage()


def _copy_to_device(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(storage.nbytes(), device=device).copy_(storage)


class _TorchNpuFinder(importlib.abc.MetaPathFinder):
    """Lets libraries that look for `torch_npu` find ours, so that none falls back to the CPU."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch_npu":
            return None
        # Prefer the copy that `ascendc run` puts on the path, because builds look for headers beside it.
        if torch_npu_origin.is_from_sdk(on_path := PathFinder.find_spec(name)):
            return on_path
        return PathFinder.find_spec(name, [str(_paths.COMPAT_MODULES)])
