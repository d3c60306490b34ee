"""Recompiles an op's function so that it reports what operator overloading cannot see, such as a call of `min`.

Each such piece of syntax becomes a call of the function of that name in `hooks`.
"""

import ast
import functools
import linecache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from ascendc._user_code import nested_codes

_HOOKS = "_ascendc_hooks_"


def rewritten(function: FunctionType, hooks: ModuleType) -> FunctionType:
    """Returns the function itself if its source is not at hand. Overloading then does what it can."""
    original = function.__code__
    if _HOOKS in original.co_freevars or (code := _rewritten_code(original, original.co_filename)) is None:
        return function
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True)) | {_HOOKS: CellType(hooks)}
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def definition_of(code: CodeType, module: ast.Module) -> ast.FunctionDef | None:
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name and first_line(node) == code.co_firstlineno:
            return node
    return None


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@functools.cache
def _rewritten_code(code: CodeType, file: str) -> CodeType | None:
    definition = definition_of(code, ast.parse("".join(linecache.getlines(file))))
    if definition is None or "__class__" in code.co_freevars:
        return None
    definition.name, definition.decorator_list = "_ascendc_function_", []
    outer = ast.parse(f"def outer({', '.join([_HOOKS, *code.co_freevars])}): pass")
    outer.body[0].body = [_Rewriter().visit(definition)]  # type: ignore[attr-defined]
    compiled = compile(ast.fix_missing_locations(outer), file, "exec")
    return next(each for each in nested_codes(compiled) if each.co_name == definition.name).replace(
        co_name=code.co_name
    )


def _hook(name: str, place: ast.AST, *arguments: ast.expr, keywords: list[ast.keyword] | None = None) -> ast.expr:
    function = ast.Attribute(ast.Name(_HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), keywords or []), place)


def _parts(items: list[ast.expr]) -> list[ast.expr]:
    """Turns `a, *b` into `(a,), b`."""
    return [item.value if isinstance(item, ast.Starred) else ast.Tuple([item], ast.Load()) for item in items]


class _Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in ("super", "locals", "globals"):
            return node  # They look at their caller's frame.
        return _hook("call", node, node.func, *_parts(node.args), keywords=node.keywords)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or not any(isinstance(item, ast.Starred) for item in node.elts):
            return node
        return _hook("display", node, ast.Constant(isinstance(node, ast.List)), *_parts(node.elts))

    visit_List = visit_Tuple

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("multiply", node, node.left, node.right) if isinstance(node.op, ast.Mult) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if not isinstance(node.ctx, ast.Load) or any(isinstance(part, ast.Slice) for part in parts):
            return node
        return _hook("item", node, node.value, node.slice)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        node.left = _hook("compared", node, node.left)
        for at, (op, right) in enumerate(zip(node.ops, node.comparators, strict=True)):
            node.comparators[at] = _hook("searched" if isinstance(op, ast.In | ast.NotIn) else "compared", node, right)
        if isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left = _hook("identity", node, node.left)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        node.value = _hook("assigned", node, node.value, ast.Constant(_pattern(node.targets[0])))
        return node

    def visit_MatchClass(self, node: ast.pattern) -> ast.pattern:
        # The subject would be a stand-in, which has another type than the value that it stands for.
        refusal = ast.Attribute(ast.Attribute(ast.Name(_HOOKS, ast.Load()), "MATCH", ast.Load()), "refuse", ast.Load())
        names = [
            name for each in ast.walk(node) if (name := getattr(each, "name", None) or getattr(each, "rest", None))
        ]
        result: ast.pattern = ast.MatchValue(refusal)
        for name in dict.fromkeys(names):
            result = ast.MatchAs(result, name)
        return ast.copy_location(result, node)

    visit_MatchSequence = visit_MatchClass


def _pattern(target: ast.expr) -> Any:
    """The names that an assignment binds, as nested tuples."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple("*" if isinstance(item, ast.Starred) else _pattern(item) for item in target.elts)
    return target.id if isinstance(target, ast.Name) else None
