"""Traces an op in each combination of dtypes, and joins the traces into what its project needs."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ascendc.export.dtypes import Combinations
from ascendc.export.interface import ExportError, Interface, Parameter
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing import paths
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.functions import Dtypes, Tracer, attribute_symbol, dtype_symbol, gap_for, refuse_extra_work
from ascendc.export.tracing.launches import Argument, Field
from ascendc.export.tracing.paths import Gap, Program
from ascendc.launch.entry import Entry
from ascendc.launch.values import CXX_TYPES
from ascendc.library._declaration import Op

NO_LAUNCH_KEY = 0


class Variant(NamedTuple):
    """One way of calling the kernel. Each has its own tiling key."""

    function: str
    template_arguments: tuple[str, ...]
    arguments: tuple[Argument, ...]


class Translation:
    def __init__(self, op: Op) -> None:
        self.interface = Interface(op)
        self._tracer = Tracer(self.interface)
        self._combinations = Combinations(self._tracer)
        self.columns, self.names = self._combinations.columns, self._tracer.session.names
        self.notes = self._combinations.notes  # Where the project differs from the op.
        self.allocation = self._for_every_column(self._allocation, self.interface.inputs, self.columns)
        if self.allocation.values is None:
            refuse_extra_work(self.allocation.gaps)

        launches = [self._tracer.launch(column) for column in self.columns]
        if all(program.values is None for program in launches):
            refuse_extra_work(gap for program in launches for gap in program.gaps)
            self._watch_samples()
        self.entry = self._only_source(launches)
        self.variants: dict[Variant, list[Dtypes]] = {}  # With the columns in which each is called. Keys start at 1.
        keys = [self._key_of(index) for index in range(len(self._tracer.launches))]
        self.tiling = self._for_every_column(
            lambda column: _with_keys(launches[self.columns.index(column)], keys),
            [*self.interface.inputs, *self.interface.results],
            self.columns,
        )
        checked = {test for test, _ in self.allocation.exits}  # The tiling function starts with those checks.
        exits = (each for each in self.tiling.exits if each[0] is ex.TRUE or each[0] not in checked)
        self.tiling = Program(tuple(exits), self.tiling.values)
        self._note_rounded_attributes()

    @property
    def gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.allocation.gaps, *self.tiling.gaps]))

    def input_with_dtype_of(self, result: Parameter) -> Parameter | None:
        required = (tensor for tensor in self.interface.inputs if not tensor.is_optional)
        return next(
            (each for each in required if all(row[each.name] == row[result.name] for row in self.columns)), None
        )

    def _allocation(self, column: Dtypes) -> Program:
        program = self._tracer.allocation(column)
        if program.values is None:
            return program
        values = dict(program.values)
        for result in self.interface.results:
            if model := self.input_with_dtype_of(result):
                values[dtype_symbol(result)] = dtype_symbol(model)
        return Program(program.exits, values)

    def _for_every_column(
        self, trace: Callable[[Dtypes], Program], tensors: Sequence[Parameter], columns: Sequence[Dtypes]
    ) -> Program:
        """Branches on one tensor's dtype after another. An absent tensor has none, so those come last."""
        if not tensors or len(columns) == 1:
            return trace(columns[0])
        tensor, *rest = sorted(tensors, key=lambda each: each.is_optional)
        groups: list[tuple[Expression, Program]] = []
        for dtype in dict.fromkeys(column[tensor.name] for column in columns):
            program = self._for_every_column(trace, rest, [each for each in columns if each[tensor.name] == dtype])
            test = ex.compare("==", dtype_symbol(tensor), ex.constant(dtype))
            if groups and groups[-1][1] == program:
                test = ex.either(groups.pop()[0], test)
            groups.append((test, program))
        merged = groups.pop()[1]
        for test, program in reversed(groups):
            merged = paths.merge(test, program, merged)
        return merged

    def _watch_samples(self) -> None:
        """The tiling cannot be translated, but the samples still show how to call the kernel."""
        for column in self.columns:
            for call in self._combinations.calls(column):
                refuse_extra_work(self._tracer.watch_launch(call, column))

    def _only_source(self, programs: Sequence[Program]) -> Entry:
        entries, op = [launch.entry for launch, _ in self._tracer.launches], self.interface.op
        if not entries:
            gaps = (gap for program in programs for gap in program.gaps)
            gap = next(gaps, gap_for(self.interface.launch, "it launches no kernel"))
            remedy = "Rewrite that line" if op._samples else "Give the op @op.samples, or rewrite that line"
            raise ExportError(f"{gap}. So it is unknown how {op.name} calls its kernel. {gap.remedy or remedy}.")
        if len({id(entry.source) for entry in entries}) > 1:
            raise ExportError(f"{op.name} launches kernels of several sources. Put them into one.")
        for launch, _ in self._tracer.launches:
            for name, cxx_type in launch.instance.dtypes.items():
                if (name, cxx_type) not in ((own.upper(), CXX_TYPES[dtype]) for own, dtype in launch.dtypes.items()):
                    raise ExportError(
                        f"{op.name} sets DTYPE_{name} to {cxx_type}, but in a project that macro is the dtype of the "
                        "tensor of that name. Rename the macro, or make it a template argument."
                    )
        return entries[0]

    def _key_of(self, index: int) -> int:
        launch, column = self._tracer.launches[index]
        alike = [other for other, _ in self._tracer.launches if other.entry is launch.entry]

        def macro_or_text(position: int, text: str) -> str:
            for name in filter(launch.dtypes.__contains__, column):
                given = (other.instance.template_arguments[position : position + 1] for other in alike)
                if all(
                    name in other.dtypes and each == (CXX_TYPES[other.dtypes[name]],)
                    for other, each in zip(alike, given, strict=True)
                ):
                    return f"DTYPE_{name.upper()}"
            return text

        chosen = tuple(itertools.starmap(macro_or_text, enumerate(launch.instance.template_arguments)))
        variant = Variant(launch.instance.entry or "", chosen, launch.arguments)
        if column not in self.variants.setdefault(variant, []):
            self.variants[variant].append(column)
        return list(self.variants).index(variant) + 1

    def _note_rounded_attributes(self) -> None:
        values = {**(self.allocation.values or {}), **(self.tiling.values or {})}
        computed = [each for each in ex.walk(*values.values()) if each.op != "?"]
        used = {operand for each in computed for operand in each.operands}
        used |= {value for key, value in values.items() if isinstance(key, Field) and key.ctype.size == 8}
        self.notes += (
            f"'{each.name}' is rounded to 32 bits before the host code computes with it, as every float attribute is."
            for each in self.interface.attributes
            if each.kind == "float" and attribute_symbol(each) in used
        )


def _with_keys(program: Program, keys: Sequence[int]) -> Program:
    def key(launch: Expression) -> Expression:
        if launch.is_constant:
            return ex.constant(keys[launch.value])
        condition, first, second = launch.operands
        return ex.select(condition, key(first), key(second))

    if program.values is None:
        return program
    values = dict(program.values)
    values["key"] = key(values.pop("launch"))
    return Program(program.exits, values)
