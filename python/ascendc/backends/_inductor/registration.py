"""Patches Inductor to hand npu graphs to this package. It is imported as soon as Inductor itself is loaded."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch._inductor import compile_fx
from torch._inductor.codecache import BypassFxGraphCache
from torch._inductor.codegen.common import custom_backend_passes
from torch._inductor.custom_graph_pass import CustomGraphModulePass, get_hash_for_files
from torch._inductor.fx_passes import joint_graph, post_grad
from torch._inductor.graph import GraphLowering
from torch.fx import GraphModule

from ascendc import _runtime, config, engines
from ascendc.backends import _analysis, _aot
from ascendc.backends._cache import fingerprints, ops


class _LoweringByDevice(GraphLowering):
    def __new__(cls, gm: GraphModule, *args: Any, **kwargs: Any) -> Any:
        if not _analysis.has_npu_tensors(gm):
            return GraphLowering(gm, *args, **kwargs)
        from ascendc.backends._inductor.lowering import NpuLowering

        return NpuLowering(gm, *args, **kwargs)


class _CacheKey(CustomGraphModulePass):
    """A device can add to the key of Inductor's caches only through the `uuid` of a pass."""

    def __call__(self, gm: torch.fx.GraphModule) -> None:
        """Changes nothing."""

    def uuid(self) -> Any:
        config._read_environment()
        if config.dump_fx_graph or config.check_accuracy:
            raise BypassFxGraphCache("a cached graph writes no dump, and may cite other source lines")
        try:
            code = _backends_digest(), ops.describe_traced_declarations()
        except fingerprints.UnportableError as error:
            raise BypassFxGraphCache(str(error)) from error
        # The generated code names the current device where the user wrote only "npu", and lists the mutated inputs.
        return engines.current().name, _runtime.current_device(), _aot.mutated_arguments(), code


@functools.cache
def _backends_digest() -> bytes:
    """These sources shape the generated code, so an entry that another version of them wrote must be a miss."""
    return get_hash_for_files(tuple(sorted(map(str, Path(__file__).parents[1].rglob("*.py")))))


def _fold_outside_captures(module: GraphModule, fold: Any = joint_graph.constant_fold_uniform_value) -> None:
    """Constant folding runs ops and reads their results, but a capture would only record those ops."""
    if not _runtime.is_capturing():
        fold(module)


def _is_backed_by_gpu(device_type: str, is_gpu: Any = post_grad.is_gpu) -> bool:
    """On a GPU, Inductor adds a matrix product's bias in the next kernel, which is faster."""
    return is_gpu(engines.current().backing_device if device_type == "npu" else device_type)


post_grad.is_gpu = _is_backed_by_gpu  # type: ignore[assignment]
joint_graph.constant_fold_uniform_value = _fold_outside_captures  # type: ignore[assignment]
compile_fx.GraphLowering = _LoweringByDevice  # type: ignore[misc]
custom_backend_passes["npu"] = _CacheKey()
