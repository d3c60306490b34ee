"""Stand-ins for kernels, structs, the platform and the workspace. They record a launch, and do not run it."""

import contextvars
import re
import sys
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

import ascendc
from ascendc.compiler.frontend.exports import CType
from ascendc.compiler.frontend.instance import Instance
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing import paths
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.paths import NotOneLaunch, Untranslatable
from ascendc.export.tracing.scalars import Number, expression_of
from ascendc.export.tracing.shapes import shape_of
from ascendc.export.tracing.tensors import Tensor
from ascendc.launch.entry import Entry
from ascendc.launch.launcher import MAX_BLOCKS, Launcher
from ascendc.launch.values import TORCH_DTYPES, Struct, StructType

VECTOR_CORES = ex.symbol("vector_cores", "int", (1, 1024))
CUBE_CORES = ex.symbol("cube_cores", "int", (1, 1024))
# By their names in CoreMemType.
MEMORY_BYTES = {
    memory: ex.symbol(f"{memory.replace('_', '').lower()}_bytes", "int", (2**16, 2**24))
    for memory in ("UB", "L1", "L0_A", "L0_B", "L0_C")
}
TILE_BYTES = ex.symbol("kTileBytes", "int", (32, 2**20))


class Field(NamedTuple):
    """A number that reaches the kernel through the tiling data."""

    parameter: str
    path: str  # From the parameter to the number, as in ".sizes[0]". Empty if the parameter is the number.
    ctype: CType
    offset: int = 0  # In the parameter's struct.


class Argument(NamedTuple):
    """What the kernel gets for one parameter."""

    parameter: str
    ctype: CType
    source: str  # "tensor", "null", "workspace", "scratch", "fields", or "unknown".
    tensor: str = ""
    fields: tuple[Field, ...] = ()
    struct_bytes: int = 0


class Launch(NamedTuple):
    entry: Entry
    instance: Instance
    arguments: tuple[Argument, ...]
    dtypes: Mapping[str, torch.dtype]  # Of the op's tensors that are present.


class StructValue:
    def __init__(self, struct: StructType, values: dict[str, Any]) -> None:
        if values.keys() != struct.fields.keys():
            raise Untranslatable(f"it does not set exactly the fields of {struct.name}")
        self.__dict__.update(values, _struct=struct)

    _struct: StructType


class _Platform:
    vector_cores = blocks = Number(VECTOR_CORES)
    cube_cores, tile_bytes = Number(CUBE_CORES), Number(TILE_BYTES)
    ub_bytes, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes = map(Number, MEMORY_BYTES.values())

    @property
    def name(self) -> str:
        raise Untranslatable("it reads the chip's name")


