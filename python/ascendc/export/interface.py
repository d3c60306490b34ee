"""An op's inputs, attributes and outputs, under the names that its project gives them."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from ascendc.compiler.projects.layout import camel_case, snake_case
from ascendc.library import _dispatcher
from ascendc.library._declaration import Op

_KINDS = {"Tensor": "tensor", "int": "int", "float": "float", "bool": "bool", "str": "text", "List[int]": "shape"}
_CXX_WORDS = """
    alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const constexpr continue
    decltype default delete do double else enum explicit export extern false float for friend goto half if inline int
    linux long mutable namespace new noexcept not nullptr operator or private protected public register requires return
    short signed sizeof static struct switch template this throw true try typedef typeid typename union unix unsigned
    using virtual void volatile while xor errno main
"""
_USED_BY_GENERATED_CODE = "context data guard platform status tiling workspace"


class ExportError(Exception):
    """Nothing can be written. The message says why, and what to do."""


class Names:
    """Hands out C++ identifiers that differ even in capitals, as the DTYPE_ macros need."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*_CXX_WORDS.split(), *_USED_BY_GENERATED_CODE.split(), *taken}

    def new(self, wanted: str) -> str:
        name = stem = re.sub(r"[\W_]+", "_", wanted, flags=re.ASCII).strip("_") or "value"
        if name[0].isdigit():
            name = stem = f"value_{stem}"
        for number in range(2, len(self._taken) + 3):
            if name.lower() not in self._taken:
                break
            name = f"{stem}{number}"
        self._taken.add(name.lower())
        return name


@dataclass(frozen=True)
class Parameter:
    name: str  # In the project.
    python_name: str
    kind: str  # "tensor", or the kind of its expression.
    is_optional: bool = False
    is_mutated: bool = False
    default: Any = None


class Interface:
    def __init__(self, op: Op) -> None:
        if op._launch is None:
            raise ExportError(f"{op.name} has no launch. Decorate one with @{op._allocate.__name__}.launch.")
        self.op, self.launch, self.schema = op, op._launch, _dispatcher.schema(op._overload)
        self.namespace, self.python_name = op.name.split("::")
        self.type_name = camel_case(self.python_name)
        if not self.type_name[:1].isalpha() or self.type_name in ("OpDef", "Shape", "Main"):
            self.type_name = f"Op{self.type_name}"
        if snake_case(self.type_name) in _CXX_WORDS.split():
            self.type_name += "Op"
        self.entry = snake_case(self.type_name)

        names = Names()
        self.parameters = [self._parameter(argument, names) for argument in self.schema.arguments]
        if any(str(result.type) != "Tensor" for result in self.schema.returns):
            raise ExportError(
                f"{op.name} returns more than plain tensors, as no op of a project can. Return only those."
            )
        given = [
            each.name for each in inspect.signature(self.launch).parameters.values() if each.kind != each.VAR_POSITIONAL
        ]
        wanted = [*given, *["out"] * len(self.schema.returns)][: len(self.schema.returns)]
        self.results = [Parameter(name, name, "tensor") for name in map(names.new, wanted)]
        self.inputs = [each for each in self.parameters if each.kind == "tensor"]
        self.mutated = [each for each in self.inputs if each.is_mutated]
        self.outputs = [*self.results, *self.mutated]  # An output that is named as an input is changed in place.
        if not self.inputs:
            raise ExportError(f"{op.name} takes no tensor, and an op of a project needs an input. Give it one.")

        # An attribute always has a value, so one that may be None is followed by a flag.
        self.attributes: list[Parameter] = []
        self.flags: dict[Parameter, Parameter] = {}
        for each in (each for each in self.parameters if each.kind != "tensor"):
            self.attributes.append(each)
            if each.is_optional:
                self.flags[each] = Parameter(names.new(f"has_{each.name}"), "", "bool")
                self.attributes.append(self.flags[each])

    def _parameter(self, argument: torch.Argument, names: Names) -> Parameter:
        is_optional = isinstance(argument.type, torch.OptionalType)
        spelling = str(argument.type.getElementType() if is_optional else argument.type)
        if spelling not in _KINDS or str(argument.real_type).removeprefix("Optional[").startswith("ScalarType"):
            raise ExportError(
                f"'{argument.name}' of {self.op.name} is a {argument.real_type}. Only tensors, int, float, bool, str "
                "and lists of int can be exported. Declare it as one of those."
            )
        default = None if is_optional else argument.default_value
        return Parameter(
            names.new(argument.name), argument.name, _KINDS[spelling], is_optional, argument.is_write, default
        )
