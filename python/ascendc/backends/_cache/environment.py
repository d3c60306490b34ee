"""What a variant depends on besides its arguments, by the words that a miss uses for it."""

import functools
import hashlib
import os
import platform
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

import ascendc
from ascendc import engines
from ascendc.backends._cache import dependencies
from ascendc.backends._cache.fingerprints import digest, portable
from ascendc.backends._fusion.registered import registrations
from ascendc.backends._options import GRAPH_SHAPING, Options


def versions() -> dict[str, str]:
    """Of the code that is trusted without being followed. A payload is unpickled only where these are as they were."""
    return {
        "the version of ascendc-ops": _digest_of_this_package(),
        "the version of torch": str(torch.__version__),
        "the version of Python": f"{sys.implementation.name} {platform.python_version()}",
        "the commit of torch": str(torch.version.git_version),
        "the version of NumPy": getattr(sys.modules.get("numpy"), "__version__", "none"),
    }


def of_function(function: types.FunctionType, options: Options) -> dict[str, str]:
    shaping = {name: getattr(options, name) for name in GRAPH_SHAPING}
    decompositions = [(str(op), options.decompositions[op]) for op in sorted(options.decompositions, key=str)]
    code = {f"the code of {function.__qualname__}": portable(function).rpartition(" ")[2]}
    return {
        **versions(),
        "the engine": engines.current().name,
        "the chip": os.environ.get("ASCENDC_SOC") or "the default",
        **({} if str(function.__module__).startswith("ascendc.") else code),
        **{f"the option {name}": of_code(value) if callable(value) else repr(value) for name, value in shaping.items()},
        "the list of skipped fusions": portable(options.skipped_fusions),
        "the list of decompositions": of_code(*decompositions),
        "the list of registered replacements": of_code(*((each.name, each.cache_key) for each in registrations)),
    }


def of_code(*roots: Any) -> str:
    """For code that runs while a graph is traced or optimised."""
    return f"#{digest(dependencies.of_executed(*roots))}"


def difference(stored: Mapping[str, str], present: Mapping[str, str]) -> str | None:
    for subject, now in present.items():
        if subject not in stored:
            return f"{subject} has changed"
        if (was := stored[subject]) != now:
            return f"{subject} has changed" + ("" if now.startswith("#") else f" from {was:.200} to {now:.200}")
    return None


@functools.cache
def _digest_of_this_package() -> str:
    """The version's number would miss an edit in a checkout."""
    sources = sorted(Path(ascendc.__file__).parent.rglob("*.py"))
    return f"#{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:12]}"
