"""`register_replacement`, with which an op's author adds a fusion of their own."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from ascendc._tensors import is_on_npu
from ascendc.backends import _aliasing, _nodes, _symbolic
from ascendc.backends._passes import noops


class Registration(NamedTuple):
    name: str
    cache_key: tuple[Any, ...]  # The user's arguments, on which a cached graph depends.
    pattern: Any
    table: Any  # A pass of torch's matcher that holds only this replacement.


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
    from torch._inductor import pattern_matcher as matching

    name = getattr(search_fn, "__name__", "pattern").strip("<>")
    if trace_fn is matching.joint_fwd_bwd:
        raise ValueError("Patterns are matched in forward and backward graphs, not joint ones. Leave trace_fn out.")
    trace: Any = _trace if trace_fn in (None, matching.fwd_only) else trace_fn
    needs_npu = any(map(is_on_npu, example_inputs))

    def accepts(match: Any) -> bool:
        for part, node in match.ctx.pattern_to_node.items():
            if isinstance(part, matching.CallFunction) and isinstance(node, Node) and _has_other_keywords(node, part):
                return False
        values = pytree.tree_leaves([node.meta.get("val") for node in match.nodes])
        if needs_npu and not any(map(is_on_npu, values)):
            return False
        return extra_check is None or extra_check(match)

    table = matching.PatternMatcherPass()
    pattern: Any = matching.register_replacement(
        search_fn,
        functools.partial(_checked_replacement, name, search_fn, replace_fn),
        list(example_inputs),
        trace,
        table,
        extra_check=accepts,
        scalar_workaround=dict(scalar_workaround or {}),
        search_fn_pattern=search_fn_pattern,
    )
    if any(pattern.pattern_eq(other.pattern) for other in registrations):
        if skip_duplicates:
            return
        raise RuntimeError(f"The pattern of {name} is already registered. Pass skip_duplicates=True to allow that.")
    kinds = [(each.dtype, each.dim()) if isinstance(each, torch.Tensor) else each for each in example_inputs]
    given_pattern = None if search_fn_pattern is None else repr(search_fn_pattern)
    cache_key = search_fn, replace_fn, kinds, needs_npu, trace, extra_check, given_pattern, scalar_workaround
    registrations.append(Registration(name, cache_key, pattern, table))


def _has_other_keywords(node: Node, pattern: Any) -> bool:
    """Torch's matcher overlooks the keywords that a pattern lacks, such as an `alpha`."""
    parameters = schema.arguments if (schema := _nodes.schema_of(node)) else []
    defaults = {each.name: each.default_value for each in parameters if each.has_default_value()}
    others = node.kwargs.keys() - pattern.kwargs.keys()
    return any(name not in defaults or node.kwargs[name] != defaults[name] for name in others)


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
    """Traces in the form of the pipeline's graphs, which do not have Inductor's decompositions."""
    with enable_python_dispatcher():
        traced = make_fx(function, {}, tracing_mode="real")(*args)
    if any(map(_aliasing.written_arguments, traced.graph.nodes)):
        raise ValueError(
            f"{getattr(function, '__name__', function)} writes to a tensor, but patterns are matched in graphs that "
            "never do. Use the functional form of each op."
        )
    noops.remove(traced.graph)
    traced.graph.eliminate_dead_code()
    traced.recompile()
    return traced
