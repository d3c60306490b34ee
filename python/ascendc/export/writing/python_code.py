"""Copies the functions of an op that need no kernel, with all that they use, into modules that stand alone.

These are its allocating function, its backward pass, its reference and its samples.
"""

import ast
import importlib.util
import linecache
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from ascendc.export.tracing.rewriting import first_line
from ascendc.library._declaration import Op

_SDK = ("ascendc", "ascendc_ops")


class Definitions:
    """`roles` gives the name under which `definition.py` has each function that could be copied."""

    def __init__(self, op: Op, functions: Mapping[str, Callable[..., Any] | None]) -> None:
        self._op = op
        self._main = sys.modules[op._allocate.__module__]
        self._modules: dict[str, _Module] = {}
        self.roles: dict[str, str] = {}
        main = self.module(self._main)
        for role, function in functions.items():
            if function and (name := main.keep_function(function, role)):
                self.roles[role] = name

    def module(self, module: ModuleType) -> "_Module":
        if module.__name__ not in self._modules:
            wanted = "definition" if module is self._main else f"_{module.__name__.rpartition('.')[2].lstrip('_')}"
            while wanted in ("_C", *(other.name for other in self._modules.values())):
                wanted += "_2"
            self._modules[module.__name__] = _Module(self, module, wanted)
        return self._modules[module.__name__]

    def files(self) -> dict[str, str]:
        return {
            f"{each.name}.py": each.text()
            for each in list(self._modules.values())
            if each.kept or each.name == "definition"
        }


