"""The conditions under which a trace stands for a call, in a form that another process can check.

Dynamo's own guards compare addresses of classes and functions, and its way of storing them drops those. Here each is an
*observation*, a Python expression that is cheap to evaluate, together with the portable description of what it gave.
What Dynamo does not guard is covered by deep checks, which are too slow for every call.
"""

import ast
import contextlib
import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ascendc.backends._assumptions import overlaps
from ascendc.backends._cache import constants, dependencies, fingerprints, references
from ascendc.backends._cache.dependencies import Facts
from ascendc.backends._cache.fingerprints import digest, portable

Scope = Mapping[str, Any]
DeepCheck = tuple[str, str, Facts]  # A subject, an expression, and what that gave.

FUNCTION = "<function>"  # The key in `G` of the function that was traced.
TORCHS_SCOPES = (torch, torch.Tensor, torch.nn.functional)

CONDITION = "it was traced for "  # Begins the subject of a condition on sizes.


class Observation(NamedTuple):
    subject: str  # As a message names it.
    expression: str  # Of `L`, `G`, and the variables of `Guards.steps`.
    expected: str
    is_shape: bool = False


class Mismatch(NamedTuple):
    reason: str
    is_fixed_shape: bool = False
    is_outdated: bool = False  # Other versions of torch, Python or this package wrote all that is stored.


def _layout(tensor: torch.Tensor, free_sizes: Sequence[int], free_strides: Sequence[int]) -> tuple[Any, ...]:
    sizes, strides = list[Any](tensor.shape), list[Any](tensor.stride())
    for values, free in ((sizes, free_sizes), (strides, free_strides)):
        for dim in free:
            if dim < len(values):
                values[dim] = None
    return tuple(sizes), tuple(strides)


def _kind(tensor: torch.Tensor) -> tuple[Any, ...]:
    return type(tensor), tensor.dtype, tensor.device, tensor.requires_grad, tensor.is_conj(), tensor.is_neg()


def _method(owner: type, name: str) -> list[tuple[Any, ...]]:
    found = (it for base in owner.__mro__ if name in vars(base) for it in fingerprints.functions_of(vars(base)[name]))
    return [(it.__code__, it.__defaults__, it.__kwdefaults__) for it in found]


def _outcome(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Facts:
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        result = type(error).__name__
    return facts_of_result(result)


def facts_of_result(result: Any) -> Facts:
    return [("", repr(result) if isinstance(result, int | float | None) else f"#{digest(_facts_or_words(result))}")]


def _facts_or_words(result: Any) -> Any:
    is_torchs = type(result).__module__.startswith("torch.") and not callable(result)
    return portable(result) if is_torchs and not isinstance(result, torch.Tensor) else dependencies.of_executed(result)


def _patches(names: Sequence[str]) -> Facts:
    """The user's functions that have been put in the place of torch's."""
    found = ((name, vars(scope).get(name)) for scope in TORCHS_SCOPES for name in names)
    return dependencies.of_executed(*(pair for pair in found if references.users_parts(pair[1])))


def _autocast() -> list[tuple[str, bool, torch.dtype]]:
    devices = ("cpu", "npu") if hasattr(torch, "npu") else ("cpu",)
    return [(device, torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)) for device in devices]


# Stored expressions call these by name.
HELPERS = {
    "Same": fingerprints.Same,
    "attention_switches": (
        torch.backends.cuda.flash_sdp_enabled,
        torch.backends.cuda.math_sdp_enabled,
        torch.backends.cuda.mem_efficient_sdp_enabled,
        torch.backends.cuda.cudnn_sdp_enabled,
        torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed,
    ),
    "autocast": _autocast,
    "executed": dependencies.of_executed,
    "import_module": importlib.import_module,
    "inlined": dependencies.of_inlined,
    "kind": _kind,
    "layout": _layout,
    "method": _method,
    "outcome": _outcome,
    "overlaps": overlaps,
    "patches": _patches,
    "portable": portable,
    "substitute_for": constants.substitute_for,
}


