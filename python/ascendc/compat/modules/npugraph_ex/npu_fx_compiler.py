"""The compiler behind `get_npu_backend`, with the private method that vllm-ascend wraps to save a graph's code."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends._aot import Boxed, GraphInfo
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._pipeline import Compiler
from ascendc.backends._program import Program


@dataclasses.dataclass(frozen=True)
class _CompiledFxGraph:
    run: Boxed
    code: str | None  # None under dump_tensor_data, which makes no program.

    def __call__(self, inputs: list[Any]) -> Any:
        return self.run(inputs)

    def get_code(self) -> str | None:
        return self.code


class _NpuFxCompiler(Compiler):
    def compile_graph(self, module: GraphModule, examples: Sequence[Any], info: GraphInfo) -> Boxed:
        self._graph_info = info
        return self._get_compiled_gm(module, examples)

    def make_program(
        self, module: GraphModule, examples: Sequence[Any], info: GraphInfo, debug: DebugFolder
    ) -> Program:
        program = super().make_program(module, examples, info, debug)
        self._code: str | None = program.py_code
        return program

    def _get_compiled_gm(self, graph: GraphModule, example_inputs: Sequence[Any]) -> _CompiledFxGraph:
        self._code = None
        run = super().compile_graph(graph, example_inputs, self._graph_info)
        return _CompiledFxGraph(run, self._code)
