"""The device on the cuda engine: bringing it up, compiling for it, and lending torch its stream."""

import base64
import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import torch

from ascendc import _engine, _runtime
from ascendc.compiler.cuda import image, modes, nvrtc

# How g++ and clang++ spell the instantiation that a launch from C++ names.
_IN_A_SIGNATURE = re.compile(r"\[(?:with auto )?kernel = &?(.*?)(?:;|,) (?:const char ?\* ?)?code = ")
_ANONYMOUS_NAMESPACE = re.compile(r"(?:\{anonymous\}|<unnamed>|\(anonymous namespace\))::")

_log = logging.getLogger("ascendc.cuda")


def bring_up() -> None:
    _engine.require_a_gpu()
    nvrtc.version()
    torch.cuda.init()
    _runtime.use_cuda(_compile)


def _compile(device: int, device_code: str, name: str, *launch: Any) -> tuple[bytes, bytes, str, bool, bool, int]:
    instance = _ANONYMOUS_NAMESPACE.sub("", found[1]) if (found := _IN_A_SIGNATURE.search(name)) else name
    (major, minor), chip = torch.cuda.get_device_capability(device), _runtime.chip()
    target = modes.Target(10 * major + minor, chip.ub_bytes, chip.system_workspace_bytes)
    cubin, facts = image.obtain(request := modes.Request(device_code, instance, target, *launch))
    if threads := facts["threads_holding_ub"]:
        _log.info("%s is specialised, with UB in registers of %d threads.", instance, threads)
    elif reason := facts["why_not_in_registers"]:
        _log.info("%s is specialised, with UB in shared memory: %s.", instance, reason)
    elif facts["has_scalar_thread"]:
        _log.info("%s runs its scalar code in one thread, and is never specialised.", instance)
    probe = base64.b64decode(facts["probe"] or "")
    return cubin, probe, request.symbol, facts["has_scalar_thread"], facts["needs_resident_blocks"], threads


@contextlib.contextmanager
def on_the_npus_stream() -> Iterator[None]:
    device = _runtime.current_device()
    handle = _runtime.cuda_stream(device)
    # Given the default stream's handle, which is null, ExternalStream would take another from torch's pool.
    stream = torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
    with torch.cuda.device(device), torch.cuda.stream(stream):
        yield