class _Module:
    def __init__(self, definitions: Definitions, module: ModuleType, name: str) -> None:
        self._definitions, self._module, self.name = definitions, module, name
        self._lines = "".join(linecache.getlines(getattr(module, "__file__", None) or "")).split("\n")
        self._tree = ast.parse("\n".join(self._lines))
        self._statements = [part for statement in self._tree.body for part in _one_name_each(statement)]
        self.kept: dict[ast.stmt, str] = {}
        self._calls_of_the_op: dict[str, None] = {}

    def keep_function(self, function: Callable[..., Any], role: str) -> str | None:
        code = getattr(function, "__code__", None)
        found = (each for each in self._statements if isinstance(each, ast.FunctionDef) and code)
        node = next((each for each in found if code and first_line(each) == code.co_firstlineno), None)
        if node is None or function.__module__ != self._module.__name__ or not self._keep(node, set(), is_bare=True):
            return None
        # The op's decorators have given the name to another object, and `_` names several functions.
        if node.name != "_" and vars(self._module).get(node.name) is function:
            return node.name
        while any(role in _bound_by(each) for each in self._statements):
            role += "_"
        self.kept[node] = re.sub(rf"^def\s+{node.name}\b", f"def {role}", self.kept[node])
        return role

    def keep_names(self, names: Iterable[str], active: set[ast.stmt]) -> bool:
        """Returns False if one of them depends on this SDK."""
        for name in names:
            if isinstance(op := vars(self._module).get(name), Op):
                if op is not self._definitions._op:
                    return False
                self._calls_of_the_op[name] = None
            elif not all(self._keep(each, active) for each in self._statements if name in _bound_by(each)):
                return False
        return True

    def _keep(self, node: ast.stmt, active: set[ast.stmt], *, is_bare: bool = False) -> bool:
        if node in self.kept or node in active:
            return True
        if isinstance(node, ast.Import | ast.ImportFrom):
            text = self._import(node, active)
        else:
            start = node.lineno if is_bare else first_line(node)
            decorators = (
                {each for top in getattr(node, "decorator_list", ()) for each in ast.walk(top)} if is_bare else set()
            )
            inside = [each for each in ast.walk(node) if each not in decorators]
            imports = [each for each in inside if isinstance(each, ast.Import | ast.ImportFrom)]
            is_alone = not any(getattr(each, "level", 0) or _imports_the_sdk(each) for each in imports)
            used = dict.fromkeys(
                each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
            )
            local = _bound_inside(node) if isinstance(node, ast.FunctionDef) else set()
            is_alone = is_alone and self.keep_names((name for name in used if name not in local), active | {node})
            text = "\n".join(self._lines[start - 1 : node.end_lineno]) if is_alone else None
            if text and not all(self._keep_attribute(each, active | {node}) for each in inside):
                text = None
        if text is not None:
            self.kept[node] = text
        return text is not None

    def _keep_attribute(self, node: ast.AST, active: set[ast.stmt]) -> bool:
        """For `_rms.allocate`, where `_rms` is a module of the project."""
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = vars(self._module).get(node.value.id)
            if isinstance(module, ModuleType) and self._is_of_the_project(module.__name__):
                return self._definitions.module(module).keep_names([node.attr], active)
        return True

    def _is_of_the_project(self, module: str) -> bool:
        return module.partition(".")[0] == self._module.__name__.partition(".")[0]

    def _import(self, node: ast.Import | ast.ImportFrom, active: set[ast.stmt]) -> str | None:
        if not isinstance(node, ast.ImportFrom) or not node.level:
            return None if _imports_the_sdk(node) else ast.unparse(node)
        (alias,) = node.names
        source = sys.modules[
            importlib.util.resolve_name("." * node.level + (node.module or ""), self._module.__package__)
        ]
        value, own_name = vars(source).get(alias.name), alias.asname or alias.name
        if isinstance(value, ModuleType) and self._is_of_the_project(value.__name__):
            copy = self._definitions.module(value)
            return f"from . import {copy.name}" + f" as {own_name}" * (copy.name != own_name)
        copy = self._definitions.module(source)
        is_kept = alias.name != "*" and copy.keep_names([alias.name], active)
        return f"from .{copy.name} import {ast.unparse(alias)}" if is_kept else None

    def text(self) -> str:
        kept = [each for each in self._statements if each in self.kept]
        imports = [self.kept[each] for each in self._statements if _is_future(each) and self._keep(each, set())]
        imports += (
            self.kept[each] for each in kept if isinstance(each, ast.Import | ast.ImportFrom) and not _is_future(each)
        )
        rest = [self.kept[each] for each in kept if not isinstance(each, ast.Import | ast.ImportFrom)]
        if self._calls_of_the_op:
            imports += ["import torch"] * ("import torch" not in imports)
            target = self._definitions._op.name.replace("::", ".")
            rest += (
                f"def {name}(*args, **kwargs):\n    return torch.ops.{target}(*args, **kwargs)"
                for name in self._calls_of_the_op
            )
        purpose = (
            "The parts of the op that are plain PyTorch."
            if self.name == "definition"
            else ast.get_docstring(self._tree)
        )
        head = [f'"""{purpose}"""' if purpose and '"' not in purpose and "\\" not in purpose else "", _grouped(imports)]
        return "\n\n\n".join(filter(None, ["\n\n".join(filter(None, head)), *rest])) + "\n"


def _grouped(imports: list[str]) -> str:
    """Joins the imports from one module, and puts the standard library first and the project last."""
    names: dict[str, list[str]] = {}
    for line in imports:
        head, separator, name = line.rpartition(" import ")
        names.setdefault(head + separator or line, []).extend([name] * bool(separator))
    groups: list[list[str]] = [[], [], []]
    for head, listed in names.items():
        top = head.split()[1].partition(".")[0]
        groups[0 if top in sys.stdlib_module_names else 1 if top else 2].append(head + ", ".join(listed))
    return "\n\n".join("\n".join(group) for group in groups if group)


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _imports_the_sdk(node: ast.Import | ast.ImportFrom) -> bool:
    modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
    return any(module.partition(".")[0] in _SDK for module in modules)


def _bound_by(node: ast.AST) -> set[str]:
    """The globals that a statement sets or changes, as `TABLE[key] = value` and `TABLE.update(more)` do."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    match node:
        case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
            return {name}
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="update" | "append" | "extend" | "add"))
        ):
            return {name}
        case ast.comprehension():
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in _bound_by(child)}


def _bound_inside(function: ast.FunctionDef) -> set[str]:
    arguments = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    return arguments | {
        each.id for each in ast.walk(function) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
