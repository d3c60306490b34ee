"""Makes Inductor's wrapper code allocate on the npu, and call each kernel through a launcher."""

import dataclasses
import functools
import re
from typing import Any

import torch
from torch._inductor.codegen import wrapper
from torch._inductor.compile_fx import get_input_idxs_to_check
from torch._inductor.utils import IndentedBuffer
from torch._inductor.virtualized import V

from ascendc import config, engines
from ascendc.backends._inductor import buffers, derivation, upstream_format
from ascendc.backends._inductor.relabelling import represents_npu, to_npu
from ascendc.backends._inductor.site import Site


class _NpuCodegen(wrapper.PythonWrapperCodegen):
    root: "Wrapper"

    @functools.cached_property
    def _history(self) -> buffers.BufferHistory:
        return buffers.BufferHistory(V.graph)

    def make_allocation(self, name: str, device: torch.device, dtype: torch.dtype, *args: Any, **kwargs: Any) -> str:
        if not represents_npu(device):
            return super().make_allocation(name, device, dtype, *args, **kwargs)
        maker = f"empty_strided_npu{device.index}_{str(dtype).removeprefix('torch.')}"
        self.root.makers[maker] = f"{device.index}, {dtype}"
        line = super().make_allocation(name, to_npu(device), dtype, *args, **kwargs)
        line, found = re.subn(r"\bempty_strided(\(.*), device='npu', dtype=[\w.]+", rf"{maker}\1", line)
        if not found:
            raise NotImplementedError(f"Inductor cannot allocate this on the npu: {line}. Use the npugraph_ex backend.")
        return line

    def val_to_arg_str(self, s: Any, type_: Any = None) -> str:
        return super().val_to_arg_str(to_npu(s) if isinstance(s, torch.device) else s, type_)

    def define_kernel(self, kernel_name: str, *args: Any, **kwargs: Any) -> None:
        super().define_kernel(kernel_name, *args, **kwargs)
        self.root.definitions[kernel_name] = self.lines[-1]

    def generate_kernel_call(self, kernel_name: str, call_args: Any, **details: Any) -> None:
        device = details.get("device") or V.graph.get_current_device_or_throw()
        if not represents_npu(device) or not (device.type == "cpu" or details.get("triton", True)):
            return super().generate_kernel_call(kernel_name, call_args, **details)
        call = buffers.KernelCall(self._history, buffers.current_kernel_nodes(device), call_args, self.reuses)
        site = derivation.describe(kernel_name, device.index, call)
        # Inductor itself appends `.run` to a Triton kernel's name. That method is faster than a `__call__` would be.
        launcher = self.root.add_launcher(site) + ".run" * (device.type == "cpu")
        return super().generate_kernel_call(launcher, [*call_args, *site.symbols], **details)


class Wrapper(_NpuCodegen):
    def __init__(self) -> None:
        super().__init__()
        self.root = self
        self.makers: dict[str, str] = {}
        self.definitions: dict[str, Any] = {}
        self._sites: dict[str, Site] = {}
        self.imports.writeline("from ascendc.backends._inductor import generated as npu_support")
        self.header.writeline("async_compile = npu_kernels = npu_support.Kernels()")
        self.header.writeline("extern_kernels = npu_support.extern_kernels")

    def add_launcher(self, site: Site) -> str:
        """Inductor defines equal kernels once, but each call has a graph and source lines of its own."""
        earlier = sum(other.kernel == site.kernel for other in self._sites.values())
        name = f"npu_{site.kernel}" + (f"_call{earlier}" if earlier else "")
        self._sites[name] = site
        if config.dump_fx_graph and (definition := self.definitions.get(site.kernel)):
            definition.metadata = "\n".join(filter(None, [definition.metadata, upstream_format.kernel_comment(site)]))
        return name

    def generate_after_suffix(self, result: IndentedBuffer) -> None:
        super().generate_after_suffix(result)
        result.writeline("")
        result.writelines([f"{name} = npu_support.tensor_maker({what})" for name, what in self.makers.items()])
        for name, site in self._sites.items():
            result.writeline(f"{name} = npu_kernels.launcher({dataclasses.asdict(site)!r})")
        graph: Any = V.graph  # An NpuLowering.
        written = sorted({*graph.signature.mutated_inputs, *graph.mutated_input_idxs})
        if graph.uses_replay:
            fields = dataclasses.asdict(graph.signature) | {"mutated_inputs": written}
            result.writeline(f"call = npu_support.replayed(call, {fields!r})")
        if engines.current().uses_triton:
            result.writeline("get_raw_stream = npu_support.cuda_stream")
            # Triton kernels assume aligned inputs, which Inductor arranges only for the devices that it knows.
            if to_check := list(get_input_idxs_to_check(graph.example_inputs, graph.signature.static_inputs)):
                result.writeline(f"call = npu_support.aligning(call, {to_check}, {written})")
        if mutated := sorted(graph.graph_info.mutated_inputs):
            result.writeline(f"call = npu_support.refusing_overlaps(call, frozenset({mutated}))")

    def add_benchmark_harness(self, output: IndentedBuffer) -> None:
        harness = IndentedBuffer()
        super().add_benchmark_harness(harness)
        output.splice(harness.getvalue().replace(f"device='{engines.current().backing_device}:", "device='npu:"))


class SubgraphWrapper(_NpuCodegen, wrapper.SubgraphPythonWrapperCodegen):
    def __init__(self, original: Any) -> None:
        """Takes the place of the wrapper that Inductor made for a subgraph."""
        super().__init__(original.subgraph_name, original.parent_wrapper, original.partition_signatures)
        self.root = original.parent_wrapper.root