class Guards:
    def __init__(
        self, steps: Sequence[str], observations: Sequence[Sequence[Any]], checks: Sequence[DeepCheck], names: Scope
    ) -> None:
        """`steps` are assignments that fetch each object once. `names` are what Dynamo's expressions may use."""
        self._steps, self._deep_checks, self._names = steps, checks, {**names, **HELPERS}
        self._observations = [Observation(*it) for it in observations]
        self._observe: Callable[..., tuple[Any, ...]] | None = None
        self._accepted: tuple[Any, ...] | None = None

    def hold(self, arguments: Scope, global_names: Scope, *, is_deeply_checked: bool = False) -> bool:
        """Describing and the deep checks are slow, so they are done only if something differs from the last call."""
        try:
            seen = self._observer()(arguments, global_names)
            if seen == self._accepted:
                return True
            accepted = self._accepted or [self] * len(seen)
            for observation, now, before in zip(self._observations, seen, accepted, strict=True):
                if now is not before and portable(now) != observation.expected:
                    return False
        except Exception:  # The objects are not as they were, in whatever way.
            return False
        if not is_deeply_checked:
            self._observer()(arguments, global_names, scope := dict(self._names))
            if self._check_deeply(scope):
                return False
        self._accepted = seen
        return True

    def explain(self, arguments: Scope, global_names: Scope) -> Mismatch:
        scope = {**self._names, "L": arguments, "G": global_names}
        for step in self._steps:
            with contextlib.suppress(Exception):  # The observation that needs it will say so.
                exec(step, scope)
        for observation in self._observations:
            try:
                found = eval(observation.expression, scope)
            except Exception:
                return Mismatch(f"{observation.subject} is gone, or is another kind of object")
            if portable(found) != observation.expected:
                return _describe(observation, found, scope)
        return Mismatch(self._check_deeply(scope) or "its arguments changed while they were being checked")

    def _check_deeply(self, scope: dict[str, Any]) -> str | None:
        """What has changed, if anything."""
        for subject, expression, expected in self._deep_checks:
            try:
                change = dependencies.difference(expected, eval(expression, scope))
            except Exception as error:
                return f"{subject} cannot be checked ({error})"
            if change:
                return subject + change if change.startswith(" ") else change
        return None

    def _observer(self) -> Callable[..., tuple[Any, ...]]:
        """It takes `L` and `G`, and may be given a dict to keep the variables in."""
        if self._observe is None:
            body = [
                *self._steps,
                "if kept: kept.update(locals())",
                "return (",
                *(f"{it.expression}," for it in self._observations),
                ")",
            ]
            scope = dict(self._names)
            exec("def observe(L, G, kept=None):\n" + "".join(f" {line}\n" for line in body), scope)
            self._observe = scope.pop("observe")
        return self._observe


def _describe(observation: Observation, found: Any, scope: Scope) -> Mismatch:
    subject, was, now = observation.subject, observation.expected, portable(found)
    if observation.is_shape:
        tensor = scope[observation.expression.removeprefix("layout(").partition(",")[0]]
        sizes, strides = ast.literal_eval(was)
        # Dynamo fixes a size of 0 or 1 even where it was asked not to.
        was_special = any(size in (0, 1) and size != now for size, now in zip(sizes, tensor.shape, strict=False))
        return Mismatch(f"{subject} has another shape: {_shape_difference(tensor, sizes, strides)}", not was_special)
    if codes := list(re.finditer(r"code (\S+) #\w+", was)):
        names = (it[1] for it in codes if it[0] not in now)
        if (edited := next(names, None)) and f"code {edited} #" in now:
            return Mismatch(f"the code of {edited} has changed")
        was, now = (re.sub(r"code (\S+) #\w+", r"\1", it) for it in (was, now))
    if subject.startswith(CONDITION):
        return Mismatch(f"{subject}, which does not hold")
    if observation.expression.startswith("repr("):
        was, now = ast.literal_eval(was), found
    return Mismatch(f"{subject} has changed from {was:.200} to {now:.200}")


def _shape_difference(tensor: torch.Tensor, sizes: Sequence[int | None], strides: Sequence[int | None]) -> str:
    """In the words of torch's `assert_size_stride`."""
    if tensor.dim() != len(sizes):
        return f"expected {len(sizes)} dimensions, but got {tuple(tensor.shape)}"
    found = []
    for dim, (size, stride) in enumerate(zip(tensor.shape, tensor.stride(), strict=True)):
        wanted = size if sizes[dim] is None else sizes[dim], stride if strides[dim] is None else strides[dim]
        if (size, stride) != wanted:
            found.append(f"expected size {size}=={wanted[0]}, stride {stride}=={wanted[1]} at dim={dim}")
    return "; ".join(found)
