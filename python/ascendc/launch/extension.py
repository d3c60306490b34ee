"""Imports sources that hold torch host code, once they are built as an extension."""

import importlib.machinery
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import torch

from ascendc import _runtime
from ascendc._errors import BuildError
from ascendc.compiler.build import cache
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import extension

_imported: dict[Path, ModuleType] = {}
_module_names: set[str] = set()
_registered: set[str] = set()


def load_extension(units: Sequence[Unit]) -> ModuleType:
    built = cache.get_or_build(extension.recipe(units, Torch.imported(), Variant(_runtime.host_variant())))
    assert built.library is not None
    if built.library not in _imported:
        if twice := _registered.intersection(built.metadata["registrations"]):
            # A second registration would make torch end the process.
            raise BuildError(
                f"{units[0].source} registers torch.ops.{min(twice)}, as a build that this process has loaded did, and "
                "torch cannot replace it. If the source has changed, restart Python. To add other ops to a namespace, "
                "use TORCH_LIBRARY_FRAGMENT."
            )
        try:
            _imported[built.library] = _import(built.library, built.metadata["module"], units[0].source.stem)
        except (ImportError, OSError) as error:
            raise BuildError(f"{units[0].source} compiled but did not load: {error}") from error
        _registered.update(built.metadata["registrations"])
    return _imported[built.library]


def _import(library: Path, module_name: str | None, fallback_name: str) -> ModuleType:
    if module_name is None:
        torch.ops.load_library(str(library))
        module = ModuleType(fallback_name, "Registers its ops under torch.ops, and exports nothing else.")
        module.__file__ = str(library)
        return module
    if module_name in _module_names:  # pybind11 would hand back the module that it already has under that name.
        module_name = f"build_{library.stem}.{module_name}"
    _module_names.add(module_name)
    loader = importlib.machinery.ExtensionFileLoader(module_name, str(library))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module_name, loader, origin=str(library)))
    loader.exec_module(module)
    return module
