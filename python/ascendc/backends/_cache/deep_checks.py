"""Finds what a trace depends on without a guard, and writes the expressions that check it in another process."""

import itertools
import sys
import types
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ascendc._user_code import is_user_module, nested_codes
from ascendc.backends import _nodes
from ascendc.backends._cache import fingerprints, guards, references
from ascendc.backends._cache.dependencies.walk import Snapshot
from ascendc.backends._cache.fingerprints import UnportableError, expression_for, fingerprint, name_of
from ascendc.backends._cache.guard_translator import FUNCTION_MODES, GuardTranslator
from ascendc.backends._cache.tracing import FUNCTION, ConstantCall, Trace, substitute_for


def callees_of(module: GraphModule, constant_calls: Sequence[ConstantCall]) -> list[Any]:
    """Returns the functions that Dynamo's graph calls or passes as arguments, and the names of the methods it calls."""
    results = {id(call.result) for call in constant_calls}
    found: dict[int, Any] = {}
    for node in _nodes.all_nodes(module):
        if node.op in ("get_attr", "call_module"):
            held = _nodes.attribute_of(node.graph.owning_module, node)
            if not isinstance(held, GraphModule) and id(held) not in results:
                raise UnportableError(f"its graph holds a {type(held).__name__} that another process cannot check")
        elif node.op in ("call_function", "call_method"):
            given = (leaf for leaf in pytree.tree_leaves((node.args, node.kwargs)) if not isinstance(leaf, Node))
            found |= {id(callee): callee for callee in (node.target, *filter(callable, given))}
    return list(found.values())


def build(
    trace: Trace, callees: Sequence[Any], translator: GuardTranslator, function: types.FunctionType
) -> list[guards.DeepCheck]:
    checks: dict[str, guards.DeepCheck] = {}
    known = {id(type(value)): f"type({name})" for name, value in translator.variables.items()}
    known |= {id(value): name for name, value in translator.variables.items()}

    def add(description: str, expression: str, snapshot: Snapshot | None = None) -> None:
        if expression not in checks:
            checks[expression] = description, expression, snapshot or translator.evaluate(expression, description)

    for callee in (part for value in callees for part in references.user_parts(value)):
        expression = expression_for(callee, known)
        translator.guard_identity(name_of(callee), expression)
        add(f"what {name_of(callee)} uses", f"snapshot({expression})")
    add("torch's own functions", f"patches({_names_in_torch(callees)})")

    for call in trace.constant_calls:
        if _is_query(call):
            arguments = [expression_for(value, known) for value in (call.function, *call.args)]
            arguments += [f"{name}={expression_for(value, known)}" for name, value in call.kwargs.items()]
            snapshot = guards.snapshot_of_result(call.result) if call.has_run else None
            add(f"the result of {name_of(call.function)}", f"outcome({', '.join(arguments)})", snapshot)

    add("what its code reads", expression := _inlined_expression(trace, translator))
    _require_all_code(trace, checks[expression][2], function)
    return list(checks.values())


def _is_query(call: ConstantCall) -> bool:
    """Whether the result may depend on more than the arguments. Most of torch's only compute a shape or dtype."""
    if call.has_run:
        return hasattr(call.function, "_dynamo_marked_constant")  # Any other is an op on constant tensors.
    module = str(getattr(call.function, "__module__", None))
    if is_user_module(module) and module != "None":
        return True
    may_ask_about_a_device = all(isinstance(argument, str | int | torch.device | None) for argument in call.args)
    return module.startswith("torch.distributed") or (module.startswith("torch") and may_ask_about_a_device)


def _inlined_expression(trace: Trace, translator: GuardTranslator) -> str:
    """Returns the expression that takes a snapshot of what the inlined code reads."""
    variables = translator.variables
    names = {name for code in trace.traced_code for name in code.co_names}
    values = itertools.chain(variables.values(), *(code.co_consts for code in trace.traced_code))
    strings = {value for value in values if type(value) is str and value.isidentifier()}
    substituted = (name for name, value in variables.items() if references.user_parts(substitute_for(value)))
    roots = [f"substitute_for({name})" for name in substituted] + [f"*{FUNCTION_MODES}"]
    guarded = [name for name in variables if name not in translator.opaque]
    # Numbers and strings are left to their guards, which may allow them to vary.
    roots += [name for name, value in variables.items() if type(value) not in (bool, int, float, str, bytes)]
    codes = set(map(fingerprint, trace.traced_code))
    walk = f"InlinedWalk([{', '.join(guarded)}], {sorted(names)}, {sorted(strings)}, {sorted(codes)})"
    return f"{walk}.snapshot([G[{FUNCTION!r}], {', '.join(roots)}])"


def _require_all_code(trace: Trace, snapshot: Snapshot, function: types.FunctionType) -> None:
    """Raises if the snapshot misses any traced code of the user's, since an edit to that code would go unnoticed."""
    reached = {text for _, text in snapshot}
    outer = [code for code in trace.traced_code if fingerprint(code) in reached]
    covered = {code for root in (function.__code__, *outer) for code in nested_codes(root)}
    scopes = [vars(module) for module in list(sys.modules.values()) if isinstance(module, types.ModuleType)]
    trusted = {scope.get("__file__") for scope in scopes if not is_user_module(scope.get("__name__"))}
    for code in set(trace.traced_code) - covered:
        is_generated = code.co_filename == "<string>" and code.co_name.startswith("__")  # A dataclass's method.
        if not (is_generated or code.co_filename in trusted or code.co_filename.startswith("<frozen ")):
            raise UnportableError(f"another process cannot find {code.co_name} of {code.co_filename} to check it")


def _names_in_torch(callees: Sequence[Any]) -> list[str]:
    """Returns the names of the torch functions and methods that running the graph may look up."""
    queue = [callee if isinstance(callee, str) else str(getattr(callee, "__name__", "")) for callee in callees]
    queue += [name for name in dir(torch.Tensor) if name.startswith("__")]
    found = set()
    for name in queue:
        if name not in found:
            found.add(name)
            for scope in guards.TORCH_SCOPES if not name.startswith("__") else ():
                queue += [used for code in fingerprints.codes_of(vars(scope).get(name)) for used in code.co_names]
    return sorted(found)
