"""Checks of the three ways of graph capture. Each raises if the case fails."""

import contextlib
import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc._tensors import tensors_in
from ascendc.testing._case import Case, NotApplicable
from ascendc.testing._compare import Mismatch
from ascendc.testing._eager_checks import gradients_of, require_a_backward
from ascendc.testing._op_under_test import Arguments


def replay(case: Case) -> None:
    npu, static = torch.get_device_module("npu"), case.copies()
    graph = npu.NPUGraph()
    with npu.graph(graph):
        result = case.run(static)

    def replay_on(arguments: Arguments) -> Any:
        _copy_tensors(static, arguments)
        graph.replay()
        _copy_tensors(arguments, static)
        return result

    case.setting = "replayed on fresh data"
    for data in (case.with_fresh_data(), case):
        data.check_call(replay_on, data.copies())


def graphed_callables(case: Case) -> None:
    leaves, structure = pytree.tree_flatten(case.arguments)

    def of_tensors(*tensors: torch.Tensor) -> Any:
        given = iter(tensors)
        result = case.run(
            pytree.tree_unflatten([next(given) if isinstance(it, torch.Tensor) else it for it in leaves], structure)
        )
        return tuple(tensors_in(result))

    def graphed(samples: list[torch.Tensor]) -> Callable[..., Any]:
        return torch.get_device_module("npu").make_graphed_callables(
            of_tensors, tuple(samples), allow_unused_input=True
        )

    static, fresh = tensors_in(case.copies()), case.with_fresh_data()
    forward = graphed(static)

    def call(arguments: Arguments) -> Any:
        # Through the samples, since torch_npu's does not copy a mutated argument back.
        _copy_tensors(static, arguments)
        result = forward(*static)
        _copy_tensors(arguments, static)
        return result

    fresh.check_call(call, fresh.copies())
    with contextlib.suppress(NotApplicable):
        require_a_backward(case)
        case.setting = "backward"
        both = graphed([it.requires_grad_(it.is_floating_point()) for it in tensors_in(case.copies())])
        ours, eagers = fresh.copies(), fresh.copies()
        found = gradients_of(case, lambda: both(*tensors_in(ours)), ours)
        case.compare_all(found, gradients_of(case, lambda: case.run(eagers), eagers), {})


class Compiled:
    """The npugraph_ex check. One object sees several shapes, which one compilation has to serve."""

    def __init__(self) -> None:
        self._functions: dict[str, Callable[..., Any]] = {}

    def __call__(self, case: Case) -> None:
        # Dynamo rightly compiles again for another float, string or dtype, and for the integers 0 and 1.
        leaves = pytree.tree_leaves(case.arguments)
        kinds = [(it.dtype, [*map(_kind, it.shape)]) if isinstance(it, torch.Tensor) else _kind(it) for it in leaves]
        key = repr((case.position, kinds))
        stance = "fail_on_recompile" if key in self._functions else "default"
        function = self._functions.setdefault(key, _compile_anew(case.subject.overload))

        def call(arguments: Arguments) -> Any:
            with torch.compiler.set_stance(stance), warnings.catch_warnings():
                warnings.filterwarnings("error", "npugraph_ex runs")
                return function(*case.subject.split(arguments))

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


def _kind(value: Any) -> Any:
    return min(value, 2) if type(value) is int else value


def _compile_anew(overload: Callable[..., Any]) -> Callable[..., Any]:
    def call(positional: Arguments, keywords: dict[str, Any]) -> Any:
        return overload(*positional, **keywords)

    # Dynamo keeps its compilations with the code object, so each function gets its own.
    own = types.FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)
    return torch.compile(own, backend="npugraph_ex", fullgraph=True, dynamic=True)


def _copy_tensors(targets: Any, sources: Any) -> None:
    for target, source in zip(tensors_in(targets), tensors_in(sources), strict=True):
        target.copy_(source)
