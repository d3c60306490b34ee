"""Makes Inductor hand npu graphs to us. Importing this does so, which happens once Inductor itself is loaded."""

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
from ascendc.backends import _analysis, _dynamo
from ascendc.backends._cache import fingerprints, ops


class _LoweringByDevice(GraphLowering):
    def __new__(cls, gm: GraphModule, *args: Any, **kwargs: Any) -> Any:
        if not _analysis.mentions_the_npu(gm):
            return GraphLowering(gm, *args, **kwargs)
        from ascendc.backends._inductor.lowering import NpuLowering

        return NpuLowering(gm, *args, **kwargs)


class _CacheKey(CustomGraphModulePass):
    """A pass is how a device adds to the key of Inductor's caches."""

    def __call__(self, gm: torch.fx.GraphModule) -> None:
        """Changes nothing."""

    def uuid(self) -> Any:
        config._read_environment()
        if config.dump_fx_graph or config.check_accuracy:
            raise BypassFxGraphCache("a cached graph writes no dump, and may cite other source lines")
        try:
            code = _digest_of_the_backends(), ops.describe_traced_declarations()
        except fingerprints.UnportableError as error:
            raise BypassFxGraphCache(str(error)) from error
        # The generated code names a device where the user's said only "npu", and checks the mutated inputs.
        return engines.current().name, _runtime.current_device(), _dynamo.mutated_arguments(), code


@functools.cache
def _digest_of_the_backends() -> bytes:
    return get_hash_for_files(tuple(sorted(map(str, Path(__file__).parents[1].rglob("*.py")))))


def _fold_outside_captures(module: GraphModule, fold: Any = joint_graph.constant_fold_uniform_value) -> None:
    """Folding runs ops and reads their results, and in a capture they would only be recorded."""
    if not _runtime.is_capturing():
        fold(module)


def _is_backed_by_a_gpu(device_type: str, is_gpu: Any = post_grad.is_gpu) -> bool:
    """There a product's bias is better added by the next kernel."""
    return is_gpu(engines.current().backing_device if device_type == "npu" else device_type)


post_grad.is_gpu = _is_backed_by_a_gpu  # type: ignore[assignment]
joint_graph.constant_fold_uniform_value = _fold_outside_captures  # type: ignore[assignment]
compile_fx.GraphLowering = _LoweringByDevice  # type: ignore[misc]
custom_backend_passes["npu"] = _CacheKey()
