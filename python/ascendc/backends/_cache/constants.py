"""Notes what Dynamo takes for a constant with no guard, while it traces. It patches private torch APIs."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

from torch._dynamo import exc, guards
from torch._dynamo.variables import ConstDictVariable, TorchInGraphFunctionVariable, functions, nn_module

_LOOK_UP = "getitem_const_raise_exception_if_absent"


class Call(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: Any
    # Under `assume_constant_result`. Otherwise Dynamo may have answered in the function's place.
    has_run: bool


@contextlib.contextmanager
def watching() -> Iterator[list[Call]]:
    """Gives the calls of the traces in the block. The caller holds Dynamo's lock."""
    calls: list[Call] = []
    invoke = functions.invoke_and_store_as_constant

    def invoke_and_note(tx: Any, function: Callable[..., Any], *rest: Any) -> Any:
        def noted(*args: Any, **kwargs: Any) -> Any:
            calls.append(Call(function, args, kwargs, function(*args, **kwargs), has_run=True))
            return calls[-1].result

        return invoke(tx, noted, *rest)

    with contextlib.ExitStack() as stack:
        for module in (functions, nn_module):
            stack.enter_context(mock.patch.object(module, "invoke_and_store_as_constant", invoke_and_note))
        for owner, field in ((TorchInGraphFunctionVariable, "value"), (functions.PolyfilledFunctionVariable, "fn")):
            stack.enter_context(mock.patch.object(owner, "call_function", _noting_folds(owner, field, calls)))
        # Dynamo drops the guards on whatever the standard library's code reads, such as the environment.
        stack.enter_context(mock.patch.object(guards, "is_from_skip_guard_source", _never))
        stack.enter_context(mock.patch.object(ConstDictVariable, _LOOK_UP, _guarding_missing_keys()))
        yield calls


def substitute_for(function: Any) -> Any:
    """What `substitute_in_graph` has Dynamo trace in its place, if anything."""
    handlers = functions.PolyfilledFunctionVariable._get_polyfill_handlers()
    return getattr(handlers.get(function) if inspect.isroutine(function) else None, "__torch_dynamo_polyfill__", None)


def _never(source: Any) -> bool:
    return False


def _guarding_missing_keys() -> Callable[..., Any]:
    """Older versions trace a KeyError, as for a variable that is not set, with no guard that the key stays missing."""
    original = getattr(ConstDictVariable, _LOOK_UP)

    def look_up(self: Any, tx: Any, key: Any) -> Any:
        try:
            return original(self, tx, key)
        except exc.ObservedKeyError:
            if self.source is not None:
                guard: Any = guards.GuardBuilder.DICT_KEYS_MATCH
                if key.is_python_constant():
                    guard = functools.partial(guards.GuardBuilder.DICT_CONTAINS, key=key.as_python_constant())
                guards.install_guard(self.make_guard(guard))
            raise

    return look_up


def _noting_folds(owner: Any, field: str, calls: list[Call]) -> Callable[..., Any]:
    original = owner.call_function

    def call_function(self: Any, tx: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        before = len(tx.output.graph.nodes), len(tx.output.traced_code)
        result = original(self, tx, args, kwargs)
        is_folded = before == (len(tx.output.graph.nodes), len(tx.output.traced_code))
        if is_folded and all(each.is_python_constant() for each in (result, *args, *kwargs.values())):
            given = [each.as_python_constant() for each in args]
            named = {name: each.as_python_constant() for name, each in kwargs.items()}
            if (value := result.as_python_constant()) is not None:  # A call that gives None is made for its effect.
                calls.append(Call(getattr(self, field), given, named, value, has_run=False))
        return result

    return call_function
