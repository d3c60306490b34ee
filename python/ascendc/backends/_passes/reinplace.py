"""Undoes functionalisation, by turning ops back into their in-place forms.

An *update* is a node that returns a changed copy of its first argument, and that has an in-place form. That form is
safe if nothing reads the argument's old contents afterwards.
"""

import functools
import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from ascendc.backends import _aliasing, _nodes
from ascendc.backends._aliasing import accesses_to, aliases_of, root_of
from ascendc.backends._symbolic import emit, equal, evaluate, is_dense, same_layout, same_place

aten = torch.ops.aten

_VIEW_OF_SCATTER = {
    aten.select_scatter.default: aten.select.int,
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.diagonal_scatter.default: aten.diagonal.default,
}


def inputs(graph: Graph, outputs_aliasing_inputs: Collection[int]) -> None:
    """Applies a mutated input's updates to the input itself, which saves the copy back at the end."""
    for node in graph.find_nodes(op="call_function", target=aten.copy_.default):
        if _aliasing.is_write_back(node):
            _elide_copy(node, outputs_aliasing_inputs)


def intermediates(graph: Graph) -> None:
    for node in list(graph.nodes):
        if not node.users or not _is_update(node):  # An update that is already in place has no users.
            continue
        old = _updated_by(node)
        root = root_of(old)
        part, whole = old.meta["val"], root.meta.get("val")
        if not _is_fresh(root) or not is_dense(part) or not isinstance(whole, torch.Tensor):
            continue
        is_whole = equal(part.numel(), whole.numel())  # Otherwise the result would keep a larger tensor alive.
        if is_whole and _is_last_access(node, root) and (values := _relocated([node], old)):
            _apply([node], values)


def _elide_copy(write: Node, outputs_aliasing_inputs: Collection[int] = ()) -> None:
    """Removes `target.copy_(value)`, if the value is what a chain of updates made of the target."""
    target, value = write.args[:2]
    if not isinstance(target, Node) or not isinstance(value, Node):
        return
    target_root, updates, version = root_of(target), list[Node](), root_of(value)
    while version is not target_root:
        if not _is_update(version):
            return
        updates.insert(0, version)
        version = root_of(_updated_by(version))
    if not updates or not _may_overwrite(target_root, updates, write, outputs_aliasing_inputs):
        return
    values = _relocated(updates, _updated_by(updates[0]))
    if values is None or not same_place(values[value], target.meta["val"]):
        return
    write.replace_all_uses_with(target)
    write.graph.erase_node(write)
    _apply(updates, values)


def _may_overwrite(
    target_root: Node, updates: Sequence[Node], write: Node, outputs_aliasing_inputs: Collection[int]
) -> bool:
    first, last = updates[0], updates[-1]
    others = [user for user, _ in accesses_to(target_root) if user is not write]
    if any(first < user < write for user in others) or not _reads_once(first, target_root):
        return False
    if not all(_is_last_access(update, root_of(_updated_by(update))) for update in updates[1:]):
        return False
    next_write = min((user for user in others if user > write and _writes_to(user, target_root)), default=None)
    for user, alias in accesses_to(last):
        if user.op == "output":
            positions = (index for index, output in enumerate(user.args[0]) if output is alias)  # type: ignore[arg-type]
            if any(position not in outputs_aliasing_inputs for position in positions):
                return False
        elif (next_write is not None and user >= next_write) or (user > write and _writes_to(user, last)):
            return False
    return True


def _writes_to(node: Node, root: Node) -> bool:
    return any(root_of(argument) is root for argument in _aliasing.written_arguments(node))


def _is_last_access(update: Node, root: Node) -> bool:
    return _reads_once(update, root) and all(user <= update for user, _ in accesses_to(root))


def _reads_once(update: Node, root: Node) -> bool:
    """Whether the root's memory is only the first argument. An in-place op's other inputs must not alias its target."""
    others: list[Node] = []
    torch.fx.map_arg((update.args[1:], update.kwargs), others.append)
    return _is_plain_copy(update) or all(root_of(other) is not root for other in others)


