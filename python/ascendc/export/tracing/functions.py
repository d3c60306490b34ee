"""Traces an op's allocating function and its launch function, for one combination of dtypes."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ascendc.export.interface import ExportError, Interface, Parameter
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing import hooks, launches, paths
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.launches import Launch, Recorder
from ascendc.export.tracing.paths import Exit, Gap, NoLaunch, Program, Untranslatable, Values, decide
from ascendc.export.tracing.scalars import Number, Text
from ascendc.export.tracing.shapes import Shape
from ascendc.export.tracing.tensors import Tensor
from ascendc.library import _platform

Dtypes = Mapping[str, torch.dtype]  # By the tensor's name.


def shape_symbol(tensor: Parameter) -> Expression:
    return ex.symbol(f"{tensor.name} shape", "shape", ex.SIZES)


def dtype_symbol(tensor: Parameter) -> Expression:
    return ex.symbol(f"{tensor.name} dtype", "dtype")


def presence_symbol(tensor: Parameter) -> Expression:
    return ex.symbol(f"has {tensor.name}", "bool")


def attribute_symbol(attribute: Parameter) -> Expression:
    return ex.symbol(f"{attribute.name} ", attribute.kind)  # The space keeps it apart from the platform's symbols.


def gap_for(function: Callable[..., Any], reason: str) -> Gap:
    code = inspect.unwrap(function).__code__
    return Gap(reason, f"{Path(code.co_filename).name}:{code.co_firstlineno}")


def refuse_extra_work(gaps: Iterable[Gap]) -> None:
    for gap in gaps:
        if gap.is_extra_work:
            raise ExportError(
                f"{gap}. An op of an operator project is one launch, with no torch call. Move that work into the "
                "kernel or to the caller, or declare an op for each launch and export each."
            )


class Tracer:
    def __init__(self, interface: Interface) -> None:
        self.interface, self.session = interface, paths.Session()
        self.launches: list[tuple[Launch, Dtypes]] = []  # The value "launch" of a program is an index into this.
        self._given_up: dict[Callable[..., Any], Program] = {}

    def allocation(self, dtypes: Dtypes, *, is_all_present: bool = False) -> Program:
        """Its values are the shape and the dtype of each result, under their symbols."""

        def allocate() -> Values:
            arguments = self._arguments(dtypes, is_all_present)
            returned = self._call(self.interface.op._allocate, recorder := Recorder({}), arguments)
            if recorder.has_read_platform:
                raise Untranslatable("its allocating function reads ascendc.platform(), which shape inference cannot")
            results = () if returned is None else returned if isinstance(returned, tuple) else (returned,)
            values: dict[Hashable, Expression] = {}
            for declared, result in zip(self.interface.results, results, strict=True):
                if not isinstance(result, Tensor) or isinstance(result.memory, str):
                    raise Untranslatable(f"it does not allocate '{declared.name}' with empty, empty_like or new_empty")
                values[shape_symbol(declared)] = result.shape.expression
                values[dtype_symbol(declared)] = ex.constant(result.dtype)
            return values

        return self._explore(self.interface.op._allocate, allocate, dtypes)

    def launch(self, dtypes: Dtypes) -> Program:
        interface = self.interface

        def launch() -> Values | Exit:
            results = [Tensor(Shape(shape_symbol(each)), dtypes[each.name], each.name) for each in interface.results]
            values = [*results, *self._arguments(dtypes, False)]
            tensors = self._tensors(values)
            if all(tensors[each.name] is None or tensors[each.name].numel() == 0 for each in interface.outputs):
                return NoLaunch()
            self._call(interface.launch, recorder := Recorder(tensors), values)
            if recorder.launch is None:
                return NoLaunch()
            return {**recorder.values, "launch": ex.constant(self._index_of(recorder.launch, dtypes))}

        known = len(self.launches)
        program = self._explore(interface.launch, launch, dtypes)
        if program.values is None:
            del self.launches[known:]
        return program

    def watch_launch(self, values: Sequence[Any], dtypes: Dtypes) -> list[Gap]:
        """Runs the launch function on real tensors, only to see which kernel it calls. Returns what stopped it."""
        recorder = Recorder(self._tensors(values), is_symbolic=False)

        def run() -> Exit:
            self._call(self.interface.launch, recorder, values)
            return NoLaunch()

        program = paths.explore(self.session, run, {})
        if recorder.launch:
            self._index_of(recorder.launch, dtypes)
        return program.gaps

    def _index_of(self, launch: Launch, dtypes: Dtypes) -> int:
        if (launch, dtypes) not in self.launches:
            self.launches.append((launch, dtypes))
        return self.launches.index((launch, dtypes))

    def _tensors(self, values: Sequence[Any]) -> dict[str, Any]:
        pairs = zip((*self.interface.results, *self.interface.parameters), values, strict=True)
        return {parameter.name: value for parameter, value in pairs if parameter.kind == "tensor"}

    def _arguments(self, dtypes: Dtypes, is_all_present: bool) -> list[Any]:
        def argument(parameter: Parameter) -> Any:
            if parameter.kind == "tensor":
                is_present = is_all_present or not parameter.is_optional or decide(presence_symbol(parameter))
                return (
                    Tensor(Shape(shape_symbol(parameter)), dtypes[parameter.name], parameter.name)
                    if is_present
                    else None
                )
            if parameter.is_optional and not decide(attribute_symbol(self.interface.flags[parameter])):
                return None
            value = attribute_symbol(parameter)
            return (
                Shape(value, list) if value.kind == "shape" else Text(value) if value.kind == "text" else Number(value)
            )

        return list(map(argument, self.interface.parameters))

    def _call(self, function: Callable[..., Any], recorder: Recorder, values: Sequence[Any]) -> Any:
        token, reads = launches.recorder.set(recorder), _platform.read_count()
        try:
            result = self.interface.op._arguments.positional(lambda *a, **named: hooks.call(function, a, **named))(
                *values
            )
        finally:
            launches.recorder.reset(token)
        if recorder.is_symbolic and _platform.read_count() != reads:
            raise Untranslatable("it calls ascendc.platform() from code that cannot be traced, such as a property")
        return result

    def _explore(self, function: Callable[..., Any], run: Callable[[], Values | Exit], dtypes: Dtypes) -> Program:
        named = {
            str(dtypes[each.name]): dtype_symbol(each)
            for each in reversed(self.interface.inputs)
            if not each.is_optional
        }
        if function not in self._given_up:
            try:
                return paths.explore(self.session, run, named)
            except paths.TooManyPaths:
                gap = gap_for(function, "it has too many paths to follow, as when a loop branches on each dimension")
                self._given_up[function] = Program(((ex.TRUE, gap),), None)
        return self._given_up[function]
