"""The compiler behind `get_npu_backend`, with the private method that vllm-ascend wraps to save a graph's code."""

from collections.abc import Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends._aot import Boxed, GraphInfo
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._pipeline import Compiler
from ascendc.backends._program import Program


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

    def _get_compiled_gm(self, graph: GraphModule, example_inputs: Sequence[Any]) -> Boxed:
        self._code = None  # It stays None under dump_tensor_data, which makes no program.
        run: Any = super().compile_graph(graph, example_inputs, self._graph_info)
        run.get_code = lambda code=self._code: code
        return run
