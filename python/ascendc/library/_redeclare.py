"""Records where a saved script's ops were declared, so that the script can declare them again in another process."""

import ast
import importlib
import inspect
import pprint
import re
import sys
import tokenize
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ascendc.library._folders import PACKAGE_PREFIX, load_op_folder
from ascendc.library._registry import declared_ops

if TYPE_CHECKING:
    from ascendc.library._declaration import Op

Location = tuple[str, str, int]  # A module, its file, and the line at which the op's last function in it starts.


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
