"""`register_replacement`, with which an op's author adds a fusion of their own."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from ascendc._tensors import is_on_npu
from ascendc.backends import _aliasing, _symbolic
from ascendc.backends._passes import noops

if TYPE_CHECKING:
    from ascendc.backends._fusion.matcher import Replacement


@dataclasses.dataclass(frozen=True)
class Registration:
    name: str
    cache_key: tuple[Any, ...]  # The user's arguments, on which a cached graph depends.
    replacement: "Replacement"


registrations: list[Registration] = []


def register_replacement(
    search_fn: Callable[..., Any],
    replace_fn: Callable[..., Any],
    example_inputs: Sequence[Any],
    trace_fn: Callable[..., GraphModule] | None = None,
    extra_check: Callable[[Any], bool] | None = None,
    search_fn_pattern: Any = None,
    scalar_workaround: Mapping[str, float] | None = None,
    skip_duplicates: bool = False,
) -> None:
    """From now on, graphs that compute what `search_fn` does call `replace_fn` instead.

    Args:
        search_fn: The pattern, in plain PyTorch. Its name labels the fusion in the log and the counters.
        replace_fn: Takes the same arguments, and gives results of the same shapes and dtypes. Neither may mutate them.
        example_inputs: Tensors, real or fake, to trace the pattern with. Matches may have other sizes.
        trace_fn: Replaces the tracer.
        extra_check: Gets torch's `Match`, and may refuse it.
        search_fn_pattern: A `PatternExpr` to use instead of tracing `search_fn`.
        scalar_workaround: Example values for the number arguments that should match any value.
        skip_duplicates: Makes registering a pattern twice do nothing, rather than raise.
    """
    from ascendc.backends._fusion import matcher

    name = getattr(search_fn, "__name__", "pattern").strip("<>")
    if trace_fn is matcher.TORCH_TRACERS["joint"]:
        raise ValueError("Patterns are matched in forward and backward graphs, not joint ones. Leave trace_fn out.")
    trace = _trace if trace_fn in (None, matcher.TORCH_TRACERS["forward"]) else trace_fn
    needs_npu = any(map(is_on_npu, example_inputs))

    def accepts(match: Any) -> bool:
        values = pytree.tree_leaves([node.meta.get("val") for node in match.nodes])
        if not matcher.has_no_other_keywords(match) or (needs_npu and not any(map(is_on_npu, values))):
            return False
        return extra_check is None or extra_check(match)

    replacement = matcher.Replacement(
        search_fn,
        functools.partial(_checked_replacement, name, search_fn, replace_fn),
        list(example_inputs),
        trace,
        extra_check=accepts,
        scalar_workaround=dict(scalar_workaround or {}),
        search_fn_pattern=search_fn_pattern,
    )
    if any(replacement.pattern.pattern_eq(other.replacement.pattern) for other in registrations):
        if skip_duplicates:
            return
        raise RuntimeError(f"The pattern of {name} is already registered. Pass skip_duplicates=True to allow that.")
    kinds = [(each.dtype, each.dim()) if isinstance(each, torch.Tensor) else each for each in example_inputs]
    pattern = None if search_fn_pattern is None else repr(search_fn_pattern)
    cache_key = search_fn, replace_fn, kinds, needs_npu, trace, extra_check, pattern, scalar_workaround
    registrations.append(Registration(name, cache_key, replacement))


def apply(module: GraphModule) -> collections.Counter[str]:
    counts = collections.Counter[str]()
    for registration in registrations:
        before = set(module.graph.nodes)
        counts[registration.name] += registration.replacement.apply(module)
        for node in set(module.graph.nodes) - before:
            node.meta["fusion"] = registration.name
    return +counts


def _checked_replacement(name: str, search_fn: Callable[..., Any], replace_fn: Callable[..., Any], *args: Any) -> Any:
    """Calls `replace_fn`, and holds it to the shapes, dtypes and strides for which the rest of the graph was traced.

    `search_fn` is called only to learn those, and its ops are then removed as dead code.
    """
    wanted, (given, structure) = pytree.tree_leaves(search_fn(*args)), pytree.tree_flatten(replace_fn(*args))
    pairs = list(zip(given, wanted, strict=False))
    if len(given) != len(wanted) or not all(a.dtype == b.dtype and _symbolic.equal(a.shape, b.shape) for a, b in pairs):
        found, expected = (", ".join(f"{each.dtype} {list(each.shape)}" for each in side) for side in (given, wanted))
        raise ValueError(
            f"The replacement for {name} gives {found}, where the pattern gives {expected}. Correct it, or refuse such "
            "matches in extra_check."
        )
    return pytree.tree_unflatten([_with_layout_of(*pair) for pair in pairs], structure)


def _with_layout_of(tensor: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
    if _symbolic.same_layout(tensor, model):
        return tensor
    order = _symbolic.memory_order(model)
    return tensor.permute(order).clone(memory_format=torch.contiguous_format).permute(_symbolic.inverse(order))


def _trace(function: Callable[..., Any], args: Sequence[Any], **_: Any) -> GraphModule:
    from ascendc.backends._fusion import matcher

    traced = matcher.trace_undecomposed(function, args)
    if any(map(_aliasing.written_arguments, traced.graph.nodes)):
        raise ValueError(
            f"{getattr(function, '__name__', function)} writes to a tensor, but patterns are matched in graphs that "
            "never do. Use the functional form of each op."
        )
    noops.remove(traced.graph)
    traced.graph.eliminate_dead_code()
    traced.recompile()
    return traced
