"""The recipe for a torch extension: sources that hold torch host code as well as kernels."""

import re
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascendc import _paths
from ascendc.compiler.build import source_files, toolchain, torch_build
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.tokens import matching
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import cube_half

_OP_PLUGIN = _paths.CSRC / "compat" / "third_party" / "op-plugin"  # Bindings name its headers from two folders.
_OPAPI_SEARCH = _paths.CSRC / "extension" / "opapi_search.cpp"
_REGISTRATION = re.compile(r"\b(?:PYBIND11_MODULE|TORCH_LIBRARY\w*)\s*\(")
_MODULE_INIT = re.compile(r"PyInit_(\w+)")
_OPS_INIT = re.compile(r"TORCH_LIBRARY_(?P<fragment>FRAGMENT_)?static_init_(?P<namespace>\w+?)(?(fragment)_\d+)")
_DEFINED_OP = re.compile(r'\bdef \( [^";]*"([\w:.]+)')


def holds_host_code(source: Path) -> bool:
    source_files.check(source)
    if not _REGISTRATION.search(code := source_files.code_of(source)):
        return False
    return _REGISTRATION.search(source_files.LITERAL_OR_COMMENT.sub(" ", code)) is not None


def recipe(units: Sequence[Unit], torch: torch_build.Torch, variant: toolchain.Variant) -> Recipe:
    """The metadata names the Python module, if there is one, and what the library registers with torch."""
    main_source, python_headers = units[0].source, sysconfig.get_path("include")
    default_name = {"TORCH_EXTENSION_NAME": re.sub(r"\W|^(?=\d)", "_", main_source.stem, flags=re.ASCII)}
    own_flags = [*toolchain.INSTRUMENTED_FLAGS, *variant.flags, "-fvisibility=hidden", *toolchain.debug_flags()]

    def build(scratch: Path) -> BuildOutput:
        flags = [*torch.compile_flags, *toolchain.LANGUAGE_FLAGS, *own_flags, "-isystem", python_headers]
        flags += ["-isystem", str(_OP_PLUGIN), "-isystem", str(_OP_PLUGIN / "op_plugin" / "include")]
        # The key covers torch's and Python's headers, which are too many to read at each load.
        keyed = (Path(torch.root, "include"), Path(python_headers))
        objects, inputs, registrations, module_name = list[Path](), list[Path](), list[str](), None
        for unit in (unit.with_defines({**default_name, **unit.defines}) for unit in units):
            passes = Passes(Instance(unit, variant=variant), flags, scratch)
            tokens = passes.read()
            if found := next(filter(None, map(_MODULE_INIT.fullmatch, tokens.words)), None):
                module_name = found[1]
            objects.append(scratch / f"{len(objects)}.o")
            cube = passes.read_cube_half(tokens)
            read = unit.dependencies(tokens, scratch) | (unit.dependencies(cube.tokens, scratch) if cube else set())
            inputs += (path for path in read if not any(map(path.is_relative_to, keyed)))
            registrations += _registrations(tokens.words)
            text = passes.lower(tokens, cube).text
            if cube:
                cube_half.compile_both(cube, text, unit, flags, objects[-1], scratch)
            else:
                unit.compile(text, [*flags, "-c", "-o", objects[-1]], scratch)
        library = scratch / "extension.so"
        search = [str(_OPAPI_SEARCH), f"-I{toolchain.RUNTIME_INCLUDE}", "-fPIC", "-fvisibility=hidden"]
        linking = [*torch.link_flags(_paths.library_dir()), "-ldl", "-Wl,--wrap=dlopen,--wrap=dlsym"]
        toolchain.run_compiler([*objects, *search, *linking, "-o", library], main_source, scratch)
        return BuildOutput(library, inputs, {"module": module_name, "registrations": registrations})

    sdk = toolchain.sdk_identity(__file__, *toolchain.TORCH_NPU_HEADERS, _OPAPI_SEARCH, Path(torch_build.__file__))
    sources = [[str(unit.source), unit.identity] for unit in units]
    identity = [sdk, sources, own_flags, torch.stamp, sysconfig.get_config_var("SOABI")]
    announcement = f"building {main_source.name} against torch (once, about a minute)"
    return Recipe(identity, main_source.parent, build, announcement)


def _registrations(words: list[str]) -> Iterator[str]:
    """Yields what torch accepts only once: the namespace of a TORCH_LIBRARY, and each op that is defined."""
    for at, word in enumerate(words):
        if (match := _OPS_INIT.fullmatch(word)) is None:
            continue
        if not match["fragment"]:
            yield match["namespace"]
        opening = next((index for index in range(at, len(words)) if words[index] == "{"), at)
        body = " ".join(words[opening : matching(words, opening)]).replace('" "', "")
        yield from (f"{match['namespace']}.{name.split('::')[-1]}" for name in _DEFINED_OP.findall(body))
