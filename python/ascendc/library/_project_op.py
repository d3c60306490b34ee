"""Calls an op of an operator project from Python. It is registered with torch, so it can be traced and compiled."""

import collections
from collections.abc import Sequence
from typing import Any

import torch

from ascendc import _runtime
from ascendc._tensors import describe, tensors_in
from ascendc.compiler.projects.build import BuiltOp
from ascendc.compiler.projects.definitions import Kind, TensorDefinition
from ascendc.launch.values import DTYPES_BY_CODE
from ascendc.library import _dispatcher, _project_values

_SCHEMA_TYPES = {
    Kind.TENSOR: "Tensor",
    Kind.INT: "int",
    Kind.FLOAT: "float",
    Kind.BOOL: "bool",
    Kind.STRING: "str",
    Kind.INT_ARRAY: "int[]",
    Kind.FLOAT_ARRAY: "float[]",
    Kind.BOOL_ARRAY: "bool[]",
}

_loads: collections.Counter[str] = collections.Counter()
_registrations: list[_dispatcher.Registration] = []  # Compiled graphs outlive the project whose ops they call.


class ProjectOp:
    """Takes the op's inputs and then its attributes, by position or by name, and returns its outputs.

    The outputs are allocated by the op's inference functions, unless they are passed as `out=`. An output that is named
    as an input is that input, which the op changes in place.
    """

    def __init__(self, built: BuiltOp, library: _runtime.Project) -> None:
        op = self.definition = built.definition
        self._library = library
        self._parameters = op.parameters[: len(op.inputs) + len(op.attributes)]
        self._names = [parameter.name for parameter in self._parameters]
        self._defaults = {tensor.name: None for tensor in op.inputs if tensor.is_optional}
        self._defaults |= {each.name: each.default for each in op.attributes if each.default is not None}
        self._new_outputs = [output for output in op.outputs if not op.is_in_place(output)]
        # For each output, the input that it is, or -1.
        self._sources = [self._names.index(output.name) if op.is_in_place(output) else -1 for output in op.outputs]
        library.open(op.name)  # A later build may take its host code out of the cache.

        # The name stands for this very host code, since a compiled graph depends on its shape inference.
        name = f"ascendc_project_{built.host_library.stem[:8]}::{op.name}"
        _loads[name] += 1
        unique = name if _loads[name] == 1 else name.replace("::", f"_{_loads[name]}::")
        _registrations.append(_dispatcher.Registration(unique, self._schema(), self._run, self._allocate))
        self._overload = _registrations[-1].overload

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        out = None if "out" in self._names else kwargs.pop("out", None)
        values = self._bind(args, kwargs)
        results = self._overload(*values) if out is None else self._run_into(values, out)
        remaining = [results] if isinstance(results, torch.Tensor) else list(results or ())
        outputs = [remaining.pop(0) if source < 0 else values[source] for source in self._sources]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def __repr__(self) -> str:
        parameters = (f"{name}={self._defaults[name]!r}" if name in self._defaults else name for name in self._names)
        outputs = ", ".join(output.name for output in self.definition.outputs)
        return f"{self.definition.name}({', '.join(parameters)}) -> ({outputs})"

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        if len(args) > len(self._names):
            raise TypeError(f"{self!r} takes {len(self._names)} arguments, but got {len(args)}.")
        for name in kwargs:
            if name not in self._names[len(args) :]:
                raise TypeError(f"{self!r} got {'two values for' if name in self._names else 'the unknown'} {name!r}.")
        values = [*args]
        for name in self._names[len(args) :]:
            if name not in kwargs and name not in self._defaults:
                raise TypeError(f"{self!r} is missing {name!r}.")
            values.append(kwargs[name] if name in kwargs else self._defaults[name])
        return [
            _project_values.checked(value, parameter, self.definition.name)
            for value, parameter in zip(values, self._parameters, strict=True)
        ]

    def _schema(self) -> str:
        """The declared names are left out, since torch cannot compile some of them, such as `lambda` and `mode`."""
        parameters = []
        for index, parameter in enumerate(self._parameters):
            is_optional = isinstance(parameter, TensorDefinition) and parameter.is_optional
            alias = f"(a{index}!)" if index in self._sources else ""
            parameters.append(f"{_SCHEMA_TYPES[parameter.kind]}{alias}{'?' * is_optional} argument{index}")
        return f"({', '.join(parameters)}) -> ({', '.join(['Tensor'] * len(self._new_outputs))})"

    def _allocate(self, *values: Any) -> Any:
        """This is also the Meta kernel. Host code takes plain numbers, so a compiled graph is for one set of shapes."""
        if not self._new_outputs:
            return None
        device = next((value.device for value in values if isinstance(value, torch.Tensor)), "npu")
        inferred = self._library.infer(self.definition.name, self._encoded(values, has_memory=False))
        outputs = [
            torch.empty(result[1], dtype=DTYPES_BY_CODE[result[0]], device=device) if result else None
            for result, source in zip(inferred, self._sources, strict=True)
            if source < 0
        ]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _run(self, *values: Any) -> Any:
        self._device_of(values)
        outputs = self._allocate(*values)
        self._launch(values, [] if not self._new_outputs else [outputs] if len(self._new_outputs) == 1 else outputs)
        return outputs

    def _run_into(self, values: Sequence[Any], out: Any) -> list[Any]:
        given = list(out) if isinstance(out, list | tuple) else [out]
        if len(given) != len(self._new_outputs):
            names = ", ".join(output.name for output in self._new_outputs)
            raise TypeError(
                f"out= of {self.definition.name} takes a tensor for each of ({names}), but got {len(given)}."
            )
        for tensor, output in zip(given, self._new_outputs, strict=True):
            _project_values.checked(tensor, output, self.definition.name)
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors_in([values, given])):
            raise RuntimeError(
                f"Autograd cannot follow {self.definition.name} with out=. Call it under torch.no_grad()."
            )
        self._launch(values, given)
        torch.autograd.graph.increment_version([tensor for tensor in given if tensor is not None])
        return given

    def _launch(self, values: Sequence[Any], outputs: Sequence[Any]) -> None:
        arguments = [*values, *outputs]
        device = self._device_of(arguments)
        dense = [_project_values.dense(value) if isinstance(value, torch.Tensor) else value for value in arguments]
        self._library.call(self.definition.name, self._encoded(dense, has_memory=True), device)
        for index, (original, used) in enumerate(zip(arguments, dense, strict=True)):
            if used is not original and (index >= len(values) or index in self._sources):
                original.copy_(used)
            if index in self._sources and original is not None:
                torch.autograd.graph.increment_version(original)

    def _encoded(self, values: Sequence[Any], *, has_memory: bool) -> list[tuple[Any, ...]]:
        parameters = zip(values, self.definition.parameters, strict=False)  # Inference is given no outputs.
        return [_project_values.encode(value, parameter.kind, has_memory=has_memory) for value, parameter in parameters]

    def _device_of(self, values: Sequence[Any]) -> int:
        device = -1
        for value, parameter in zip(values, self.definition.parameters, strict=False):
            if isinstance(value, torch.Tensor):
                if value.device.type != "npu" or device not in (-1, value.device.index):
                    place = "the npu" if device == -1 else f"npu:{device}"
                    raise RuntimeError(
                        f"'{parameter.name}' of {self.definition.name} must be on {place}, but got "
                        f"{describe(value)}. Move it there."
                    )
                device = value.device.index
        return device
