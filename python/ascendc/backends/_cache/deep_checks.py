"""Finds what a trace depends on without a guard, and says how another process checks it."""

import itertools
import operator
import sys
import types
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ascendc._user_code import is_user_module
from ascendc.backends._cache import dependencies, fingerprints, guards, references
from ascendc.backends._cache.constants import Call, substitute_for
from ascendc.backends._cache.fingerprints import UnportableError, portable
from ascendc.backends._cache.guards import DeepCheck
from ascendc.backends._cache.observing import FUNCTION_MODES, Observer
from ascendc.backends._cache.tracing import Trace


def callees_of(trace: Trace) -> list[Any]:
    """The functions that Dynamo's graph calls or passes on, and the names of its methods."""
    assert trace.module is not None
    results = {id(call.result) for call in trace.constant_calls}
    found: dict[int, Any] = {}
    for part in (each for each in trace.module.modules() if isinstance(each, GraphModule)):
        for node in part.graph.nodes:
            if node.op in ("get_attr", "call_module"):
                held = operator.attrgetter(node.target)(part)
                if not isinstance(held, GraphModule) and id(held) not in results:
                    raise UnportableError(f"its graph holds a {type(held).__name__} that another process cannot check")
            elif node.op in ("call_function", "call_method"):
                given = (leaf for leaf in pytree.tree_leaves((node.args, node.kwargs)) if not isinstance(leaf, Node))
                found |= {id(each): each for each in (node.target, *filter(callable, given))}
    return list(found.values())


def of_trace(trace: Trace, callees: Sequence[Any], observer: Observer, function: types.FunctionType) -> list[DeepCheck]:
    finder, checks = _Finder(observer.variables), dict[str, DeepCheck]()

    def add(subject: str, expression: str, facts: dependencies.Facts | None = None) -> None:
        if expression not in checks:
            checks[expression] = subject, expression, facts or observer.evaluate(expression, subject)

    for callee in (part for each in callees for part in references.users_parts(each)):
        expression = finder.find(callee)
        observer.watch(_name_of(callee), expression)
        add(f"what {_name_of(callee)} uses", f"executed({expression})")
    add("torch's own functions", f"patches({_names_in_torch(callees)})")

    for call in trace.constant_calls:
        if _is_a_query(call):
            words = [finder.find(call.function), *map(finder.spell, call.args)]
            words += [f"{name}={finder.spell(value)}" for name, value in call.kwargs.items()]
            facts = guards.facts_of_result(call.result) if call.has_run else None
            add(f"the result of {_name_of(call.function)}", f"outcome({', '.join(words)})", facts)

    add("what its code reads", expression := _inlined(trace, observer))
    _require_all_code(trace, checks[expression][2], function)
    return list(checks.values())


def _is_a_query(call: Call) -> bool:
    """Whether its result may depend on more than its arguments. Torch's are mostly helpers for shapes and dtypes."""
    if call.has_run:
        return hasattr(call.function, "_dynamo_marked_constant")  # The others are operators, on constant tensors.
    module = str(getattr(call.function, "__module__", None))
    if is_user_module(module) and module != "None":
        return True
    asks_about_a_place = all(isinstance(each, str | int | torch.device | None) for each in call.args)
    return module.startswith("torch.distributed") or (module.startswith("torch") and asks_about_a_place)


def _inlined(trace: Trace, observer: Observer) -> str:
    variables = observer.variables
    names = {name for code in trace.traced_code for name in code.co_names}
    values = itertools.chain(variables.values(), *(code.co_consts for code in trace.traced_code))
    strings = {value for value in values if type(value) is str and value.isidentifier()}
    substituted = (name for name, value in variables.items() if references.users_parts(substitute_for(value)))
    roots = [f"substitute_for({name})" for name in substituted] + [f"*{FUNCTION_MODES}"]
    guarded = [name for name in variables if name not in observer.taken_whole]
    # Numbers and strings have guards, which may leave them free.
    roots += [name for name, value in variables.items() if type(value) not in (bool, int, float, str, bytes)]
    return (
        f"inlined([G[{guards.FUNCTION!r}], {', '.join(roots)}], [{', '.join(guarded)}], "
        f"{sorted(names)}, {sorted(strings)}, {sorted(set(map(portable, trace.traced_code)))})"
    )


def _require_all_code(trace: Trace, facts: dependencies.Facts, function: types.FunctionType) -> None:
    """Code that no walk reaches could be edited unnoticed."""
    met = {words for _, words in facts}
    outer = [code for code in trace.traced_code if portable(code) in met]
    covered = {code for each in (function.__code__, *outer) for code in fingerprints.nested_codes(each)}
    modules = [module for module in list(sys.modules.values()) if isinstance(module, types.ModuleType)]
    trusted = {vars(each).get("__file__") for each in modules if not is_user_module(vars(each).get("__name__"))}
    for code in set(trace.traced_code) - covered:
        is_generated = code.co_filename == "<string>" and code.co_name.startswith("__")  # For a library's dataclass.
        if not (is_generated or code.co_filename in trusted or code.co_filename.startswith("<frozen ")):
            raise UnportableError(f"another process cannot find {code.co_name} of {code.co_filename} to check it")


def _names_in_torch(callees: Sequence[Any]) -> list[str]:
    """Those of torch's functions and methods that running the graph may look up."""
    queue = [each if isinstance(each, str) else str(getattr(each, "__name__", "")) for each in callees]
    queue += [name for name in dir(torch.Tensor) if name.startswith("__")]
    found = set()
    for name in queue:
        if name not in found:
            found.add(name)
            for scope in guards.TORCHS_SCOPES if not name.startswith("__") else ():
                queue += [each for code in fingerprints.codes_of(vars(scope).get(name)) for each in code.co_names]
    return sorted(found)


def _name_of(value: Any) -> str:
    return str(getattr(value, "__qualname__", type(value).__qualname__))


class _Finder:
    """Writes expressions that give an object, or its counterpart in another process."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._known = {id(type(value)): f"type({name})" for name, value in variables.items()}
        self._known |= {id(value): name for name, value in variables.items()}

    def spell(self, value: Any) -> str:
        if type(value) in (bool, int, str, bytes, type(None), torch.dtype, torch.device, torch.Size):
            return repr(value)
        if type(value) is float:
            return f"float({str(value)!r})"
        if type(value) in (list, tuple):
            return f"{type(value).__name__}([{', '.join(map(self.spell, value))}])"
        if type(value) is dict:
            return f"dict({self.spell(list(value.items()))})"
        return self.find(value)

    def find(self, value: Any) -> str:
        if id(value) in self._known:
            return self._known[id(value)]
        if isinstance(value, types.MethodType):
            return f"{self.find(value.__self__)}.{value.__name__}"
        if expression := fingerprints.import_expression(value):
            return expression
        raise UnportableError(f"another process cannot find {_name_of(value)} to check it")
