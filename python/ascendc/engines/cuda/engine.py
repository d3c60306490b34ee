"""The cuda engine's side of `Engine`, and the function that the runtime calls to compile a kernel."""

import base64
import functools
import logging
import os
import re
from typing import Any

import torch

from ascendc import _runtime
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.targets.cuda import image, modes, nvrtc
from ascendc.compiler.targets.loaded_source import Built
from ascendc.engines.cuda import graph
from ascendc.engines.cuda.collectives import Nccl
from ascendc.engines.engine import Engine, Kernel, TilingAdvice

# How g++ and clang++ spell the instantiation that a launch from C++ names.
_IN_A_SIGNATURE = re.compile(r"\[(?:with auto )?kernel = &?(.*?)(?:;|,) (?:const char ?\* ?)?code = ")
_ANONYMOUS_NAMESPACE = re.compile(r"(?:\{anonymous\}|<unnamed>|\(anonymous namespace\))::")

# A GPU hides one block's memory latency behind other blocks. So tiles are small enough for many blocks to share a
# multiprocessor, and there are enough blocks to keep refilling it.
_TILE_BYTES, _BLOCKS_PER_MULTIPROCESSOR = 4096, 64

_log = logging.getLogger("ascendc.cuda")


class CudaEngine(Engine):
    name = backing_device = "cuda"
    owns_device = is_asynchronous = needs_torch_cuda = uses_triton = True
    can_observe = defers_copies = False
    new_graph = graph.Graph
    collective_backend = Nccl
    excluding_other_captures = staticmethod(graph.capture_lock)
    on_current_stream = staticmethod(graph.on_current_stream)

    def check_requirements(self) -> None:
        if not torch.cuda.is_available():
            lack = "no GPU" if torch.version.cuda else f"no CUDA in this build ({torch.__version__})"
            raise RuntimeError(
                f"ASCENDC_ENGINE=cuda needs an NVIDIA GPU and a CUDA build of torch, but torch finds {lack}. Unset it "
                "to use the host engine."
            )
        nvrtc.version()

    def describe(self) -> str:
        return (
            f"cuda: npu tensors live on the {torch.cuda.get_device_name()}. Backward through plain CUDA tensors fails "
            "in a process that has the npu."
        )

    def start(self) -> None:
        self.check_requirements()
        torch.cuda.init()
        _runtime.use_cuda(_compile)

    def tiling_advice(self, chip: _runtime.Chip, threads: int | None) -> TilingAdvice:
        self.check_requirements()
        blocks = _BLOCKS_PER_MULTIPROCESSOR * torch.cuda.get_device_properties().multi_processor_count
        return TilingAdvice(chip.name, chip.vector_cores, chip.cube_cores, blocks, _TILE_BYTES)

    def load_kernel(self, instance: Instance, built: Built) -> Kernel:
        kernel = _runtime.Kernel(instance.name, functools.partial(built.source.code_address, instance))
        kernel.set_device_code(os.fsencode(built.device_code), instance.name)
        return kernel

    def is_in_bad_fork(self) -> bool:
        return torch.cuda._is_in_bad_fork()


def _compile(device: int, device_code: str, name: str, *launch: Any) -> tuple[object, ...]:
    """Returns the fields of the runtime's AscendcCudaImage."""
    instance = _ANONYMOUS_NAMESPACE.sub("", found[1]) if (found := _IN_A_SIGNATURE.search(name)) else name
    (major, minor), chip = torch.cuda.get_device_capability(device), _runtime.chip()
    target = modes.Target(10 * major + minor, chip.ub_bytes, chip.system_workspace_bytes)
    cubin, metadata = image.get_or_build(request := modes.Request(device_code, instance, target, *launch))
    if threads := metadata["register_threads"]:
        _log.info("%s is specialised, with UB in registers of %d threads.", instance, threads)
    elif reason := metadata["why_not_in_registers"]:
        _log.info("%s is specialised, with UB in shared memory: %s.", instance, reason)
    elif metadata["has_scalar_thread"]:
        _log.info("%s runs its scalar code in one thread, and is never specialised.", instance)
    footprint_cubin = base64.b64decode(metadata["footprint_cubin"] or "")
    has_scalar_thread, needs_resident_blocks = metadata["has_scalar_thread"], metadata["needs_resident_blocks"]
    cube_needs = metadata["launched_cores"], metadata["multiplies"], metadata["borrows_memories"]
    return cubin, footprint_cubin, request.symbol, has_scalar_thread, needs_resident_blocks, threads, *cube_needs
