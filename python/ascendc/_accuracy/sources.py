"""Writes parts of FX graphs as Python source, and finds the user's source lines that graph nodes came from."""

import linecache
import math
import operator
import re
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from ascendc._user_code import is_user_file

_FRAME = re.compile(r'File "(.+)", line (\d+)')


def cite(file: str, line: int) -> str:
    return f"{file}:{line}: {linecache.getline(file, line).strip()}".removesuffix(": ")


def user_lines(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_user_line, dict.fromkeys(nodes)))))


def _user_line(node: Node) -> str | None:
    """The innermost line of the user's code. A model made only of torch's modules has none, so the module is named."""
    for file, line in reversed(_FRAME.findall(node.meta.get("stack_trace") or "")):
        if is_user_file(file):
            return cite(file, int(line))
    if modules := node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack"):
        path, kind = list(modules.values())[-1]
        return f"module {re.sub(r'^L[^]]*][.]?', '', path) or 'self'} ({getattr(kind, '__name__', kind)})"
    return None


def ancestors(nodes: Iterable[Node], stop_at: Container[Node] = ()) -> set[Node]:
    """The nodes themselves, and all that they are computed from without passing through a node in `stop_at`."""
    found, pending = set[Node](), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += [argument for argument in node.all_input_nodes if argument not in stop_at]
    return found


def subgraph_source(name: str, inputs: Sequence[Node], outputs: Sequence[Node], symbols: Sequence[str] = ()) -> str:
    """A function of `inputs` and `symbols` that computes `outputs`. Its variables are named as in a fresh trace."""
    graph = Graph()
    copies = {node: graph.placeholder(f"arg{index}_1") for index, node in enumerate(inputs)}
    for symbol in symbols:
        graph.placeholder(symbol)
    for node in sorted(ancestors(outputs, copies) - copies.keys()):
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), copies.__getitem__)
        variable = getattr(getattr(node.target, "overloadpacket", None), "__name__", None)
        copies[node] = graph.create_node(node.op, node.target, args, kwargs, variable)
    graph.output(tuple(copies[node] for node in outputs))
    return graph_source(graph, name)


def graph_source(graph: Graph, name: str = "forward") -> str:
    """A function definition that needs only the global names which `define` and a saved script supply."""
    code = graph.python_code(root_module="self")
    source = code.src.strip().replace("def forward(", f"def {name}(", 1)
    for alias, value in code.globals.items():
        if (module := getattr(value, "__module__", None)) in ("math", "_operator"):
            source = re.sub(rf"\b{alias}\(", f"{module.lstrip('_')}.{value.__name__}(", source)
    return source


def define(source: str) -> Callable[..., Any]:
    """Executes what `graph_source` wrote, and returns the function."""
    scope: dict[str, Any] = {}
    names = {"torch": torch, "device": torch.device, "math": math, "operator": operator, "inf": math.inf}
    exec(source, {**names, "nan": math.nan}, scope)
    (function,) = scope.values()
    return function
