"""Where an op was declared, so that another process can declare it again."""

import ast
import importlib
import inspect
import pprint
import sys
import tokenize
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascendc.library import _folders
from ascendc.library._registry import declared_ops

if TYPE_CHECKING:
    from ascendc.library._declaration import Op

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


def as_source(ops: Iterable["Op"]) -> str:
    """Defines OPS, which `declare_again` takes."""
    places = {op.name: _places_of(op) for op in ops}
    return (
        f"# Each op's modules, their files, and the last line that it needs.\nOPS = {pprint.pformat(places, width=120)}"
    )


def declare_again(places: Mapping[str, Sequence[tuple[str, str, int]]]) -> list["Op"]:
    for name, modules in places.items():
        for module, file, last_line in modules:
            if not Path(file).is_file():
                raise FileNotFoundError(
                    f"{name} was declared in {file}, which is no file here. Correct OPS in the script."
                )
            _import(module, Path(file), last_line)
        if name not in declared_ops:
            raise LookupError(
                f"Importing {modules[0][1]} does not declare {name}. Declare it at the top of that module."
            )
    return [declared_ops[name] for name in places]


def _places_of(op: "Op") -> list[tuple[str, str, int]]:
    last_lines: dict[tuple[str, str], int] = {}
    for function in filter(None, (op._allocate, op._launch, op._reference)):
        if code := getattr(inspect.unwrap(function), "__code__", None):
            key = function.__module__, str(Path(code.co_filename).absolute())
            last_lines[key] = max(last_lines.get(key, 0), code.co_firstlineno)
    return [(*key, line) for key, line in last_lines.items()]


def _import(module: str, file: Path, last_line: int) -> None:
    if module.startswith(_folders.STAND_IN_PREFIX):
        _folders.load_op_folder(file.parent)
    elif module == "__main__":
        _run_declarations(file, last_line)
    else:
        sys.path.append(str(file.parents[module.count(".") + (file.name == "__init__.py")]))
        importlib.import_module(module)


def _run_declarations(script: Path, last_line: int) -> None:
    """The rest of a script is the program that was under check, of which only the helpers are wanted."""
    with tokenize.open(script) as source:
        tree = ast.parse(source.read(), script)
    tree.body = [it for it in tree.body if _first_line(it) <= last_line or isinstance(it, _DEFINITIONS)]
    sys.path.insert(0, str(script.parent))
    scope: dict[str, Any] = {"__name__": script.stem, "__file__": str(script)}
    exec(compile(tree, script, "exec"), scope)


def _first_line(statement: ast.stmt) -> int:
    return min(it.lineno for it in (statement, *getattr(statement, "decorator_list", ())))
