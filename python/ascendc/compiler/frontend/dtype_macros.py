"""Finds and defines DTYPE_<NAME>, ORIG_DTYPE_<NAME> and FORMAT_<NAME>, which an operator project's build supplies."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence

from ascendc.compiler.frontend import device_code
from ascendc.compiler.frontend.outline import EntryBody
from ascendc.compiler.frontend.tokens import Tokens, matching

_PREFIXES = ("DTYPE_", "ORIG_DTYPE_", "FORMAT_", "DT_")
_MACRO = re.compile(r"(?:ORIG_)?DTYPE_([A-Z0-9_]+)")
_DEFINED_OR_OPTIONAL = re.compile(r"(?:#\s*(?:define|ifdef|ifndef)|\bdefined)[\s(]+(\w+)")
_TYPE = re.compile(r"typename|class|struct|auto|bool|char|short|int|long|unsigned|float|double|half|\w+_t")
_AFTER_ENUM_NAME = ("{", ";", ")", "enum")

# The name and value of the vendor's dtype code for each C++ type.
CODES = {
    "float": ("DT_FLOAT", 0),
    "half": ("DT_FLOAT16", 1),
    "int8_t": ("DT_INT8", 2),
    "int32_t": ("DT_INT32", 3),
    "uint8_t": ("DT_UINT8", 4),
    "int16_t": ("DT_INT16", 6),
    "uint16_t": ("DT_UINT16", 7),
    "uint32_t": ("DT_UINT32", 8),
    "int64_t": ("DT_INT64", 9),
    "uint64_t": ("DT_UINT64", 10),
    "double": ("DT_DOUBLE", 11),
    "bool": ("DT_BOOL", 12),
    "bfloat16_t": ("DT_BF16", 27),
}
CXX_TYPE_OF_CODE = {code: cxx_type for cxx_type, (_, code) in CODES.items()}
_FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "NDHWC": 27, "FRACTAL_NZ": 29, "NCDHW": 30}


def needed(tokens: Tokens, defined: Iterable[str]) -> list[str]:
    """Returns each <NAME> that the source uses and that nothing defines."""
    tested = {name for name in _in_conditions(tokens) if name.startswith("ORIG_")}
    macros = (_undeclared(tokens.words) | tested) - set(defined)
    return sorted({match[1] for macro in macros if (match := _MACRO.fullmatch(macro))})


def by_entry(tokens: Tokens, entries: Sequence[EntryBody]) -> dict[str, list[str]]:
    """Maps each entry to the <NAME>s that its code reaches. The result is empty unless there are several entries."""
    if len(entries) < 2:
        return {}
    macros = [word for word in _undeclared(tokens.words) if _MACRO.fullmatch(word)]
    are_shared = not all(any(at in entry.body for entry in entries) for at in tokens.positions(*macros))
    found = {}
    for entry in entries:
        words = tokens.words[entry.body.start : entry.body.stop]
        if are_shared:
            alone = tokens.without(other.body[1:-1] for other in entries if other is not entry)
            words = re.findall(r"\w+", device_code.extract(alone))
        found[entry.name] = sorted({macro.partition("DTYPE_")[2] for macro in set(macros).intersection(words)})
    return found


def parameter_of(name: str, parameters: Sequence[str]) -> str | None:
    """Finds the parameter that DTYPE_<name> describes: for GRAD_OUT, `grad_out`, `gradOut` or `grad_out_gm`."""
    letters = name.replace("_", "")
    for spellings in ([letters], [f"{letters}GM", f"GM{letters}"]):
        if matches := [parameter for parameter in parameters if parameter.replace("_", "").upper() in spellings]:
            return matches[0] if len(matches) == 1 else None
    return None


def formats(tokens: Tokens, parameters: Iterable[str], defined: Iterable[str]) -> dict[str, str]:
    """Defines the FORMAT_ macros that the source uses and leaves undefined. Every tensor here has the format ND."""
    used = {name for name in _undeclared(tokens.words) | _in_conditions(tokens) if name.startswith("FORMAT_")}
    codes = {f"FORMAT_{name}": str(code) for name, code in _FORMATS.items()}
    # An input is `grad_out` to the operator, and may be `gradOut` or `grad_out_gm` to its entry.
    inputs = tuple(name.replace("_", "").upper() for name in parameters)
    letters = {name: name.removeprefix("FORMAT_").replace("_", "") for name in sorted(used)}
    macros = {name: codes["FORMAT_ND"] for name in letters if any(given.startswith(letters[name]) for given in inputs)}
    macros |= {name: code for name, code in codes.items() if name in used}
    return {name: value for name, value in macros.items() if name not in defined}


def declared_by_source(tokens: Tokens) -> list[str]:
    """Returns the macros' names that the source declares for its own use. Defining them would break it."""
    codes = {code for code, _ in CODES.values()}
    return sorted(name for name in _declared(tokens.words) if name in codes or _MACRO.fullmatch(name))


def defines(types: Mapping[str, str], declared: Container[str] = ()) -> dict[str, str]:
    """Returns the macros that give each <NAME> its C++ type, except for the `declared` names."""
    macros = {code: str(value) for code, value in CODES.values()} if types else {}
    for name, cxx_type in types.items():
        macros[f"DTYPE_{name}"] = cxx_type
        if cxx_type in CODES:
            macros[f"ORIG_DTYPE_{name}"] = str(CODES[cxx_type][1])
    return {name: value for name, value in macros.items() if name not in declared}


def of_operator(codes: Mapping[str, int]) -> dict[str, str]:
    """Returns the macros that an operator project's kernel gets, given the dtype code of each tensor's <NAME>."""
    codes = {name: code for name, code in codes.items() if _MACRO.fullmatch(f"DTYPE_{name}")}
    macros = defines({name: CXX_TYPE_OF_CODE[code] for name, code in codes.items() if code in CXX_TYPE_OF_CODE})
    return macros | {f"ORIG_DTYPE_{name}": str(code) for name, code in codes.items()}


def _undeclared(words: list[str]) -> set[str]:
    return {word for word in words if word.startswith(_PREFIXES)} - _declared(words)


def _declared(words: list[str]) -> set[str]:
    """Sources also give such names to their own template parameters, aliases, constants and enumerators."""
    declared: set[str] = set()
    for index, word in enumerate(words):
        if word == "enum":
            opening = next((at for at in range(index + 1, len(words)) if words[at] in _AFTER_ENUM_NAME), index)
            if words[opening] == "{":
                declared.update(words[opening : matching(words, opening)])
        elif word.startswith(_PREFIXES):
            following = words[index + 1 : index + 3]
            is_initialised = following[:1] == ["="] and following != ["=", "="]
            is_alias = following[:1] == [";"] and "typedef" in words[max(index - 4, 0) : index]
            if is_initialised or is_alias or _TYPE.fullmatch(words[index - 1]):
                declared.add(word)
    return declared


def _in_conditions(tokens: Tokens) -> set[str]:
    return tokens.names_in_conditions - set(_DEFINED_OR_OPTIONAL.findall(tokens.written))
