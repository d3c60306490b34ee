"""Takes a snapshot of all that can be reached by code which Dynamo does not see, but which runs during a trace."""

import collections
import ctypes
import hashlib
import re
import types
from typing import Any

import torch

from ascendc._user_code import OUR_PACKAGES
from ascendc.backends._cache.dependencies.walk import Snapshot, Visit, Walk
from ascendc.backends._cache.fingerprints import TORCH_NAMESPACES, UnportableError, digest, fingerprint
from ascendc.backends._cache.references import WRAPPERS, imports_in, is_user_object, package_of, wrapped_in
from ascendc.backends._nodes import overloads_of
from ascendc.library import platform
from ascendc.library._declaration import Op

_DESCRIPTORS = (
    types.MethodDescriptorType, types.WrapperDescriptorType, types.MemberDescriptorType, types.GetSetDescriptorType,
    type(collections.namedtuple("Record", "field").field),  # type: ignore[attr-defined]
)  # fmt: skip
# The results of these packages' functions depend only on their arguments, unless the name matches `_IMPURE_NAMES`.
_PURE_PACKAGES = {
    "abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "enum",
    "functools", "itertools", "logging", "math", "numbers", "numpy", "operator", "re", "torch", "types", "typing",
    "warnings", *OUR_PACKAGES,
}  # fmt: skip
_IMPURE_NAMES = re.compile(
    r"open|input|eval|exec|globals|vars|id|hash|__import__|load(txt)?|from_?file|genfromtxt|memmap|default_rng"
    r"|initial_seed|device_count|(get|current|are)_\w+|is_(\w+_)?(available|enabled|initialized|supported)"
)
# These are allowed because every call's guards check them. `get_ctx` only gives a Meta kernel its context.
_ALLOWED_NAMES = {
    "get_default_dtype", "get_default_device", "get_autocast_dtype", "is_autocast_enabled", "is_grad_enabled",
    "get_ctx",
}  # fmt: skip


def snapshot(*roots: Any) -> Snapshot:
    """Raises `UnportableError` if the roots can reach a file, the clock or an object of an unknown kind."""
    return _ExecutedWalk().snapshot(roots)


def digest_of(*roots: Any) -> str:
    return f"#{digest(snapshot(*roots))}"


class _ExecutedWalk(Walk):
    """Follows every reference, and rejects whatever it cannot fingerprint."""

    def _visit(self, description: str, value: Any) -> Visit:
        if value is platform:
            return repr(platform()), ()
        if callable(value) and not isinstance(value, WRAPPERS) and not is_user_object(value):
            name = str(getattr(value, "__name__", ""))
            is_impure = _IMPURE_NAMES.fullmatch(name) and name not in _ALLOWED_NAMES
            has_process_state = re.search(r"\b(random|distributed)\b", str(getattr(value, "__module__", "")))
            if package_of(value) not in _PURE_PACKAGES or is_impure or has_process_state:
                raise _uncheckable(description)
        return super()._visit(description, value)

    def _follows_function(self, function: types.FunctionType) -> bool:
        if is_user_object(function) and (modules := imports_in(function.__code__)):
            raise _uncheckable(f"the import of {modules[0]} in {function.__qualname__}")
        return super()._follows_function(function)

    def _fingerprint_tensor(self, description: str, tensor: torch.Tensor) -> str:
        layout = f"{tensor.dtype} {list(tensor.shape)} {tensor.stride()} on {tensor.device}"
        if tensor.is_meta:
            return layout
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            raise _uncheckable(description)
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
        return f"{layout} #{hashlib.sha256(ctypes.string_at(dense.data_ptr(), dense.nbytes)).hexdigest()}"

    def _visit_opaque(self, description: str, value: Any) -> Visit:
        if op := _op_name(value):
            if _is_user_composite(op):  # Tracing expands the op, so the graph has no name by which to check it.
                raise _uncheckable(description)
            return op, ()
        if hasattr(value, "cache_info"):  # A memoized function may return a result from before its inputs changed.
            raise _uncheckable(description)
        if isinstance(value, types.BuiltinFunctionType):
            return fingerprint(value), wrapped_in(description, value)
        if type(value) is object or type(value).__module__ in ("typing", "types") or isinstance(value, _DESCRIPTORS):
            return fingerprint(value), ()
        if package_of(value) == "torch" and hasattr(type(value), "__members__"):  # An enum that is defined in C++.
            return str(value), ()
        if package_of(value) == "numpy" and (callable(value) or type(value).__module__ == "numpy.dtypes"):
            return fingerprint(getattr(value, "__name__", value)), ()
        raise _uncheckable(description)


def _op_name(value: Any) -> str | None:
    """Returns a name such as `aten.add.Tensor` if the value is an op in any of its forms."""
    if isinstance(value, torch.library.CustomOpDef):
        value = value._opoverload
    elif isinstance(value, Op):
        value = value._overload
    return str(value) if isinstance(value, torch._ops.OperatorBase | torch._ops.OpOverloadPacket) else None


def _is_user_composite(name: str) -> bool:
    namespace, short_name = [*name.split("."), ""][:2]
    if namespace in (*TORCH_NAMESPACES, "npu") or not short_name:
        return False
    packet = getattr(getattr(torch.ops, namespace), short_name)
    return any(overload._can_decompose() for overload in overloads_of(packet))


def _uncheckable(description: str) -> UnportableError:
    return UnportableError(
        f"code that runs only while tracing uses {description}, which another process cannot check. To have it "
        "cached, compute that value beforehand and keep it in a global"
    )
