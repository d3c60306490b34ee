"""Sources that hold torch host code as well as kernels, built and imported as an extension."""

import importlib.machinery
import importlib.util
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import torch

from ascendc import _paths, _runtime
from ascendc._errors import BuildError
from ascendc.compiler import cache, encodings, toolchain, torch_build
from ascendc.compiler.artifact import Product, Recipe
from ascendc.compiler.launches import rewrite_launches
from ascendc.compiler.torch_build import Torch
from ascendc.compiler.unit import Unit

_COMMENT_OR_STRING = re.compile(rb'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_REGISTRATION = re.compile(rb"\b(?:PYBIND11_MODULE|TORCH_LIBRARY\w*)\s*\(")
_MODULE_INIT = re.compile(r"PyInit_(\w+)")

_imported: dict[Path, ModuleType] = {}


def holds_host_code(source: Path) -> bool:
    return _REGISTRATION.search(_COMMENT_OR_STRING.sub(b" ", encodings.read_as_compiler_input(source))) is not None


def load_extension(units: Sequence[Unit]) -> ModuleType:
    built = cache.obtain(_recipe(units))
    assert built.library is not None
    if built.library not in _imported:
        try:
            _imported[built.library] = _import(built.library, built.facts["module"], units[0].source.stem)
        except (ImportError, OSError) as error:
            raise BuildError(f"{units[0].source} compiled but did not load: {error}") from error
    return _imported[built.library]


def _import(library: Path, module_name: str | None, fallback_name: str) -> ModuleType:
    if module_name is None:
        torch.ops.load_library(str(library))
        module = ModuleType(fallback_name, "Registers its ops under torch.ops, and exports nothing else.")
        module.__file__ = str(library)
        return module
    loader = importlib.machinery.ExtensionFileLoader(module_name, str(library))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module_name, loader, origin=str(library)))
    loader.exec_module(module)
    return module


def _recipe(units: Sequence[Unit]) -> Recipe:
    installed, variant = Torch.imported(), toolchain.Variant(_runtime.host_variant())
    debug_flags = toolchain.debug_flags()
    default_name = {"TORCH_EXTENSION_NAME": re.sub(r"\W|^(?=\d)", "_", units[0].source.stem, flags=re.ASCII)}

    def build(scratch: Path) -> Product:
        flags = [
            *installed.compile_flags,
            *toolchain.LANGUAGE_FLAGS,
            *toolchain.WATCHABLE_FLAGS,
            *variant.flags,
            "-fvisibility=hidden",
            *debug_flags,
        ]
        flags += ["-isystem", sysconfig.get_path("include")]
        objects: list[Path] = []
        inputs, module_name = [], None
        for unit in (unit.with_defines({**default_name, **unit.defines}) for unit in units):
            tokens = unit.preprocess(flags, scratch)
            if found := next(filter(None, map(_MODULE_INIT.fullmatch, tokens.words)), None):
                module_name = found[1]
            objects.append(scratch / f"{len(objects)}.o")
            inputs += tokens.files
            unit.compile(rewrite_launches(tokens), [*flags, "-c", "-o", objects[-1]], scratch)
        library = scratch / "extension.so"
        link = [*installed.link_flags(_paths.library_dir()), f"-o{library}"]
        toolchain.run_compiler([*objects, *link], units[0].source, scratch)
        return Product(library, inputs, {"module": module_name})

    sources = [[str(unit.source), unit.identity] for unit in units]
    identity = [
        toolchain.sdk_identity(__file__, toolchain.TORCH_NPU_HEADERS, Path(torch_build.__file__)),
        sources,
        variant.name,
        debug_flags,
        installed.stamp,
        sysconfig.get_config_var("SOABI"),
    ]
    announcement = f"building {units[0].source.name} against torch (once, about a minute)"
    return Recipe(identity, units[0].source.parent, build, announcement)
