"""The one pipeline behind every front end: AOTAutograd, the passes, a program, and capture."""

import collections
import sys
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _aliasing, _analysis, _aot, _dynamo, _program, _report, _traced_memory
from ascendc.backends._aot import Boxed, GraphInfo
from ascendc.backends._assumptions import with_eager_fallback, with_overlap_check
from ascendc.backends._dumps import DebugFolder, TensorDumper
from ascendc.backends._options import Options
from ascendc.backends._passes import cats, custom_mutations, noops, reinplace
from ascendc.backends._program import Program

# These passes move reads past each other, which is sound only while the graph writes nothing in between.
_FUNCTIONAL_PASSES = ("remove_noop_ops", "pattern_fusion_pass", "remove_cat_ops")


class Compiler:
    """A `torch.compile` backend with fixed options."""

    def __init__(self, options: Options, fused: collections.Counter[str] | None = None) -> None:
        self.options = options
        self.fused = collections.Counter[str]() if fused is None else fused  # Totals over all compiled graphs.

    def __call__(self, module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        if not self.options.force_eager and (graph_break := _dynamo.graph_break_of(module)):
            _report.count("graph_breaks")
            _report.warn(
                f"npugraph_ex captures this function in pieces, with Python between, because of {graph_break}."
            )
        _dynamo.drop_stream_ops(module)

        def compile_module() -> Any:
            return _aot.compile_through_aten(module, example_inputs, self.compile_graph, self.options.decompositions)

        return with_eager_fallback(compile_module, module, "npugraph_ex", _traced_memory.eager_reason(module))

    def compile_graph(self, module: GraphModule, examples: Sequence[Any], info: GraphInfo) -> Boxed:
        """Compiles one ATen graph."""
        _aot.drop_misplaced_effects(module, info)
        options, debug = self.options, DebugFolder(self.options.debug_dir)
        if options.dump_tensor_data:
            if options.data_dump_stage == "optimized":
                self._optimize(module, examples, info, debug)
            return with_overlap_check(TensorDumper(module, options.data_dump_dir), info.mutated_inputs)
        kernel = instantiate(self.make_program(module, examples, info, debug), options, debug)
        return with_overlap_check(lambda inputs: kernel(*inputs), info.mutated_inputs)

    def make_program(
        self, module: GraphModule, examples: Sequence[Any], info: GraphInfo, debug: DebugFolder
    ) -> Program:
        fused = self._optimize(module, examples, info, debug)
        program = _program.generate(module, info, fused)
        debug.add_source("program", program.py_code)
        return program

    def _optimize(
        self, module: GraphModule, examples: Sequence[Any], info: GraphInfo, debug: DebugFolder
    ) -> collections.Counter[str]:
        """Runs the passes over the graph, and returns the fusions that fired."""
        options, fused = self.options, collections.Counter[str]()

        def run_users_pass(users_pass: Any) -> None:
            users_pass(module, examples, options)
            _analysis.propagate_values(module)

        def fuse_patterns() -> None:
            from ascendc.backends._fusion.fuse import fuse  # Torch's pattern matcher takes a second to import.

            fused.update(fuse(module, options.skipped_fusions, options.fuse_cube_ops))

        # In order, each under the name of the option that enables it. A pass with no option always runs.
        passes: dict[str, Callable[[], None]] = {
            "remove_noop_ops": lambda: noops.remove(module.graph),
            "post_grad_custom_pre_pass": lambda: run_users_pass(options.post_grad_custom_pre_pass),
            "pattern_fusion_pass": fuse_patterns,
            "post_grad_custom_post_pass": lambda: run_users_pass(options.post_grad_custom_post_pass),
            "remove_cat_ops": lambda: cats.remove(module.graph),
            "custom_mutations": lambda: custom_mutations.unwrap(module.graph),
            "input_inplace_pass": lambda: reinplace.inputs(module.graph, info.outputs_aliasing_inputs),
            "inplace_pass": lambda: reinplace.intermediates(module.graph),
        }
        debug.add_graph("aten", module)
        for name, run_pass in passes.items():
            if getattr(options, name, True) and (
                name not in _FUNCTIONAL_PASSES or _aliasing.is_functional(module.graph)
            ):
                with _aot.keep_random_ops():
                    run_pass()
                    module.graph.eliminate_dead_code()
                debug.add_graph(name, module)
        module.graph.lint()

        self.fused.update(fused)
        for name, times in fused.items():
            _report.count(f"fused_{name}", times)
        if fused:
            _report.log.info("Fused %s.", ", ".join(f"{times} {name}" for name, times in sorted(fused.items())))
        return fused


def instantiate(program: Program, options: Options, debug: DebugFolder) -> Callable[..., Any]:
    """Returns a function of the graph's inputs that runs the program, by capture and replay where it should."""
    if options.force_eager or not program.computes_on_npu:
        return program.define(lambda forward: lambda inputs: forward(*inputs))
    if "ascendc.npu" not in sys.modules:
        raise RuntimeError(
            "This npu is another package's, and ascendc-ops captures only on its own. On a card, use torch_npu's own "
            "npugraph_ex and cache_compile."
        )
    from ascendc.backends._runner import GraphRunner  # Importing this brings the device up.

    return program.define(lambda forward: GraphRunner(forward, program, options, debug.add_capture))
