"""What a variant depends on besides its arguments, by the words that a miss uses for it."""

import sys
import types
from collections.abc import Mapping

import torch

from ascendc import _engine
from ascendc.backends._cache.fingerprints import portable, with_helpers
from ascendc.backends._fusion.registered import registrations
from ascendc.backends._options import GRAPH_SHAPING, Options


def interpreter() -> dict[str, str]:
    """A payload is unpickled only where these are as they were."""
    return {"the version of torch": str(torch.__version__), "the version of Python": str(sys.implementation.cache_tag)}


def of_function(function: types.FunctionType, options: Options) -> dict[str, str]:
    shaping = {name: getattr(options, name) for name in GRAPH_SHAPING}
    decompositions = sorted((str(op), with_helpers(rule)) for op, rule in options.decompositions.items())
    code = {f"the code of {function.__qualname__}": portable(function).rpartition(" ")[2]}
    return {
        **interpreter(),
        "the engine": _engine.requested() or "host",
        **({} if str(function.__module__).startswith("ascendc.") else code),
        **{f"the option {name}": with_helpers(it) if callable(it) else repr(it) for name, it in shaping.items()},
        "the list of skipped fusions": portable(options.skipped_fusions),
        "the list of decompositions": portable(decompositions),
        "the list of registered replacements": portable(
            [(it.name, with_helpers(*it.functions)) for it in registrations]
        ),
    }


def difference(stored: Mapping[str, str], present: Mapping[str, str]) -> str | None:
    for subject, now in present.items():
        if (was := stored.get(subject, now)) != now:
            return f"{subject} has changed" + ("" if now.startswith("#") else f" from {was:.200} to {now:.200}")
    return None
