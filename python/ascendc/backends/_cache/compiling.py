"""Handles a cache miss: traces the call, compiles its graph, and stores the result."""

import dataclasses
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from ascendc._progress import progress
from ascendc.backends import _aot, _assumptions, _dynamo, _report, _traced_memory
from ascendc.backends._cache import deep_checks, entry, environment, ops, tracing
from ascendc.backends._cache.fingerprints import UnportableError
from ascendc.backends._cache.guard_translator import GuardTranslator
from ascendc.backends._cache.guards import Mismatch, Scope
from ascendc.backends._cache.variant import BoundVariant, Variant
from ascendc.backends._dumps import DebugFolder
from ascendc.backends._options import Options
from ascendc.backends._pipeline import Compiler
from ascendc.backends._program import Program
from ascendc.compiler.build import cache

GraphHook = Callable[[GraphModule, Sequence[Any], Sequence[Any]], object]  # Gets a graph, its fake and real inputs.


@dataclasses.dataclass(frozen=True)
class Miss:
    """A call that no variant matches."""

    function: types.FunctionType  # The function to trace.
    module: str  # This and `name` identify the callable that the user gave.
    name: str
    path: Path
    dynamic: bool | None
    options: Options
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    frame_locals: Scope
    mismatch: Mismatch
    compilations: int  # How often this process has already compiled the function.


def compile_and_store(miss: Miss, hook: GraphHook | None = None) -> BoundVariant:
    """Adds a variant for the call to the entry, without running the call. `hook` sees the ATen graph first."""
    announcement = f"compiling {miss.name}, because {miss.mismatch.reason}"
    _report.count("cache_misses")
    _report.log.info("cache_compile is %s.", announcement)
    with progress(announcement):
        described = environment.describe(miss.function, miss.options)  # First, since a pass may change what it reads.
        variant, inputs = _trace_and_compile(miss, hook)
        described |= ops.describe(variant.op_names, variant.op_calls)
        bound = BoundVariant(variant, miss.function, miss.options, described)
        if not bound.matches(miss.frame_locals, skip_deep_checks=True):
            raise UnportableError(f"its trace does not fit its own call: {bound.explain(miss.frame_locals).reason}")
        fused, source = ({}, "") if variant.program is None else (variant.program.fused, variant.program.py_code)
        try:
            payload = variant.dumps()
            entry.add(miss.path, entry.Record(miss.module, miss.name, described, inputs, fused, source, payload))
            if miss.path.is_relative_to(cache.compiled_folder()):
                cache.trim(keep=miss.path)
        except Exception as error:  # Pickling a user's constant can raise anything.
            _report.warn(f"cache_compile could not store {miss.name} in {miss.path}: {error}")
    return bound


def _trace_and_compile(miss: Miss, hook: GraphHook | None) -> tuple[Variant, list[str]]:
    """Returns the variant, and a description of each input of its graph."""
    with tracing.trace(miss.function, miss.args, miss.kwargs, miss.dynamic) as trace:
        translator = GuardTranslator(miss.frame_locals, trace.frame.globals_of(miss.function))
        program, op_names, op_calls, callees, inputs = None, [], [], [], []
        if trace.module is not None:
            traced_sources = [getattr(part, "code", "") for part in trace.module.modules()]
            op_calls, callees = ops.calls_in(trace.module), deep_checks.callees_of(trace.module, trace.constant_calls)
            with tracing.function_modes_off:  # Dynamo has already traced the modes into the graph.
                program, aten_calls = _compile(trace.module, trace.example_inputs, miss.options, hook)
            op_names, op_calls = ops.named_in(*traced_sources, program.py_code), op_calls + aten_calls
            inputs = _describe_inputs(program, trace.module)
        translator.translate(trace.output, trace.traced_code)
        if program is not None and program.mutated_inputs:
            translator.guard_overlaps(trace.tensor_sources)
        if program is not None and program.device is not None:
            translator.add("the current npu", "torch.npu.current_device()")
    # Outside the trace, torch's queries give the answers that they will give in a process that loads the variant.
    checks = deep_checks.build(trace, callees, translator, miss.function)
    guards = list(translator.guards.values())
    return Variant(trace.frame, program, translator.steps, guards, checks, op_names, op_calls), inputs


def _compile(
    module: GraphModule, inputs: Sequence[Any], options: Options, hook: GraphHook | None
) -> tuple[Program, list[ops.Call]]:
    """Returns the program for Dynamo's graph, and the ATen graph's op calls, some of which Dynamo does not see."""
    programs, calls = list[Program](), list[ops.Call]()

    def compile_graph(graph: GraphModule, examples: Sequence[Any], info: _aot.GraphInfo) -> _aot.Boxed:
        if info.is_standalone:
            calls.extend(ops.calls_in(graph))
            if hook:
                hook(graph, examples, inputs)
            programs.append(Compiler(options).make_program(graph, examples, info, DebugFolder()))
        return lambda inputs: None  # AOTAutograd's result is never run.

    if reason := _traced_memory.eager_reason(module):
        raise UnportableError(reason)
    _dynamo.drop_stream_ops(module)
    try:
        _aot.compile_through_aten(module, inputs, compile_graph, options.decompositions)
    except Exception as error:
        raise tracing.backend_failure(compile_and_store, error) from error
    if not programs or not programs[0].rebuilds_all_views:
        raise UnportableError(
            "it has side effects on the host, takes a tensor subclass or changes the shape of an input"
        )
    if _assumptions.needs_eager_fallback(module, inputs, programs[0].mutated_inputs):
        raise UnportableError("it mutates inputs that overlap, or that as_strided may reach")
    return programs[0], calls


def _describe_inputs(program: Program, module: GraphModule) -> list[str]:
    def describe(value: Any) -> str:
        return f"{value.dtype} {list(value.shape)} on {value.device}" if isinstance(value, torch.Tensor) else str(value)

    values = (node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder"))
    return [f"{name}: {describe(value)}" for name, value in zip(program.input_names, values, strict=True)]
