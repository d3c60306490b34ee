"""What happens on a miss: trace the call, compile its graph, and store the outcome."""

import dataclasses
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch.fx import GraphModule

from ascendc.backends import _assumptions, _dynamo, _report, _traced_memory
from ascendc.backends._cache import deep_checks, entry, environment, ops, tracing
from ascendc.backends._cache.fingerprints import UnportableError
from ascendc.backends._cache.guards import Scope
from ascendc.backends._cache.observing import Observer
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler
from ascendc.backends._program import Program
from ascendc.compiler.build import cache


class CacheBackend:
    """Takes Dynamo's graph through the pipeline, and keeps the program where `torch.compile` would run it."""

    role: _dynamo.Role
    op_calls: list[ops.Call]  # Of the ATen graph, which has those that Dynamo did not see.

    def __init__(self, options: Options, real_inputs: Sequence[Any]) -> None:
        self.options, self.real_inputs = options, real_inputs

    def __call__(self, module: GraphModule) -> Program:
        programs = []

        def keep(graph: GraphModule, examples: Sequence[Any], role: _dynamo.Role) -> _dynamo.Boxed:
            self.role, self.op_calls = role, ops.calls_in(graph)
            if role.is_whole:
                programs.append(self.fw_compiler(graph, examples))
            return lambda inputs: None

        if obstacle := _traced_memory.obstacle_to_compiling(module):
            raise UnportableError(obstacle)
        _dynamo.drop_stream_ops(module)
        try:
            _dynamo.compile_through_aten(module, self.real_inputs, keep, self.options.decompositions)
        except Exception as error:
            raise tracing.backend_failure(type(self), error) from error
        if not programs or not programs[0].rebuilds_all_views:
            raise UnportableError(
                "it has side effects on the host, takes a tensor subclass or changes the shape of an input"
            )
        if _assumptions.needs_eager_fallback(module, self.real_inputs, programs[0].mutated_inputs):
            raise UnportableError("it mutates inputs that overlap, or that as_strided may reach")
        return programs[0]

    def fw_compiler(self, gm: GraphModule, example_inputs: Sequence[Any]) -> Program:
        return Compiler(self.options).make_program(gm, example_inputs, self.role, DebugFolder())


@dataclasses.dataclass
class Saver:
    function: types.FunctionType
    name: tuple[str, str]  # The module and the qualified name of what the user gave.
    path: Path
    dynamic: bool | None
    options: Options

    backend_type: ClassVar[type[CacheBackend]] = CacheBackend

    def __call__(self, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope) -> BoundVariant:
        """Nothing of the call runs yet."""
        described = environment.of_function(self.function, self.options)  # As it is before any pass has run.
        variant, inputs = self._compile(args, kwargs, arguments)
        described |= variant.describe_ops()
        bound = BoundVariant(variant, self.function, self.options, described)
        if not bound.serves(arguments, is_deeply_checked=True):
            raise UnportableError(f"its trace does not fit its own call: {bound.explain(arguments).reason}")
        try:
            self._store(variant, described, inputs)
        except Exception as error:  # Whatever a constant's own pickling raises, too.
            _report.warn(f"cache_compile could not store {self.name[1]} in {self.path}: {error}")
        return bound

    def _compile(self, args: Sequence[Any], kwargs: Mapping[str, Any], arguments: Scope) -> tuple[Variant, list[str]]:
        with tracing.trace(self.function, args, kwargs, self.dynamic) as trace:
            observer = Observer(arguments, trace.frame.globals_of(self.function))
            program, op_names, op_calls, callees = None, [], [], []
            if trace.module is not None:
                as_written = [getattr(part, "code", "") for part in trace.module.modules()]
                op_calls, callees = ops.calls_in(trace.module), deep_checks.callees_of(trace)
                backend = self.backend_type(self.options, trace.example_inputs)
                with tracing.function_modes_off:  # Dynamo has traced them already.
                    program = backend(trace.module)
                op_names, op_calls = ops.named_in(*as_written, program.py_code), [*op_calls, *backend.op_calls]
            observer.observe_trace(trace.output, trace.traced_code)
            if program is not None and program.mutated_inputs:
                observer.observe_overlaps(trace.tensor_sources)
            if program is not None and program.device is not None:
                observer.observe_current_device()
        # Outside the block, torch answers as it will in the process that loads this.
        checks = deep_checks.of_trace(trace, callees, observer, self.function)
        inputs = [] if program is None else _describe_inputs(program, trace.module)  # type: ignore[arg-type]
        return Variant(trace.frame, program, observer.steps, observer.observations, checks, op_names, op_calls), inputs

    def _store(self, variant: Variant, described: dict[str, str], inputs: list[str]) -> None:
        fused, source = ({}, "") if variant.program is None else (variant.program.fused, variant.program.py_code)
        entry.add(self.path, entry.Record(self.name, described, inputs, fused, source, variant.to_payload()))
        if self.path.is_relative_to(cache.compiled_folder()):
            cache.trim(keep=self.path)


def _describe_inputs(program: Program, module: GraphModule) -> list[str]:
    def describe(value: Any) -> str:
        return f"{value.dtype} {list(value.shape)} on {value.device}" if isinstance(value, torch.Tensor) else str(value)

    values = (node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder"))
    return [f"{name}: {describe(value)}" for name, value in zip(program.input_names, values, strict=True)]
