"""The checks that `check_op` runs on a case in graphs. Each raises if the case fails."""

import contextlib
import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc._accuracy.copies import map_tensors, on_cpu
from ascendc._tensors import tensors_in
from ascendc.testing._case import Case, Mismatch, NotApplicable
from ascendc.testing._eager_checks import gradients_of, require_backward
from ascendc.testing._op_under_test import Arguments


def replay(case: Case) -> None:
    npu, static = torch.get_device_module("npu"), case.copies()
    graph = npu.NPUGraph()
    with npu.graph(graph):
        result = case.run(static)

    def run_graph(arguments: Arguments) -> Any:
        graph.replay()
        return result

    case.setting = "replayed on fresh data"
    for data in (case.with_fresh_data(), case):
        _load(static, data)
        data.check_call(run_graph, static)


def graphed_callables(case: Case) -> None:
    def run_on(*tensors: torch.Tensor) -> Any:
        remaining = iter(tensors)
        return tuple(tensors_in(case.run(map_tensors(lambda _: next(remaining), case.arguments))))

    def graphed(samples: list[torch.Tensor]) -> Callable[..., Any]:
        return torch.get_device_module("npu").make_graphed_callables(run_on, tuple(samples), allow_unused_input=True)

    static, fresh = case.copies(), case.with_fresh_data()
    forward = graphed(tensors_in(static))
    _load(static, fresh)
    # The samples themselves are passed, because torch_npu's graphed callables do not copy mutated arguments back.
    fresh.check_call(lambda arguments: forward(*tensors_in(arguments)), static)
    with contextlib.suppress(NotApplicable):
        require_backward(case)
        case.setting = "backward"
        with_backward = graphed([each.requires_grad_(each.is_floating_point()) for each in tensors_in(case.copies())])
        actual = gradients_of(case, lambda arguments: with_backward(*tensors_in(arguments)), fresh.copies())
        case.compare(actual, on_cpu(gradients_of(case, case.run, fresh.copies())), {})


def npugraph_ex(case: Case) -> None:
    """Requires one compilation to serve every shape."""
    key = repr((case.position, pytree.tree_map(_specialization, case.arguments)))
    stance = "fail_on_recompile" if key in case.compiled else "default"
    function = case.compiled.setdefault(key, _compile_separately(case.op.overload))

    def call(arguments: Arguments) -> Any:
        with torch.compiler.set_stance(stance), warnings.catch_warnings():
            warnings.filterwarnings("error", "npugraph_ex runs")
            return function(*case.op.split(arguments))

    try:
        for data in (case, case.with_fresh_data()):
            data.check_call(call, data.copies())
    except RuntimeError as error:
        if "fail_on_recompile" not in str(error):
            raise
        raise Mismatch(
            "This shape needed another compilation, because the op's Meta kernel fixed a size. Keep int(), len() "
            "and branches on sizes out of it; in C++, use sym_sizes()."
        ) from error


def _specialization(value: Any) -> Any:
    """What Dynamo rightly compiles again for: another float, string or dtype, and the sizes and integers 0 and 1."""
    if isinstance(value, torch.Tensor):
        return value.dtype, [min(size, 2) for size in value.shape]
    return min(value, 2) if type(value) is int else value


def _compile_separately(overload: Callable[..., Any]) -> Callable[..., Any]:
    def call(positional: Arguments, keywords: dict[str, Any]) -> Any:
        return overload(*positional, **keywords)

    # Dynamo keeps its compilations with the code object, so each function needs a code object of its own.
    own = types.FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)
    return torch.compile(own, backend="npugraph_ex", fullgraph=True, dynamic=True)


def _load(static: Arguments, case: Case) -> None:
    """Copies the case's values into the tensors that a graph has captured."""
    for target, source in zip(tensors_in(static), tensors_in(case.arguments), strict=True):
        target.copy_(source.detach())
