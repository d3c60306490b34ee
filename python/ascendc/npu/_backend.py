"""Registers the device with torch."""

import atexit
import contextlib
import functools
import os
import sys
import warnings
from multiprocessing.reduction import ForkingPickler
from types import ModuleType

import torch
import wrapt

from ascendc import _paths, _runtime, engines
from ascendc.compiler.build import cache
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.targets import bridge
from ascendc.engines import torch_npu_origin
from ascendc.npu import _builtin_ops
from ascendc.npu._cuda_backward import explain_cuda_backward
from ascendc.npu._discovery import offer_torch_npu
from ascendc.npu._multiprocessing import reduce_npu_storage

DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value


def bring_up(module_name: str) -> None:
    """Installs the named module as `torch.npu`. Steps that can fail come first, as registration cannot be undone."""
    engine = engines.current()
    _check_device_is_free()
    installed = Torch.imported()
    installed.check_supported()
    _runtime.initialize()
    _runtime.set_command(list(map(os.fsencode, _paths.COMMAND)))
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
        explain_cuda_backward()
    ForkingPickler.register(torch.UntypedStorage, reduce_npu_storage)
    offer_torch_npu()
    _builtin_ops.install()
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
