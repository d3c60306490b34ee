"""What a variant depends on besides its arguments, by the words that a miss uses for it."""

import operator
import re
import sys
import types
from collections.abc import Iterable, Mapping

import torch

from ascendc import _engine
from ascendc.backends import _dynamo
from ascendc.backends._cache.fingerprints import portable, with_helpers
from ascendc.backends._fusion.registered import registrations
from ascendc.backends._options import GRAPH_SHAPING, Options

_TORCHS_OWN = ("aten", "prims", "higher_order", "streams")
_SHIPPED_PREFIX = "ascendc_ops.ascendc_"


def interpreter() -> dict[str, str]:
    """A payload is unpickled only where these are as they were."""
    return {"the version of torch": str(torch.__version__), "the version of Python": str(sys.implementation.cache_tag)}


def of_function(function: types.FunctionType, options: Options) -> dict[str, str]:
    shaping = {name: getattr(options, name) for name in GRAPH_SHAPING}
    decompositions = sorted((str(op), with_helpers(rule)) for op, rule in options.decompositions.items())
    return {
        **interpreter(),
        "the engine": _engine.requested() or "host",
        f"the code of {function.__qualname__}": portable(function).rpartition(" ")[2],
        **{f"the option {name}": with_helpers(it) if callable(it) else repr(it) for name, it in shaping.items()},
        "the list of skipped fusions": portable(options.skipped_fusions),
        "the list of decompositions": portable(decompositions),
        "the list of registered replacements": portable(
            [(it.name, with_helpers(*it.functions)) for it in registrations]
        ),
    }


def ops_named_in(*sources: str) -> list[str]:
    found = {name for source in sources for name in re.findall(r"torch\.ops\.(\w+\.\w+)", source)}
    return sorted(name for name in found if name.partition(".")[0] not in _TORCHS_OWN)


def of_ops(names: Iterable[str]) -> dict[str, str]:
    """Kernels are left out: a program calls ops by name, so it always runs today's."""
    described = {}
    for name in names:
        packet = _find_op(name)
        overloads = [] if packet is None else [getattr(packet, it) for it in packet.overloads()]
        described[f"the schema of the op {name}"] = "; ".join(str(it._schema) for it in overloads) or "no such op"
        if not name.startswith(_SHIPPED_PREFIX):  # An upgrade leaves their shapes alone.
            functions = [function for overload in overloads for function in _python_behind(overload)]
            described[f"the code of the op {name}"] = with_helpers(*functions)
    return described


def difference(stored: Mapping[str, str], present: Mapping[str, str]) -> str | None:
    for subject, now in present.items():
        if (was := stored.get(subject, now)) != now:
            return f"{subject} has changed" + ("" if now.startswith("#") else f" from {was:.200} to {now:.200}")
    return None


def _find_op(name: str) -> torch._ops.OpOverloadPacket | None:
    namespace, short_name = name.split(".")
    if not hasattr(getattr(torch.ops, namespace), short_name):
        if not name.startswith(_SHIPPED_PREFIX):
            return None
        from ascendc.library._shipped import load_shipped_op  # A fusion loaded it in the process that compiled.

        load_shipped_op(name.removeprefix(_SHIPPED_PREFIX))
    return operator.attrgetter(name)(torch.ops)


def _python_behind(overload: torch._ops.OpOverload) -> list[object]:
    declarations = getattr(sys.modules.get("ascendc.library._declaration"), "declared_ops", {})
    if declared := declarations.get(overload.name()):
        return [declared._allocate, declared._launch]
    return _dynamo.python_kernels_of(overload)
