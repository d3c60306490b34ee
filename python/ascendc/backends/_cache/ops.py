"""Describes the custom ops of a trace. Their device kernels do not matter, because a program calls ops by name.

A Meta or composite kernel may be written in C++, or hidden in the dispatcher. So each op also gets a dry run on fake
tensors, which records the ops that it dispatches and the Python code that it runs. This reads private torch APIs.
"""

import contextlib
import gc
import operator
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ascendc._user_code import is_user_module
from ascendc.backends import _nodes
from ascendc.backends._cache import references
from ascendc.backends._cache.dependencies.executed import digest_of
from ascendc.backends._cache.fingerprints import TORCH_NAMESPACES, digest, fingerprint
from ascendc.library._folders import load_shipped_op
from ascendc.library._registry import declared_ops

_SHIPPED_PREFIX = "ascendc_ops.ascendc_"
_CALLS_PER_OP = 8

Call = tuple[str, Sequence[Any], Mapping[str, Any]]  # The op or its overload, and plain data for its arguments.


def named_in(*sources: str) -> list[str]:
    found = {name for source in sources for name in re.findall(r"torch\.ops\.(\w+\.\w+)", source)}
    return sorted(name for name in found if name.partition(".")[0] not in TORCH_NAMESPACES)


def calls_in(module: GraphModule) -> list[Call]:
    """Returns a few distinct calls of each custom op. Only Dynamo's graph has the calls of composite ops."""
    calls: dict[str, dict[str, Call]] = {}
    for node in _nodes.all_nodes(module):
        name = str(node.target)
        is_op = isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
        if is_op and name.partition(".")[0] not in TORCH_NAMESPACES and not name.startswith(_SHIPPED_PREFIX):
            call = name, _as_plain(node.args), _as_plain(node.kwargs)
            calls.setdefault(name, {})[fingerprint(call)] = call
    return [call for distinct in calls.values() for call in list(distinct.values())[:_CALLS_PER_OP]]


def describe(names: Iterable[str], calls: Sequence[Call]) -> dict[str, str]:
    described = {}
    for name in names:
        overloads = _nodes.overloads_of(_find(name))
        described[f"the schema of the op {name}"] = "; ".join(str(op._schema) for op in overloads) or "no such op"
        if not name.startswith(_SHIPPED_PREFIX):  # A shipped op's output shapes never change.
            functions = [function for overload in overloads for function in _python_kernels(overload)]
            described[f"the code of the op {name}"] = digest_of(*functions)
            dry_runs = [_dry_run(*call) for call in calls if f"{call[0]}.".startswith(f"{name}.")]
            described[f"the Meta or composite kernel of the op {name}"] = f"#{digest(dry_runs)}"
    return described


def describe_traced_declarations() -> str:
    """Hashes the Python code of each declared op that has been traced, for torch's caches, which know only its name."""
    traced = (op for name, op in sorted(declared_ops.items()) if op._was_traced)
    own = (op for op in traced if not op.name.replace("::", ".").startswith(_SHIPPED_PREFIX))
    return digest_of(*((op.name, op._allocate, op._registration.formula) for op in own))


def _find(name: str) -> torch._ops.OpOverloadPacket | None:
    namespace, short_name = name.split(".")
    if name.startswith(_SHIPPED_PREFIX) and not hasattr(getattr(torch.ops, namespace), short_name):
        load_shipped_op(name.removeprefix(_SHIPPED_PREFIX))  # In the process that compiled, a fusion loaded the op.
    return getattr(getattr(torch.ops, namespace), short_name, None)


def _python_kernels(overload: torch._ops.OpOverload) -> list[Any]:
    if declared := declared_ops.get(overload.name()):
        return [declared._allocate, declared.dtypes]
    definition = torch._library.custom_ops.OPDEFS.get(overload.name())
    fake = torch._library.simple_registry.singleton.find(overload.name()).fake_impl.kernel
    found = [getattr(definition, "_abstract_fn", None), fake and fake.func, *overload.py_kernels.values()]
    return [part for function in found for part in references.user_parts(function)]


def _as_plain(value: Any) -> Any:
    """Converts arguments to plain data. A tensor becomes a dict, which is unambiguous because no op takes a dict."""
    if isinstance(value, Node):
        return _as_plain(value.meta.get("example_value", value.meta.get("val")))
    if isinstance(value, torch.Tensor):
        layout = {"size": _as_plain(value.shape), "stride": _as_plain(value.stride())}
        return {**layout, "dtype": value.dtype, "device": value.device}
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value.node.hint if value.node.hint is not None else 2
    if isinstance(value, dict):
        return {name: _as_plain(item) for name, item in value.items()}
    return [_as_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _as_tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return torch.empty_strided(**value)
    return [_as_tensors(item) for item in value] if isinstance(value, list) else value


class _OpRecorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def __torch_dispatch__(self, func: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.lines.append(fingerprint((str(func), pytree.tree_map(_as_plain, (args, kwargs, result)))))
        return result


@torch.inference_mode(False)  # In inference mode, the recorder would see a composite op and not its parts.
@torch.no_grad()
def _dry_run(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
    # Only the second run counts. In the first, torch may import modules and fill caches, and so call other code.
    for _ in range(2):
        recorder = _OpRecorder()
        with FakeTensorMode():
            fake_args, fake_kwargs = _as_tensors(args), {key: _as_tensors(value) for key, value in kwargs.items()}
            # An op raises here if its result's shape depends on values.
            with _record_user_calls() as called, contextlib.suppress(Exception), recorder:
                operator.attrgetter(name)(torch.ops)(*fake_args, **fake_kwargs)
    return [*recorder.lines, digest_of(*called)]


@contextlib.contextmanager
def _record_user_calls() -> Iterator[list[Any]]:
    """Collects each user function that a library calls in the block, and its arguments other than tensors."""
    called: list[Any] = []

    def is_users(frame: types.FrameType | None) -> bool:
        return frame is not None and is_user_module(frame.f_globals.get("__name__"))

    def on_call(frame: types.FrameType, event: str, argument: Any) -> None:
        if is_users(frame) and not is_users(frame.f_back):
            variables = frame.f_locals
            cells = tuple(types.CellType(variables.get(name)) for name in frame.f_code.co_freevars)
            called.append(types.FunctionType(frame.f_code, frame.f_globals, closure=cells))
            called.append(pytree.tree_map_only(torch.Tensor, type, dict(variables)))

    previous, was_collecting = sys.gettrace(), gc.isenabled()
    gc.disable()  # A collection would run finalisers and callbacks that have nothing to do with the op.
    sys.settrace(on_call)
    try:
        yield called
    finally:
        sys.settrace(previous)
        if was_collecting:
            gc.enable()
