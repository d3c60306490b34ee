"""Sources that hold torch host code as well as kernels, built and imported as an extension."""

import importlib.machinery
import importlib.util
import re
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

import torch

from ascendc import _paths, _runtime
from ascendc._errors import BuildError
from ascendc.compiler.build import cache, source_files, toolchain, torch_build
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.build.torch_build import Torch
from ascendc.compiler.frontend import cube_half
from ascendc.compiler.frontend.launches import rewrite_launches
from ascendc.compiler.frontend.tokens import partner
from ascendc.compiler.frontend.unit import Unit

_REGISTRATION = re.compile(r"\b(?:PYBIND11_MODULE|TORCH_LIBRARY\w*)\s*\(")
_MODULE_INIT = re.compile(r"PyInit_(\w+)")
_OPS_INIT = re.compile(r"TORCH_LIBRARY_(?P<fragment>FRAGMENT_)?static_init_(?P<namespace>\w+?)(?(fragment)_\d+)")
_DEFINED_OP = re.compile(r'\bdef \( [^";]*"([\w:.]+)')

_imported: dict[Path, ModuleType] = {}
_module_names: set[str] = set()
_registered: set[str] = set()


def holds_host_code(source: Path) -> bool:
    source_files.check(source)
    if not _REGISTRATION.search(code := source_files.code_of(source)):
        return False
    return _REGISTRATION.search(source_files.LITERAL_OR_COMMENT.sub(" ", code)) is not None


def load_extension(units: Sequence[Unit]) -> ModuleType:
    built = cache.get_or_build(_recipe(units))
    assert built.library is not None
    if built.library not in _imported:
        if again := _registered.intersection(built.metadata["registrations"]):  # torch would end the process.
            raise BuildError(
                f"{units[0].source} registers torch.ops.{min(again)}, as a build that this process has loaded did, and "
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


def _registrations(words: list[str]) -> Iterator[str]:
    """What torch takes only once: the namespace of a TORCH_LIBRARY, and each op that it or a fragment defines."""
    for at, word in enumerate(words):
        if (match := _OPS_INIT.fullmatch(word)) is None:
            continue
        if not match["fragment"]:
            yield match["namespace"]
        opening = next((index for index in range(at, len(words)) if words[index] == "{"), at)
        body = " ".join(words[opening : partner(words, opening)]).replace('" "', "")
        yield from (f"{match['namespace']}.{name.split('::')[-1]}" for name in _DEFINED_OP.findall(body))


def _recipe(units: Sequence[Unit]) -> Recipe:
    installed, variant = Torch.imported(), toolchain.Variant(_runtime.host_variant())
    debug_flags = toolchain.debug_flags()
    default_name = {"TORCH_EXTENSION_NAME": re.sub(r"\W|^(?=\d)", "_", units[0].source.stem, flags=re.ASCII)}

    def build(scratch: Path) -> BuildOutput:
        flags = [
            *installed.compile_flags,
            *toolchain.LANGUAGE_FLAGS,
            *toolchain.INSTRUMENTED_FLAGS,
            *variant.flags,
            "-fvisibility=hidden",
            *debug_flags,
        ]
        flags += ["-isystem", sysconfig.get_path("include")]
        objects: list[Path] = []
        keyed = (Path(installed.root, "include"), Path(sysconfig.get_path("include")))
        inputs, registrations, module_name = list[Path](), list[str](), None
        for unit in (unit.with_defines({**default_name, **unit.defines}) for unit in units):
            tokens = unit.preprocess(flags, scratch)
            if found := next(filter(None, map(_MODULE_INIT.fullmatch, tokens.words)), None):
                module_name = found[1]
            objects.append(scratch / f"{len(objects)}.o")
            # The key covers torch's and Python's headers, which are too many to read at each load.
            inputs += (path for path in unit.dependencies(tokens, scratch) if not any(map(path.is_relative_to, keyed)))
            registrations += _registrations(tokens.words)
            cube_half.refuse(unit, tokens, lambda cube: cube.preprocess(flags, scratch), flags, scratch)
            unit.compile(rewrite_launches(tokens), [*flags, "-c", "-o", objects[-1]], scratch)
        library = scratch / "extension.so"
        link = [*installed.link_flags(_paths.library_dir()), f"-o{library}"]
        toolchain.run_compiler([*objects, *link], units[0].source, scratch)
        return BuildOutput(library, inputs, {"module": module_name, "registrations": registrations})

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
