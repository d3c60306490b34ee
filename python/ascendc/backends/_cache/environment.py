"""Describes what a variant depends on besides its arguments. The keys are the phrases that explain a miss."""

import functools
import hashlib
import os
import platform
import sys
import types
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

import ascendc
from ascendc import engines
from ascendc.backends._cache.dependencies.executed import digest_of
from ascendc.backends._cache.fingerprints import describe_change, fingerprint
from ascendc.backends._fusion.registered import registrations
from ascendc.backends._options import GRAPH_SHAPING, Options


def versions() -> dict[str, str]:
    """Identifies the libraries whose code is never walked. A variant is unpickled only if none of them has changed."""
    return {
        "the version of ascendc-ops": _digest_of_this_package(),
        "the version of torch": str(torch.__version__),
        "the version of Python": f"{sys.implementation.name} {platform.python_version()}",
        "the commit of torch": str(torch.version.git_version),
        "the version of NumPy": np.__version__,
    }


def describe(function: types.FunctionType, options: Options) -> dict[str, str]:
    shaping = {f"the option {name}": getattr(options, name) for name in GRAPH_SHAPING}
    decompositions = [(str(op), options.decompositions[op]) for op in sorted(options.decompositions, key=str)]
    code = {f"the code of {function.__qualname__}": fingerprint(function).rpartition(" ")[2]}
    return {
        **versions(),
        "the engine": engines.current().name,
        "the chip": os.environ.get("ASCENDC_SOC") or "the default",
        **({} if str(function.__module__).startswith("ascendc.") else code),
        **{key: digest_of(value) if callable(value) else repr(value) for key, value in shaping.items()},
        "the list of skipped fusions": fingerprint(options.skipped_fusions),
        "the list of decompositions": digest_of(*decompositions),
        "the list of registered replacements": digest_of(*((item.name, item.cache_key) for item in registrations)),
    }


def difference(stored: Mapping[str, str], present: Mapping[str, str]) -> str | None:
    changes = (describe_change(key, stored.get(key), new) for key, new in present.items() if stored.get(key) != new)
    return next(changes, None)


@functools.cache
def _digest_of_this_package() -> str:
    """Hashes the sources, because the version number would not show an edit in a checkout."""
    sources = sorted(Path(ascendc.__file__).parent.rglob("*.py"))
    return f"#{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:12]}"
