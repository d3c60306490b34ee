"""Has Inductor lower a graph with npu tensors as if they were on the backing device."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import config as inductor_config
from torch._inductor import ir
from torch._inductor.codegen.wrapper import SubgraphPythonWrapperCodegen
from torch._inductor.debug import DebugContext
from torch._inductor.graph import GraphLowering, SubgraphLowering
from torch._inductor.virtualized import V
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._mode_utils import no_dispatch

from ascendc import config
from ascendc._tensors import is_on_npu, tensors_in
from ascendc.backends import _aot, _nodes, _program
from ascendc.backends._inductor import relabelling, wrapper
from ascendc.backends._inductor.relabelling import relabelled, to_backing, to_npu


class _BackingDeviceLowering(GraphLowering):
    """The behaviour that a graph and its subgraphs share."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lowered: dict[Node, tuple[Any, int]] = {}  # Each node's result, and how many buffers existed after it.
        self._moved_constants: dict[tuple[str, torch.device | None], str] = {}

    def run_node(self, n: Node) -> Any:
        result = super().run_node(n)
        self.lowered[n] = result, len(self.buffers)
        return result

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        node = self.current_node
        inputs = [source.meta.get("val") for source in node.all_input_nodes]
        has_host_tensor = any(isinstance(each, torch.Tensor) and each.device == torch.device("cpu") for each in inputs)
        has_subgraph = pytree.tree_any(lambda leaf: isinstance(leaf, ir.Subgraph), args)
        is_builtin = getattr(target, "namespace", "aten") in ("aten", "prims") or has_subgraph
        with contextlib.nullcontext() if is_builtin and not has_host_tensor else relabelling.NpuDeviceMode():
            result = super().call_function(target, args, kwargs)
        return _on_device_of(node.meta.get("val"), result) if target is node.target else result

    def get_attr(self, target: str, args: Any, kwargs: Any) -> Any:  # type: ignore[override]
        value = _nodes.attribute_of(self.module, self.current_node)
        if not is_on_npu(value):
            return super().get_attr(target, args, kwargs)
        if value.dim() > 0 or value.is_complex() or inductor_config.always_keep_tensor_constants:
            return self.add_tensor_constant(value, target)
        with no_dispatch():
            return ir.Constant(value=value.item(), dtype=value.dtype, device=to_backing(value.device))

    def add_tensor_constant(self, data: torch.Tensor, name: str | None = None) -> Any:
        box = super().add_tensor_constant(data, name)
        box.get_layout().device = to_backing(data.device)
        return box

    def constant_name(self, name: str, device_override: torch.device | None) -> str:
        key = name, device_override and to_npu(device_override)
        if key not in self._moved_constants:  # Inductor would make a new copy each time that it visits the load.
            self._moved_constants[key] = super().constant_name(*key)
        return self._moved_constants[key]

    def init_wrapper_code(self, *args: Any, **kwargs: Any) -> None:
        super().init_wrapper_code(*args, **kwargs)
        is_subgraph = isinstance(self.wrapper_code, SubgraphPythonWrapperCodegen)
        self.wrapper_code = wrapper.SubgraphWrapper(self.wrapper_code) if is_subgraph else wrapper.Wrapper()

    def make_subgraph(self, gm: GraphModule, example_inputs: list[Any], subgraph_name: str) -> SubgraphLowering:
        return _Subgraph(
            parent=self,
            gm=gm,
            example_inputs=example_inputs,
            shape_env=self._shape_env,
            is_inference=self.is_inference,
            is_backward=self.is_backward,
            name=self.qualify_name(subgraph_name),
        )


class _Subgraph(SubgraphLowering, _BackingDeviceLowering):
    """A branch or a loop body."""


class NpuLowering(_BackingDeviceLowering):
    def __init__(self, gm: GraphModule, example_inputs: Sequence[Any], **kwargs: Any) -> None:
        _refuse_unsupported(gm, kwargs)
        config._read_environment()
        self.graph_info = _aot.current_graph_info(gm)
        self.signature = _program.signature_of(gm, self.graph_info)
        self.uses_replay = inductor_config.triton.cudagraphs
        super().__init__(relabelling.relabelled_module(gm), _backing_fakes(example_inputs), **kwargs)

    def run(self, *args: Any) -> Any:  # type: ignore[override]
        return super().run(*_backing_fakes(args))

    def compile_to_module(self) -> Any:
        settings = {"triton.cudagraphs": False, "triton.autotune_at_compile_time": False}
        trace: Any = contextlib.nullcontext()
        if config.dump_fx_graph and not inductor_config.trace.enabled:  # Inductor's trace writes output_code.py.
            settings["trace.enabled"], trace = True, DebugContext()
        with inductor_config.patch(settings), trace:
            module = super().compile_to_module()
        self.disable_cudagraphs_reason = "the npu has graphs of its own"
        self.device_types = type(self.device_types)(["npu"])  # Otherwise Inductor logs that it skipped cudagraphs.
        return module


def _backing_fakes(inputs: Sequence[Any]) -> list[Any]:
    def as_fake(value: Any) -> Any:
        is_real = is_on_npu(value) and not isinstance(value, torch._subclasses.FakeTensor)
        return V.fake_mode.from_tensor(value, static_shapes=True) if is_real else value

    return [relabelled(as_fake(value)) for value in inputs]


def _refuse_unsupported(module: GraphModule, options: dict[str, Any]) -> None:
    if options.get("aot_mode"):
        raise NotImplementedError("AOTInductor does not support the npu. Use torch.compile, or ascendc.cache_compile.")
    for name in ("cpp_wrapper", "fx_wrapper"):
        if options.get(name):
            raise NotImplementedError(f"Inductor's {name} does not support the npu. Leave that option out.")
    tensors = tensors_in([node.meta.get("val") for node in module.graph.nodes])
    if any(tensor.device.type == "cuda" for tensor in tensors):
        raise NotImplementedError("Inductor cannot compile npu and CUDA tensors in one graph. Move them to one device.")


def _on_device_of(wanted: Any, result: Any) -> Any:
    """Corrects a result's device. Given `cpu` and `cpu:0`, Inductor picks the first operand's, even a scalar's."""
    if not (isinstance(wanted, torch.Tensor) and isinstance(result, ir.TensorBox)):
        return result
    if result.get_device() == wanted.device or not (wanted.is_cpu and result.get_device_or_error().type == "cpu"):
        return result
    return ir.Pointwise.create(
        device=wanted.device, dtype=result.get_dtype(), inner_fn=result.make_loader(), ranges=result.get_size()
    )
