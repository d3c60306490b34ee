"""Turns the tiling data that an operator project's host header defines into the plain structs that its kernels use.

A host header is only preprocessed, never compiled, so the toolkit that it includes does not have to exist. The vendor's
macros stay undefined, and so come out as they were written.
"""

import graphlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from ascendc._errors import BuildError
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe, digest_of_json
from ascendc.compiler.frontend import includes
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.passes import Passes
from ascendc.compiler.frontend.tiling import host_declarations
from ascendc.compiler.frontend.tiling.binding import HostTiling
from ascendc.compiler.frontend.tokens import Tokens, matching, split, text
from ascendc.compiler.frontend.unit import Unit

_DEFINES_THE_MACROS = "ascendc/op_host.h"  # Each of the vendor's host headers includes this.
_BEGIN, _END, _REGISTER = "BEGIN_TILING_DATA_DEF", "END_TILING_DATA_DEF", "REGISTER_TILING_DATA_CLASS"
_ARGUMENTS = {
    _BEGIN: ("struct",),
    "TILING_DATA_FIELD_DEF": ("type", "name"),
    "TILING_DATA_FIELD_DEF_STRUCT": ("type", "name"),
    "TILING_DATA_FIELD_DEF_ARR": ("type", "length", "name"),
    _REGISTER: ("op", "struct"),
}


class _Struct(TypedDict):
    name: str
    location: str
    fields: list[list[str]]  # The arguments of each field's macro.
    code: str
    external_structs: dict[str, str]  # The location of each field whose struct the host does not declare in plain C++.


class _Header(TypedDict):
    constants: str  # C++ for whatever the fields' types and lengths name.
    structs: list[_Struct]
    registrations: list[list[str]]  # An op's name, and a struct's.


class _Macro(NamedTuple):
    name: str
    arguments: dict[str, Sequence[str]]
    span: range


def read(headers: Sequence[Path], defines: Mapping[str, str], include_dirs: Sequence[Path]) -> HostTiling:
    # The headers are read one at a time, since headers that were copied from one another often share an include guard.
    found: list[_Header] = [cache.get_or_build(_recipe(Unit(path, defines, include_dirs))).metadata for path in headers]
    structs: dict[str, _Struct] = {}
    for struct in (struct for header in found for struct in header["structs"]):
        first = structs.setdefault(struct["name"], struct)
        if first["fields"] != struct["fields"]:
            raise BuildError(
                f"{struct['location']}: {struct['name']} is also defined, with other fields, at {first['location']}. "
                "Pass only one of the two headers as tiling=."
            )
    if not structs:
        raise BuildError(
            f"There is no {_BEGIN} in {', '.join(map(str, headers))}. tiling= takes the header in op_host/ that "
            "defines the tiling data. A plain struct needs none: include it, and use REGISTER_TILING_DEFAULT."
        )
    registrations = list(dict.fromkeys((op, name) for header in found for op, name in header["registrations"]))
    for op, name in registrations:
        if name not in structs:
            raise BuildError(f"{_REGISTER}({op}, {name}) names no known struct. Add the header of {name} to tiling=.")
    library = re.findall(r"\w+", toolchain.LIBRARY_TILINGS_HEADER.read_text(encoding="utf-8"))
    for name, location in (item for struct in structs.values() for item in struct["external_structs"].items()):
        if name not in structs and name not in library:
            raise BuildError(
                f"{location}: {name} is neither defined in these headers nor a library tiling that this SDK has. Add "
                "its header to tiling=, or its folder to include_dirs."
            )
    holds = {name: [kind for kind, *_ in structs[name]["fields"] if kind in structs] for name in structs}
    try:
        order = list(graphlib.TopologicalSorter(holds).static_order())
    except graphlib.CycleError as cycle:
        struct = structs[cycle.args[1][0]]
        raise BuildError(f"{struct['location']}: {struct['name']} contains itself. Remove that field.") from None
    code = [*dict.fromkeys(header["constants"] for header in found), *(structs[name]["code"] for name in order)]
    nested = {name for names in holds.values() for name in names}
    return HostTiling(
        code="\n".join(["#include <ascendc/tilings.h>", *code, ""]),
        # A nested struct is registered under its own name and `Op`, which is no operator.
        registrations=tuple((op, name) for op, name in registrations if not (name in nested and op == f"{name}Op")),
        structs=tuple(structs),
        outermost=tuple(name for name in structs if name not in nested),
    )


