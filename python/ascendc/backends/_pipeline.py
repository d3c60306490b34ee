"""The one pipeline behind every front end: AOTAutograd, the passes, a program, and capture."""

import collections
import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _aliasing, _dynamo, _passes, _program, _report, _traced_memory
from ascendc.backends._assumptions import refusing_overlaps, with_eager_fallback
from ascendc.backends._dumps import DebugFolder, TensorDumper
from ascendc.backends._dynamo import Boxed, Role
from ascendc.backends._options import Options
from ascendc.backends._program import Program


class Compiler:
    """A `torch.compile` backend with its options settled."""

    def __init__(self, options: Options, fused: collections.Counter[str] | None = None) -> None:
        self.options = options
        self.fused = collections.Counter[str]() if fused is None else fused  # In all that it has compiled.

    def __call__(self, module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        if not self.options.force_eager and (graph_break := _dynamo.graph_break_of(module)):
            _report.count("graph_breaks")
            _report.warn(
                f"npugraph_ex captures this function in pieces, with Python between, because of {graph_break}."
            )
        _dynamo.drop_stream_ops(module)
        saved_weights = set[str]()

        def compile_graph(graph: GraphModule, examples: Sequence[Any], role: Role) -> Boxed:
            inputs = graph.graph.find_nodes(op="placeholder")
            if role.stage == "forward":
                weights = (inputs[index] for index in role.static_inputs)
                saved_weights.update(alias.name for weight in weights for alias in _aliasing.aliases_of(weight))
            elif role.stage == "backward":  # Its inputs keep the names that they had in the forward graph.
                static = frozenset(index for index, node in enumerate(inputs) if node.name in saved_weights)
                role = dataclasses.replace(role, static_inputs=static)
            return self.compile_graph(graph, examples, role)

        def compile_module() -> Any:
            return _dynamo.compile_through_aten(module, example_inputs, compile_graph, self.options.decompositions)

        return with_eager_fallback(compile_module, module, "npugraph_ex", _traced_memory.obstacle_to_compiling(module))

    def compile_graph(self, module: GraphModule, examples: Sequence[Any], role: Role) -> Boxed:
        """Of an ATen graph."""
        _dynamo.drop_stray_effects(module, role)
        options, debug = self.options, DebugFolder(self.options.debug_dir)
        if options.dump_tensor_data:
            if options.data_dump_stage == "optimized":
                self._optimize(module, examples, role, debug)
            return refusing_overlaps(TensorDumper(module, options.data_dump_dir), role.mutated_inputs)
        kernel = start(self.make_program(module, examples, role, debug), options, debug)
        return refusing_overlaps(lambda inputs: kernel(*inputs), role.mutated_inputs)

    def make_program(self, module: GraphModule, examples: Sequence[Any], role: Role, debug: DebugFolder) -> Program:
        fused = self._optimize(module, examples, role, debug)
        with _dynamo.keeping_random_ops():
            program = _program.write(module, role, fused)
        debug.add_source("program", program.py_code)
        return program

    def _optimize(
        self, module: GraphModule, examples: Sequence[Any], role: Role, debug: DebugFolder
    ) -> collections.Counter[str]:
        debug.add_graph("aten", module)
        with _dynamo.keeping_random_ops():
            fused = _passes.optimize(module, examples, role, self.options, lambda name: debug.add_graph(name, module))
        self.fused.update(fused)
        for name, times in fused.items():
            _report.count(f"fused_{name}", times)
        if fused:
            _report.log.info("Fused %s.", ", ".join(f"{times} {name}" for name, times in sorted(fused.items())))
        return fused


def start(program: Program, options: Options, debug: DebugFolder) -> Callable[..., Any]:
    """The program as a function of the graph's inputs."""
    if options.force_eager or not program.uses_the_npu:
        return program.define(lambda forward: lambda inputs: forward(*inputs))
    if "ascendc.npu" not in sys.modules:
        raise RuntimeError(
            "This npu is another package's, and ascendc-ops captures only on its own. On a card, use torch_npu's own "
            "npugraph_ex and cache_compile."
        )
    from ascendc.backends._runner import GraphRunner  # Here, because it imports the device.

    return program.define(lambda forward: GraphRunner(forward, program, options, debug.add_capture))