def _is_fresh(root: Node) -> bool:
    """Whether the tensor is surely new. Despite its schema, a user's op may return an argument or a kept tensor."""
    producer: Any = root.args[0] if root.target is operator.getitem else root
    return getattr(producer.target, "namespace", "") in ("aten", "prims", "ascendc_ops")


def _relocated(updates: Sequence[Node], start: Node) -> dict[Node, Any] | None:
    """Returns the fake values of the updates and their views if made in the memory of `start`, or None if unsafe."""
    values: dict[Node, Any] = {start: start.meta["val"]}

    def value_of(node: Node) -> Any:
        return values.get(node, node.meta.get("val"))

    for update in updates:
        traced, moved = update.meta["val"], value_of(_updated_by(update))
        dims = zip(moved.shape, moved.stride(), strict=True)
        if any(not equal(size, 1) and equal(stride, 0) for size, stride in dims):
            return None
        if _aliasing.depends_on_storage_offset(update) and not same_place(traced, moved):
            return None
        is_restrided = not same_layout(traced, moved)
        for alias in aliases_of(update):
            if alias is update or not _aliasing.is_view(alias):
                values[alias] = moved if alias is update else value_of(_aliasing.source_of(alias))  # type: ignore[arg-type]
                continue
            if is_restrided and alias.meta.get("is_relative"):
                return None
            args, kwargs = torch.fx.map_arg((alias.args, alias.kwargs), value_of)
            if alias.meta.get("is_relative"):
                args = (*args[:3], args[3] - traced.storage_offset() + moved.storage_offset())
            try:
                values[alias] = evaluate(update.graph, alias.target, *args, **kwargs)  # type: ignore[arg-type]
            except (RuntimeError, ValueError):  # A reshape that the new strides do not allow.
                return None
        # Other ops give their results the strides of their arguments, and later views were traced for the old ones.
        if is_restrided and not same_layout(traced, evaluate(update.graph, torch.empty_like, moved)):
            readers = (user for user, _ in accesses_to(update))
            if any(user.target is not aten.copy_.default and user not in updates for user in readers):
                return None
    return values


def _apply(updates: Sequence[Node], values: dict[Node, Any]) -> None:
    """Makes the updates in place. A scatter turns into a copy, which may be removable too."""
    for node, moved in values.items():
        node.meta["val"] = moved
    copies = []
    for update in updates:
        graph, target = update.graph, _updated_by(update)
        with graph.inserting_before(update):
            if update.target in _VIEW_OF_SCATTER:
                part = emit(graph, _VIEW_OF_SCATTER[update.target], target, *update.args[2:], **update.kwargs)
                copies.append(emit(graph, aten.copy_.default, part, update.args[1]))
            elif not _is_plain_copy(update):
                call = graph.call_function(_in_place_form(update.target), update.args, update.kwargs)
                call.meta["val"] = target.meta["val"]
        update.replace_all_uses_with(target)
        graph.erase_node(update)
    for copy in copies:
        _elide_copy(copy)


def _updated_by(update: Node) -> Node:
    return update.args[0]  # type: ignore[return-value]


def _is_plain_copy(node: Node) -> bool:
    return node.target is aten.clone.default or (node.target is aten.copy.default and node.args[0] is node.args[1])


def _is_update(node: Node) -> bool:
    schema = _nodes.schema_of(node)
    if schema is None or schema.is_mutable or not node.args or _aliasing.is_view(node):
        return False
    if not (_is_plain_copy(node) or node.target in _VIEW_OF_SCATTER or _in_place_form(node.target)):
        return False
    old, new = node.args[0].meta.get("val") if isinstance(node.args[0], Node) else None, node.meta.get("val")
    if not isinstance(old, torch.Tensor) or not isinstance(new, torch.Tensor) or old.is_conj() or old.is_neg():
        return False
    return (old.dtype, old.device) == (new.dtype, new.device) and equal(old.shape, new.shape)


@functools.cache
def _in_place_form(op: Any) -> Any:
    # A random op may fill a strided tensor in another order than a fresh one.
    excluded = {torch.Tag.inplace_view, torch.Tag.nondeterministic_seeded}
    return next((form for form in _nodes.sibling_overloads(op, "_") if excluded.isdisjoint(form.tags)), None)
