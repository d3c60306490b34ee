"""Describes the custom ops of a trace. Kernels are left out: a program calls ops by name, so it always runs today's.

A Meta or composite kernel may be C++, or hidden in the dispatcher. So each op is also rehearsed on meta tensors, and is
known by what it does there. It reads private torch APIs.
"""

import operator
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ascendc.backends._cache.fingerprints import digest, portable, with_helpers

_TORCHS_OWN = ("aten", "prims", "higher_order", "streams")
_SHIPPED_PREFIX = "ascendc_ops.ascendc_"
_CALLS_PER_OP = 8

Call = tuple[str, Sequence[Any], Mapping[str, Any]]  # The op or its overload, and plain data for its arguments.


def named_in(*sources: str) -> list[str]:
    found = {name for source in sources for name in re.findall(r"torch\.ops\.(\w+\.\w+)", source)}
    return sorted(name for name in found if name.partition(".")[0] not in _TORCHS_OWN)


def calls_in(module: GraphModule) -> list[Call]:
    """Of Dynamo's graph, in which composite ops are still whole."""
    calls: dict[str, dict[str, Call]] = {}
    for part in (it for it in module.modules() if isinstance(it, GraphModule)):
        for node in part.graph.nodes:
            name = str(node.target)
            is_op = isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
            if is_op and name.partition(".")[0] not in _TORCHS_OWN and not name.startswith(_SHIPPED_PREFIX):
                call = name, _as_plain(node.args), _as_plain(node.kwargs)
                calls.setdefault(name, {})[portable(call)] = call
    return [call for distinct in calls.values() for call in list(distinct.values())[:_CALLS_PER_OP]]


def describe(names: Iterable[str], calls: Sequence[Call]) -> dict[str, str]:
    described = {}
    for name in names:
        packet = _find(name)
        overloads = [] if packet is None else [getattr(packet, it) for it in packet.overloads()]
        described[f"the schema of the op {name}"] = "; ".join(str(it._schema) for it in overloads) or "no such op"
        if not name.startswith(_SHIPPED_PREFIX):  # An upgrade leaves their shapes alone.
            functions = [function for overload in overloads for function in _python_behind(overload)]
            described[f"the code of the op {name}"] = with_helpers(*functions)
            rehearsals = [_rehearse(*call) for call in calls if f"{call[0]}.".startswith(f"{name}.")]
            described[f"the Meta or composite kernel of the op {name}"] = f"#{digest(rehearsals)}"
    return described


def _find(name: str) -> torch._ops.OpOverloadPacket | None:
    namespace, short_name = name.split(".")
    if not hasattr(getattr(torch.ops, namespace), short_name):
        if not name.startswith(_SHIPPED_PREFIX):
            return None
        from ascendc.library._shipped import load_shipped_op  # A fusion loaded it in the process that compiled.

        load_shipped_op(name.removeprefix(_SHIPPED_PREFIX))
    return operator.attrgetter(name)(torch.ops)


def _python_behind(overload: torch._ops.OpOverload) -> list[Any]:
    declarations = getattr(sys.modules.get("ascendc.library._declaration"), "declared_ops", {})
    if declared := declarations.get(overload.name()):
        return [declared._allocate, declared._launch]
    definition = torch._library.custom_ops.OPDEFS.get(overload.name())
    fake = torch._library.simple_registry.singleton.find(overload.name()).fake_impl.kernel
    found = [getattr(definition, "_abstract_fn", None), fake and fake.func, *overload.py_kernels.values()]
    return [function for function in found if function is not None]


def _as_plain(value: Any) -> Any:
    """A tensor becomes a dict, which no argument of an op is."""
    if isinstance(value, Node):
        return _as_plain(value.meta.get("example_value"))
    if isinstance(value, torch.Tensor):
        return {"size": _as_plain(value.shape), "stride": _as_plain(value.stride()), "dtype": value.dtype}
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value.node.hint if value.node.hint is not None else 2
    if isinstance(value, dict):
        return {name: _as_plain(item) for name, item in value.items()}
    return [_as_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _on_meta(value: Any) -> Any:
    if isinstance(value, dict):
        return torch.empty_strided(**value, device="meta")
    return [_on_meta(item) for item in value] if isinstance(value, list) else value


class _Transcript(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.lines.append(portable((str(func), pytree.tree_map(_as_plain, (args, kwargs, result)))))
        return result


@torch.inference_mode(False)  # In which the mode would see a composite op, and not its parts.
@torch.no_grad()
def _rehearse(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
    args, kwargs = _on_meta(args), {key: _on_meta(value) for key, value in kwargs.items()}
    try:
        with _Transcript() as transcript:
            operator.attrgetter(name)(torch.ops)(*args, **kwargs)
    except Exception:  # Such as a result whose shape depends on values.
        return []
    return transcript.lines
