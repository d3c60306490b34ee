"""Inductor's lowering of a graph that has npu tensors."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._inductor import config as inductor_config
from torch._inductor import ir
from torch._inductor.debug import DebugContext
from torch._inductor.graph import GraphLowering, SubgraphLowering
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._mode_utils import no_dispatch

from ascendc import config
from ascendc._tensors import is_on_npu
from ascendc.backends import _dynamo, _program
from ascendc.backends._inductor import relabelling, wrapper
from ascendc.backends._inductor.buffers import Lowered
from ascendc.backends._inductor.relabelling import relabelled, to_backing, to_npu


class _OnTheBackingDevice(GraphLowering):
    """What a graph and its subgraphs share."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lowered: dict[Node, Lowered] = {}
        self._moved_constants: dict[tuple[str, torch.device | None], str] = {}

    def run_node(self, n: Node) -> Any:
        result = super().run_node(n)
        self.lowered[n] = Lowered(result, len(self.buffers))
        return result

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        inputs = [it.meta.get("val") for it in self.current_node.all_input_nodes]
        has_host_tensor = any(isinstance(it, torch.Tensor) and it.device == torch.device("cpu") for it in inputs)
        is_torchs = getattr(target, "namespace", "aten") in ("aten", "prims") or _has_subgraph(args)
        with contextlib.nullcontext() if is_torchs and not has_host_tensor else relabelling.FakeOpsSeeTheNpu():
            result = super().call_function(target, args, kwargs)
        return _placed_like(self.current_node.meta.get("val"), result) if target is self.current_node.target else result

    def get_attr(self, target: str, args: Any, kwargs: Any) -> Any:  # type: ignore[override]
        value = _dynamo.attribute_of(self.module, self.current_node)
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
        if key not in self._moved_constants:  # Inductor would copy it anew whenever it looks at the load.
            self._moved_constants[key] = super().constant_name(*key)
        return self._moved_constants[key]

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


class _Subgraph(SubgraphLowering, _OnTheBackingDevice):
    def init_wrapper_code(self, *args: Any, **kwargs: Any) -> None:
        super().init_wrapper_code(*args, **kwargs)
        self.wrapper_code = wrapper.SubgraphWrapper(self.name, self.parent.wrapper_code)


class NpuLowering(_OnTheBackingDevice):
    def __init__(self, gm: GraphModule, example_inputs: Sequence[Any], **kwargs: Any) -> None:
        _refuse_what_cannot_work(gm, kwargs)
        config._read_environment()
        self._role = _dynamo.current_role(gm)
        self.signature = _program.signature_of(gm, self._role)
        self.wants_replay = inductor_config.triton.cudagraphs
        super().__init__(relabelling.relabelled_module(gm), self._on_backing(example_inputs), **kwargs)

    def run(self, *args: Any) -> Any:  # type: ignore[override]
        return super().run(*self._on_backing(args))

    def init_wrapper_code(
        self,
        is_subgraph: bool = False,
        subgraph_name: str | None = None,
        parent_wrapper_code: Any = None,
        partition_signatures: Any = None,
    ) -> None:
        super().init_wrapper_code(is_subgraph, subgraph_name, parent_wrapper_code, partition_signatures)
        if is_subgraph:
            self.wrapper_code = wrapper.SubgraphWrapper(subgraph_name, parent_wrapper_code, partition_signatures)
            return
        mutated = sorted({*self.signature.mutated_inputs, *self.mutated_input_idxs})
        self.wrapper_code = wrapper.Wrapper(
            dataclasses.replace(self.signature, mutated_inputs=mutated), self._role, self.wants_replay
        )

    def compile_to_module(self) -> Any:
        settings = {"triton.cudagraphs": False, "triton.autotune_at_compile_time": False}
        with inductor_config.patch(settings), _traced_if_dumping():
            module = super().compile_to_module()
        self.disable_cudagraphs_reason = "the npu has graphs of its own"
        self.device_types = type(self.device_types)(["npu"])  # Or Inductor would log that reason as a loss.
        return module

    @staticmethod
    def _on_backing(inputs: Sequence[Any]) -> list[Any]:
        mode = torch._inductor.virtualized.V.fake_mode
        is_real = [is_on_npu(it) and not isinstance(it, torch._subclasses.FakeTensor) for it in inputs]
        fakes = [
            mode.from_tensor(it, static_shapes=True) if real else it for it, real in zip(inputs, is_real, strict=True)
        ]
        return [relabelled(it) for it in fakes]


def _refuse_what_cannot_work(module: GraphModule, options: dict[str, Any]) -> None:
    if options.get("aot_mode"):
        raise NotImplementedError("AOTInductor does not support the npu. Use torch.compile, or ascendc.cache_compile.")
    for name in ("cpp_wrapper", "fx_wrapper"):
        if options.get(name):
            raise NotImplementedError(f"Inductor's {name} does not support the npu. Leave that option out.")
    values = pytree.tree_leaves([node.meta.get("val") for node in module.graph.nodes])
    if any(isinstance(it, torch.Tensor) and it.device.type == "cuda" for it in values):
        raise NotImplementedError("Inductor cannot compile npu and CUDA tensors in one graph. Move them to one device.")


def _has_subgraph(args: Any) -> bool:
    return pytree.tree_any(lambda it: isinstance(it, ir.Subgraph), args)


def _placed_like(wanted: Any, result: Any) -> Any:
    """Between two CPU devices Inductor takes the first operand's, even if that is a scalar on the host."""
    if not (isinstance(wanted, torch.Tensor) and isinstance(result, ir.TensorBox)):
        return result
    if result.get_device() == wanted.device or not (wanted.is_cpu and result.get_device_or_error().type == "cpu"):
        return result
    return ir.Pointwise.create(
        device=wanted.device, dtype=result.get_dtype(), inner_fn=result.make_loader(), ranges=result.get_size()
    )


@contextlib.contextmanager
def _traced_if_dumping() -> Iterator[None]:
    """It is Inductor's trace that writes output_code.py."""
    with contextlib.ExitStack() as stack:
        if config.dump_fx_graph and not inductor_config.trace.enabled:
            stack.enter_context(inductor_config.patch({"trace.enabled": True}))
            stack.enter_context(DebugContext())
        yield
