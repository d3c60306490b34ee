"""The `aclrtlaunch_<entry>` functions and headers that the vendor's CMake build generates for each entry."""

from pathlib import Path

from ascendc.compiler.frontend.launches import kernel_identifier
from ascendc.compiler.frontend.outline import EntryOutline, Outline, plain_entries, unqualified

_BUILT_IN = {"const", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "size_t"}
_BUILT_IN |= {f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def write_headers(names: Outline, declarations: Path) -> None:
    """Each entry's header includes `declarations`, the one file that a build system can know of in advance."""
    entries = plain_entries(names)
    signatures = "".join(f"{_signature(name, entry)};\n" for name, entry in entries.items())
    declarations.parent.mkdir(parents=True, exist_ok=True)
    _update(declarations, f"#pragma once\n#include <acl/acl.h>\n#include <ascendc/stub.h>\n\n{signatures}")
    for name in entries:
        _update(declarations.with_name(f"aclrtlaunch_{unqualified(name)}.h"), f'#include "{declarations.name}"\n')


def definitions(names: Outline, *, has_workspace: bool, has_tiling: bool, cube_half: str) -> str:
    """Returns C++ to append to the preprocessed source, which must have included ascendc/stub.h."""
    functions = ['\n# 1 "<launch stubs>"']
    for name, entry in plain_entries(names).items():
        passed = [f"a{index}" for index in range(len(entry["parameters"]))]
        function = f"::{name}"
        if has_workspace and len(passed) > has_tiling:
            function = f"::ascendc::lang::WithWorkspace<&{function}, {len(passed) - 1 - has_tiling}>::run"
        # A struct may be passed by address. Converting it first makes the launch keep a copy of its value.
        convert = "".join(
            f"auto v{index} = ::ascendc::parameter<{index}>(&::{name}, a{index}); " for index in range(len(passed))
        )
        kernel = f"[]({', '.join(f'auto {value}' for value in passed)}) {{ {function}({', '.join(passed)}); }}"
        values = ", ".join(f"v{index}" for index in range(len(passed)))
        identifier = kernel_identifier([function], cube_half)
        launch = f'::ascendc::Launch("{name}", {kernel}, {identifier}, blocks, nullptr, stream)({values});'
        functions.append(f"{_signature(name, entry)} {{ {convert}{launch} return 0; }}")
    return "\n".join([*functions, ""])


def _update(header: Path, text: str) -> None:
    """Leaves an unchanged header alone, so that an edit to a kernel's body does not rebuild its callers."""
    if not header.is_file() or header.read_bytes() != text.encode():
        header.write_bytes(text.encode())


def _signature(name: str, entry: EntryOutline) -> str:
    parameters = "".join(f", {_host_type(kind)} a{index}" for index, kind in enumerate(entry["parameter_types"]))
    function = f"aclrtlaunch_{unqualified(name)}(uint32_t blocks, void* stream{parameters})"
    return f'extern "C" __attribute__((visibility("default"))) uint32_t {function}'


def _host_type(kernel_type: str) -> str:
    if "*" in kernel_type:
        return "const void*"
    return kernel_type if set(kernel_type.split()) <= _BUILT_IN else "::ascendc::ByValue"
