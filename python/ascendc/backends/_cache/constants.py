"""Records the calls whose results Dynamo treats as constants, with no guard. This patches private torch APIs."""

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
    has_run: bool  # True under `assume_constant_result`. Otherwise Dynamo may have supplied the result itself.


@contextlib.contextmanager
def record_calls() -> Iterator[list[Call]]:
    """Yields a list that receives the calls which are traced in the block. The caller must hold Dynamo's lock."""
    calls: list[Call] = []
    invoke = functions.invoke_and_store_as_constant

    def invoke_and_record(tx: Any, function: Callable[..., Any], *rest: Any) -> Any:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            calls.append(Call(function, args, kwargs, function(*args, **kwargs), has_run=True))
            return calls[-1].result

        return invoke(tx, recorded, *rest)

    with contextlib.ExitStack() as stack:
        for module in (functions, nn_module):
            stack.enter_context(mock.patch.object(module, "invoke_and_store_as_constant", invoke_and_record))
        for owner, field in ((TorchInGraphFunctionVariable, "value"), (functions.PolyfilledFunctionVariable, "fn")):
            stack.enter_context(mock.patch.object(owner, "call_function", _record_folds(owner, field, calls)))
        # Keep the guards on what the standard library's code reads, such as the environment. Dynamo would drop them.
        stack.enter_context(mock.patch.object(guards, "is_from_skip_guard_source", lambda source: False))  # noqa: PT008
        stack.enter_context(mock.patch.object(ConstDictVariable, _LOOK_UP, _guard_missing_keys()))
        yield calls


def substitute_for(function: Any) -> Any:
    """Returns the function that `substitute_in_graph` has registered to be traced instead, if there is one."""
    handlers = functions.PolyfilledFunctionVariable._get_polyfill_handlers()
    return getattr(handlers.get(function) if inspect.isroutine(function) else None, "__torch_dynamo_polyfill__", None)


def _guard_missing_keys() -> Callable[..., Any]:
    """Older torch traces a KeyError, as for an unset environment variable, with no guard that the key stays missing."""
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


def _record_folds(owner: Any, field: str, calls: list[Call]) -> Callable[..., Any]:
    original = owner.call_function

    def call_function(self: Any, tx: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        before = len(tx.output.graph.nodes), len(tx.output.traced_code)
        result = original(self, tx, args, kwargs)
        is_folded = before == (len(tx.output.graph.nodes), len(tx.output.traced_code))
        if is_folded and all(item.is_python_constant() for item in (result, *args, *kwargs.values())):
            given = [argument.as_python_constant() for argument in args]
            named = {name: argument.as_python_constant() for name, argument in kwargs.items()}
            if (value := result.as_python_constant()) is not None:  # A call that gives None is made for its effect.
                calls.append(Call(getattr(self, field), given, named, value, has_run=False))
        return result

    return call_function
