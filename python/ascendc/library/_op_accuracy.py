"""The accuracy check of a declared op, which compares each call with the op's reference.

A saved script records where its ops were declared, so that it can declare them again in another process.
"""

import ast
import importlib
import inspect
import pprint
import re
import sys
import tokenize
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime, _user_code
from ascendc._accuracy import check, copies, sources
from ascendc._tensors import tensors_in
from ascendc.library import _dispatcher
from ascendc.library._registry import PACKAGE_PREFIX, declared_ops, load_op_folder

if TYPE_CHECKING:
    from ascendc.library._declaration import Op

Location = tuple[str, str, int]  # A module, its file, and the line at which the op's last function in it starts.


class OpCheck(check.AccuracyCheck):
    def __init__(self, op: "Op", execute: Callable[[Sequence[Any]], Any]) -> None:
        """`execute` runs the op. It takes all of the op's arguments as one list."""
        self.title = f"op {op.name}"
        self._op, self._execute = op, execute

    @classmethod
    def from_script(cls, script: Mapping[str, Any]) -> "OpCheck":
        (op,) = redeclare(script["OPS"])
        return cls(op, lambda args: op._arguments.positional(op)(*args))

    def call(self, args: Sequence[Any]) -> Any:
        """Runs the op and returns its result. The result is checked if that is possible."""
        if check.is_paused.get():
            return self._execute(args)
        if self._op._reference is None:
            remedy = f"Decorate one with @{self._op._allocate.__name__}.reference"
            check.warn_skipped(self.title, f"it has no reference. {remedy}")
        elif _runtime.is_capturing():
            check.warn_skipped(self.title, "a capture has no values. Run it outside the graph")
        else:
            self.run_and_warn(args)
            return self._result
        return self._execute(args)

    def run(self, args: Sequence[Any]) -> dict[str, Any]:
        self._result = self._execute(args)
        return label_results(self._op._overload, self._result, args)

    def run_reference(self, args: Sequence[Any], in_float64: bool) -> dict[str, Any]:
        assert self._op._reference is not None
        on_cpu = copies.on_cpu(list(args))
        result = copies.call(self._op._arguments.positional(self._op._reference), on_cpu, in_float64)
        return label_results(self._op._overload, result, on_cpu)

    def mutated(self, args: Sequence[Any]) -> list[torch.Tensor]:
        return list(label_results(self._op._overload, None, args).values())

    def script_body(self) -> str:
        return f'KIND = "op"\n\n{locations_source([self._op])}'

    def source_lines(self, label: str) -> list[str]:
        file, _, line = _user_code.script_site().decode(errors="replace").rpartition(":")
        return [sources.cite(file, int(line))] if file else []


def label_results(overload: _dispatcher.Overload, result: Any, args: Sequence[Any]) -> dict[str, Any]:
    """A call's outputs and mutated tensors, by their names in a report.

    If the op returns nothing, `result` is ignored, because an in-place reference may return its argument.
    """
    schema = _dispatcher.schema(overload)
    outputs = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None and schema.returns]
    labelled = {"the output" if len(outputs) == 1 else f"output {index}": leaf for index, leaf in enumerate(outputs)}
    for parameter, value in zip(schema.arguments, args, strict=False):
        for index, tensor in enumerate(tensors_in(value) if parameter.is_write else ()):
            labelled[f"argument '{parameter.name}'" + ("" if tensor is value else f"[{index}]")] = tensor
    return labelled


def locations_source(ops: Iterable["Op"]) -> str:
    """Python source that defines OPS, the argument of `redeclare`."""
    locations = pprint.pformat({op.name: _locations_of(op) for op in ops}, width=120)
    return f"# For each op: its modules, their files, and the last line of each that the op needs.\nOPS = {locations}"


def redeclare(locations: Mapping[str, Sequence[Location]]) -> list["Op"]:
    for name, modules in locations.items():
        for module, file, last_line in modules:
            if not Path(file).is_file():
                raise FileNotFoundError(f"{name} was declared in {file}, which is missing. Correct OPS in the script.")
            _import(module, Path(file), last_line)
        if name not in declared_ops:
            raise LookupError(f"Importing {modules[0][1]} does not declare {name}. Declare it at the top level.")
    return [declared_ops[name] for name in locations]


def _locations_of(op: "Op") -> list[Location]:
    last_lines: dict[tuple[str, str], int] = {}
    for function in filter(None, (op._allocate, op._launch, op._reference)):
        if code := getattr(inspect.unwrap(function), "__code__", None):
            key = function.__module__, str(Path(code.co_filename).absolute())
            last_lines[key] = max(last_lines.get(key, 0), code.co_firstlineno)
    return [(*key, line) for key, line in last_lines.items()]


def _import(module: str, file: Path, last_line: int) -> None:
    if module.startswith(PACKAGE_PREFIX):
        load_op_folder(file.parent)
    elif module == "__main__":
        _run_declarations(file, last_line)
    else:
        sys.path.append(str(file.parents[module.count(".") + (file.name == "__init__.py")]))
        importlib.import_module(module)


def _run_declarations(script: Path, last_line: int) -> None:
    """Runs a script up to `last_line`. The rest is the user's program, so only its definitions and imports are run."""
    with tokenize.open(script) as source:
        tree = ast.parse(source.read(), script)
    tree.body = [node for node in tree.body if _first_line(node) <= last_line or _is_definition(node)]
    sys.path.insert(0, str(script.parent))
    exec(compile(tree, script, "exec"), {"__name__": script.stem, "__file__": str(script)})


def _is_definition(statement: ast.stmt) -> bool:
    # `op.reference(torch.neg)` counts too. A built-in function has no line number, so `last_line` cannot cover it.
    is_reference = isinstance(statement, ast.Expr) and re.match(r"\w+\.reference\(", ast.unparse(statement))
    return bool(is_reference) or isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
