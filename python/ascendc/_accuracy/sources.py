"""The user's lines behind a graph's nodes, and graphs as text."""

import linecache
import math
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.fx import Graph, Node

from ascendc._user_code import is_user_file

_FRAME = re.compile(r'File "(.+)", line (\d+)')


def cite(file: str, line: int) -> str:
    return f"{file}:{line}: {linecache.getline(file, line).strip()}".removesuffix(": ")


def lines_behind(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_place_of, dict.fromkeys(nodes)))))


def _place_of(node: Node) -> str | None:
    """The innermost line that is not torch's. A model that is all torch's has only the names of its modules."""
    if frames := [it for it in _FRAME.findall(node.meta.get("stack_trace") or "") if is_user_file(it[0])]:
        return cite(frames[-1][0], int(frames[-1][1]))
    if modules := node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack"):
        path, kind = list(modules.values())[-1]
        return f"module {re.sub(r'^L[^]]*][.]?', '', path) or 'self'} ({getattr(kind, '__name__', kind)})"
    return None


def text_of(graph: Graph, name: str = "forward") -> str:
    code = graph.python_code(root_module="self")
    source = code.src.strip().replace("def forward(", f"def {name}(", 1)
    for alias, value in code.globals.items():
        if (module := getattr(value, "__module__", None)) in ("math", "_operator"):
            source = re.sub(rf"\b{alias}\(", f"{module.lstrip('_')}.{value.__name__}(", source)
    return source


def define(text: str) -> Callable[..., Any]:
    """The function that `text_of` wrote. A saved script imports the same names."""
    scope: dict[str, Any] = {}
    names = {"torch": torch, "device": torch.device, "math": math, "operator": operator, "inf": math.inf}
    exec(text, {**names, "nan": math.nan}, scope)
    (function,) = scope.values()
    return function
