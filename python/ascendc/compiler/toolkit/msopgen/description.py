"""Reads and checks the JSON that describes a project's ops."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendc._errors import BuildError

# Each name of a dtype, and its enumerator after `DT_`.
_DTYPES = {f"{sign}int{bits}": f"{sign}int{bits}".upper() for sign in ("", "u") for bits in (8, 16, 32, 64)}
_DTYPES |= {name: name.upper() for name in ("bool", "int4", "complex32", "complex64", "complex128")}
_DTYPES |= dict.fromkeys(["float", "float32", "fp32"], "FLOAT") | dict.fromkeys(["float16", "fp16", "half"], "FLOAT16")
_DTYPES |= dict.fromkeys(["bfloat16", "bf16"], "BF16") | dict.fromkeys(["double", "float64", "fp64"], "DOUBLE")
_DTYPES |= {"int": "INT32"}
_FORMATS = {name.lower(): name for name in ("ND", "NCHW", "NHWC", "NCL", "NCDHW", "NDHWC", "NC1HWC0")}
_FORMATS |= {"fractal_z": "FRACTAL_Z", "fractal_nz": "FRACTAL_NZ"}
# Each type of attribute, and the OpDef's method for it.
_METHODS = {"int": "Int", "int32": "Int", "int64": "Int", "float": "Float", "bool": "Bool"}
_METHODS |= {f"list_{name}": f"List{method}" for name, method in _METHODS.items()} | {
    "str": "String",
    "string": "String",
}
_PRESENCES = {name: name.upper() for name in ("required", "optional", "dynamic")}


@dataclass(frozen=True)
class Tensor:
    name: str
    presence: str
    dtypes: Sequence[str]  # This and `formats` have an item for each of the op's combinations.
    formats: Sequence[str]


@dataclass(frozen=True)
class Attribute:
    name: str
    presence: str
    method: str
    default: str  # C++, or empty.


@dataclass(frozen=True)
class Op:
    name: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Sequence[Attribute]


def read(file: Path) -> list[Op]:
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BuildError(f"{file} is not JSON: {error}. Correct it.") from None
    try:
        if not (ops := [_op(item) for item in _objects([content] if isinstance(content, dict) else content, "It")]):
            raise ValueError("It describes no op. Give it a list with an object for each.")
    except ValueError as error:
        raise BuildError(f"{file}: {error}") from None
    return ops


def _op(item: dict[str, Any]) -> Op:
    name = _identifier(item.get("op"), 'Each "op"')
    inputs, outputs, attributes = (
        _named(item.get(key) or [], f'"{key}" of {name}') for key in ("input_desc", "output_desc", "attr")
    )
    if not outputs:
        raise ValueError(f'{name} has no output. List its outputs in "output_desc".')
    count = max(len(_listed(each.get(key))) for each in (*inputs, *outputs) for key in ("type", "format"))
    return Op(
        name,
        [_tensor(each, name, count) for each in inputs],
        [_tensor(each, name, count) for each in outputs],
        [_attribute(each, name) for each in attributes],
    )


def _tensor(item: dict[str, Any], op: str, count: int) -> Tensor:
    owner = f"{op}'s {item['name']}"

    def column(key: str, known: Mapping[str, str], fallback: str | None = None) -> list[str]:
        names = [_one_of(known, each, f'"{key}" of {owner}') for each in _listed(item.get(key) or fallback)]
        if len(names) not in (1, count):
            raise ValueError(
                f'"{key}" of {owner} has {len(names)} items, and another list has {count}. Give every tensor one for '
                "each combination that the op takes."
            )
        return names * (count // len(names))

    return Tensor(item["name"], _presence(item, owner), column("type", _DTYPES), column("format", _FORMATS, "ND"))


def _attribute(item: dict[str, Any], op: str) -> Attribute:
    owner = f"{op}'s {item['name']}"
    kind = item.get("type")
    kind = kind[0] if isinstance(kind, list) and len(kind) == 1 else kind  # Some write it as they do a tensor's.
    method, presence = _one_of(_METHODS, kind, f'"type" of {owner}'), _presence(item, owner)
    value = item.get("default_value")
    try:
        default = "" if presence == "REQUIRED" or value in (None, "") else _literal(value, method)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f'"default_value" of {owner} is {value!r}. Give it one of type {kind}.') from None
    return Attribute(item["name"], presence, method, default)


def _literal(value: Any, method: str) -> str:
    """A default of any type may be written as a string."""
    if method == "String":
        return json.dumps(str(value), ensure_ascii=False)
    if method.startswith("List"):
        items = re.findall(r"[^\s,\[\]{}()]+", value) if isinstance(value, str) else _listed(value)
        return f"{{{', '.join(_literal(each, method.removeprefix('List')) for each in items)}}}"
    if method == "Bool":
        return _one_of({"true": "true", "1": "true", "false": "false", "0": "false"}, str(value), "")
    if method == "Int":
        return str(int(str(value)))
    if math.isnan(number := float(re.sub(r"(?<=[\d.])[fF]$", "", str(value)))):
        return "NAN"
    return repr(number).replace("inf", "INFINITY")


def _presence(item: dict[str, Any], owner: str) -> str:
    return _one_of(_PRESENCES, item.get("param_type") or "required", f'"param_type" of {owner}')


def _one_of(known: Mapping[str, str], value: Any, label: str) -> str:
    """Ignores case and underscores, so that `listInt` is `list_int`."""
    spelling = str(value).strip().lower().removeprefix("dt_").replace("_", "")
    if found := next((result for name, result in known.items() if name.replace("_", "") == spelling), None):
        return found
    raise ValueError(f"{label} is {value!r}. Use one of: {', '.join(known)}.")


def _named(value: Any, label: str) -> list[dict[str, Any]]:
    names = [_identifier(each.get("name"), f'Each "name" in {label}') for each in _objects(value, label)]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"{label} has {repeated} twice. Rename one.")
    return list(value)


def _objects(value: Any, label: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError(f"{label} must be a list of objects, but is {json.dumps(value)[:80]}.")
    return value


def _identifier(value: Any, label: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII):
        raise ValueError(f"{label} must be a C++ identifier, but one is {value!r}.")
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