def _recipe(unit: Unit) -> Recipe:
    def build(scratch: Path) -> BuildOutput:
        # A header that is missing gets an empty placeholder, unless the source tests for it.
        _, included, tested = includes.search([unit.source], unit.include_dirs)
        absent = {name for name in included - tested if not Path(name).is_absolute() and "\0" not in name}
        # The placeholders' folder is nested so deeply that no `../` leads out of the scratch folder.
        searched_last = scratch.joinpath("absent", *["_"] * max((name.count("..") for name in absent), default=0))
        searched_last.mkdir(parents=True)
        for empty in (scratch / "first" / _DEFINES_THE_MACROS, *(searched_last / name for name in absent)):
            empty.parent.mkdir(parents=True, exist_ok=True)
            empty.touch()
        flags = ["-std=c++17", f"-I{scratch / 'first'}", "-idirafter", str(searched_last)]
        tokens = Passes(Instance(unit), flags, scratch).read()
        inputs = unit.dependencies(tokens, scratch)
        return BuildOutput(None, inputs, _read_header(tokens, f"ascendc_host_{digest_of_json(identity)[:8]}"))

    identity = ["tiling", toolchain.sdk_identity(__file__), str(unit.source), unit.identity]
    return Recipe(identity, unit.source.parent, build)


def _read_header(tokens: Tokens, namespace: str) -> _Header:
    macros = list(_macros(tokens))
    host = host_declarations.HostDeclarations(tokens, [macro.span for macro in macros], namespace)
    header = _Header(constants="", structs=[], registrations=[])
    current: _Struct | None = None
    for macro in macros:
        location = tokens.location(macro.span.start)
        file, _, line = location.rpartition(":")
        marker = f"#line {line} {json.dumps(file, ensure_ascii=False)}\n"
        spelt = {name: _unqualified(words) for name, words in macro.arguments.items()}
        if macro.name == _REGISTER:
            header["registrations"].append([spelt["op"].replace(" ", ""), spelt["struct"]])
        elif macro.name == _BEGIN and current is None:
            opening = f"{marker}struct {spelt['struct']} {{\n"
            current = _Struct(name=spelt["struct"], location=location, fields=[], code=opening, external_structs={})
        elif macro.name == _BEGIN:
            break
        elif current is None:
            raise BuildError(f"{location}: {macro.name} is outside any struct. Put {_BEGIN} before it.")
        elif macro.name == _END:
            current["code"] += "};"
            header["structs"].append(current)
            current = None
        else:
            kind = host.alias_for(macro.arguments["type"], macro.span.start, is_type=True)
            if kind is None and macro.name.endswith("_STRUCT"):
                current["external_structs"][macro.arguments["type"][-1]] = location
            extent = ""
            if length := macro.arguments.get("length"):
                extent = f"[{host.alias_for(length, macro.span.start, is_type=False) or text(length)}]"
            current["fields"].append(list(spelt.values()))
            current["code"] += f"{marker}{kind or spelt['type']} {spelt['name']}{extent};\n"
    if current is not None:
        raise BuildError(f"{current['location']}: {current['name']} never ends. Put {_END} after its last field.")
    header["constants"] = host.code()
    return header


def _unqualified(words: Sequence[str]) -> str:
    """Kernels know every tiling struct by its bare name."""
    return " ".join(words[words.index("optiling") + 2 :] if "optiling" in words else words)


def _macros(tokens: Tokens) -> Iterator[_Macro]:
    words = tokens.words
    for at, word in enumerate(words):
        if word == _END:
            yield _Macro(word, {}, range(at, at + 1))
        elif names := _ARGUMENTS.get(word):
            end = matching(words, at + 1) if words[at + 1 : at + 2] == ["("] else None
            arguments = split(words[at + 2 : end], ",") if end else []
            if end is None or len(arguments) != len(names) or not all(arguments):
                raise BuildError(f"{tokens.location(at)}: write this as {word}({', '.join(names)}).")
            yield _Macro(word, dict(zip(names, arguments, strict=True)), range(at, end + 1))