@dataclass
class Recorder:
    """Watches one run of a function. It gets real arguments, if symbolic ones do not get as far as a launch."""

    tensors: Mapping[str, Any]  # The op's, by name.
    is_symbolic: bool = True
    launch: Launch | None = None
    values: dict[Hashable, Expression] = field(default_factory=dict)  # Of "blocks", "workspace", and each Field.
    has_read_platform: bool = False
    _place: str = ""
    _scratch: Any = None

    def platform(self) -> Any:
        self.has_read_platform = True
        return _Platform() if self.is_symbolic else ascendc.platform()

    def workspace(self, nbytes: Any) -> Any:
        if nbytes < 0:
            raise ValueError(f"A workspace needs a size of 0 or more bytes, but got {nbytes}.")
        return _Workspace(Tensor(shape_of([nbytes]), torch.uint8))

    def record(self, kernel: "Kernel", blocks: Any, values: tuple[Any, ...]) -> None:
        if self.launch:
            raise NotOneLaunch(
                f"it launches {kernel.instance.entry} after {self.launch.instance.entry} ({self._place})"
            )
        self._place, _ = paths.place_in(reversed(list(traceback.walk_stack(sys._getframe()))))
        if (blocks < 1) | (blocks > MAX_BLOCKS):
            raise ValueError(f"A kernel runs on 1 to {MAX_BLOCKS} blocks, but got {blocks}.")
        self.values |= {"blocks": expression_of(blocks, "int"), "workspace": ex.ZERO}
        source, instance = kernel.entry.source, kernel.instance
        names = source.outline["entries"][instance.entry or ""]["parameters"]
        if len(values) != len(names):
            raise Untranslatable(f"it gives {len(values)} arguments to {instance.entry}, which takes {len(names)}")
        types = (ctype for _, ctype in kernel.entry.export_of(instance).members)
        arguments = tuple(map(self._argument, names, types, values))
        dtypes = {name: tensor.dtype for name, tensor in self.tensors.items() if tensor is not None}
        self.launch = Launch(kernel.entry, instance, arguments, dtypes)

    def _argument(self, name: str, ctype: CType, value: Any) -> Argument:
        if isinstance(value, Struct | bytes | bytearray):
            raise Untranslatable(f"it passes raw bytes, or a struct that was built elsewhere, as '{name}'")
        if isinstance(value, StructValue) or ctype.kind != "*":
            struct = value._struct if isinstance(value, StructValue) else None
            fields = tuple(self._fields(Field(name, "", ctype), value, struct))
            if ctype.kind == "*" and any(each.ctype.kind in "hb" for each in fields):
                raise Untranslatable(f"the struct '{name}' has a 16-bit float, which host code cannot compute")
            return Argument(name, ctype, "fields", fields=fields, struct_bytes=struct.size if struct else 0)
        if value is None:
            return Argument(name, ctype, "null")
        memory = value.tensor if isinstance(value, _Workspace) else value.memory if isinstance(value, Tensor) else value
        if isinstance(memory, Tensor):
            if self._scratch is not None and self._scratch is not memory:
                raise Untranslatable("it allocates several scratch tensors, and an op of a project has one workspace")
            self._scratch, self.values["workspace"] = memory, expression_of(memory.nbytes, "int")
            return Argument(name, ctype, "workspace" if isinstance(value, _Workspace) else "scratch")
        if isinstance(memory, str):
            return Argument(name, ctype, "tensor", memory)
        if self.is_symbolic:
            raise Untranslatable(f"it passes a tensor that is not one of the op's as '{name}'")
        own = next((own for own, tensor in self.tensors.items() if tensor is value), name)
        return Argument(name, ctype, "tensor", own) if own in self.tensors else Argument(name, ctype, "unknown")

    def _fields(self, whole: Field, value: Any, struct: StructType | None) -> Iterator[Field]:
        name, path, ctype, offset = whole
        if ctype.kind == "[" and (element := ctype.element):
            if len(value) != ctype.size // element.size:
                raise ValueError(f"{name}{path} has {ctype.size // element.size} elements, but got {len(value)}.")
            for at, each in enumerate(value):
                yield from self._fields(Field(name, f"{path}[{at}]", element, offset + at * element.size), each, struct)
        elif ctype.kind in "{*" and struct:
            struct = struct.nested(ctype.name) if path else struct
            given = value if isinstance(value, Mapping) else vars(value)
            for key, (start, member) in struct.fields.items():
                yield from self._fields(Field(name, f"{path}.{key}", member, offset + start), given[key], struct)
        else:
            self.values[whole] = _checked(value, ctype, name + path)
            yield whole


recorder: contextvars.ContextVar[Recorder] = contextvars.ContextVar("recorder")


class _Workspace:
    """It can only be passed to the kernel, because its size includes the system's part."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __getattr__(self, name: str) -> Any:
        raise (NotOneLaunch if name.endswith("_") else Untranslatable)(f"it uses the workspace's .{name}")


def _checked(value: Any, ctype: CType, name: str) -> Expression:
    if ctype.kind in "fhb":
        return expression_of(value, "float")
    bits = 1 if ctype.kind == "?" else 8 * ctype.size
    low = -(1 << bits - 1) if ctype.kind == "i" else 0
    expression = expression_of(value, "int")
    if (value < low) | (value > min(low + (1 << bits) - 1, ex.INT64[1])):
        raise ValueError(f"The kernel's '{name}' is {ctype.name}, which cannot hold {value}.")
    return expression


class Kernel:
    """An instantiation of an entry."""

    def __init__(
        self, entry: Entry, *arguments: Any, dtypes: Mapping[str, torch.dtype] | None = None, tiling_key: Any = None
    ) -> None:
        if tiling_key is not None or entry.source.unit.tiling is not None:
            raise Untranslatable("its kernel has a tiling key or header of its own, so it needs only a tiling function")
        chosen = [self._plain(entry, at, argument) for at, argument in enumerate(arguments)]
        self.entry, self.instance = entry, entry.instance(chosen, dtypes or {}, None)

    @staticmethod
    def like(launcher: Launcher) -> "Kernel":
        """For an instantiation that the op picked when it was imported."""
        entry, instance = launcher.origin
        dtypes = {name: TORCH_DTYPES[cxx_type] for name, cxx_type in instance.dtypes.items()}
        return Kernel(entry, *instance.template_arguments, dtypes=dtypes, tiling_key=instance.tiling_key)

    @staticmethod
    def _plain(entry: Entry, position: int, argument: Any) -> Any:
        if paths.holds_placeholder(argument):
            raise Untranslatable("it makes a template argument's text from a size or an attribute")
        if not isinstance(argument, Number):
            return argument
        if argument.python_type is bool:
            return bool(argument)
        listed = (re.split("[<,>]", name)[position + 1 :] for name in entry.source.outline["instantiations"])
        return argument.one_of(int(words[0]) for words in listed if words and words[0].isdecimal())

    def __getitem__(self, blocks: Any) -> Callable[..., None]:
        return lambda *values: recorder.get().record(self, blocks, values)
