"""The private parts of torch that graphed callables need."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.modules import module as nn_module
from torch.utils._python_dispatch import TorchDispatchMode

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")

StorageKey = StorageWeakRef
GLOBAL_HOOKS = [getattr(nn_module, f"_global{name}") for name in _HOOKS]
MODULE_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"training"}


class EagerDispatchMode(TorchDispatchMode):
    """A dispatch mode under which compiled functions run eagerly, so that the mode sees their ops too."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch would import Dynamo, which takes seconds, only to disable it inside the mode."""
        return False

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        may_compile = "torch._dynamo" in sys.modules
        with torch.compiler.set_stance("force_eager") if may_compile else contextlib.nullcontext(), self:
            yield


def storage_key(tensor: torch.Tensor) -> StorageKey:
    return StorageWeakRef(tensor.untyped_storage())


def generator_key(generator: torch.Generator) -> int:
    return generator._cdata  # type: ignore[attr-defined]


def version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def base(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def hooks_of(module: torch.nn.Module) -> list[dict[int, Any]]:
    return [getattr(module, name) for name in _HOOKS]


def members_of(module: torch.nn.Module) -> tuple[dict[str, Any], ...]:
    return module._parameters, module._buffers, module._modules


def is_transformed() -> bool:
    """Whether something wants to see or change each op, as FlopCounterMode, vmap and forward-mode AD do."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def function_modes() -> list[type]:
    return list(map(type, torch.overrides._get_current_function_mode_stack()))


def is_batched(gradient: torch.Tensor | None) -> bool:
    """Detects `is_grads_batched`, which uses an older vmap that `is_transformed` cannot see."""
    return gradient is not None and torch._C._functorch.is_legacy_batchedtensor(gradient)


def backward_retains_graph() -> bool:
    return torch._C._autograd._get_current_graph_task_keep_graph()


def written_arguments(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Returns the arguments that the schema marks as written, and a norm's running statistics, which are unmarked."""
    parameters = op._schema.arguments if isinstance(op, torch._ops.OpOverload) else []
    given = {**dict(zip((parameter.name for parameter in parameters), args, strict=False)), **kwargs}
    marked = [given.get(each.name) for each in parameters if each.alias_info and each.alias_info.is_write]
    is_training = given.get("training", given.get("use_input_stats", True))
    return marked, [given.get("running_mean"), given.get("running_var")] if is_training else []


def leaves_of(output: torch.Tensor) -> list[torch.Tensor]:
    """Returns the leaf tensors that a backward pass from `output` would reach."""
    if output.grad_fn is None:
        return [output] if output.requires_grad else []
    return [node.variable for node in _nodes_from(output.grad_fn) if hasattr(node, "variable")]


def has_custom_backward(view: torch.Tensor) -> bool:
    """Whether an `autograd.Function` lies between a view and its base."""
    nodes = _nodes_from(view.grad_fn, stop=base(view).grad_fn)
    return any(isinstance(node, torch.autograd.function.BackwardCFunction) for node in nodes)


def gradients(
    outputs: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    grad_outputs: Sequence[torch.Tensor],
    allow_unused: bool = True,
    create_graph: bool = False,
) -> Sequence[torch.Tensor | None]:
    """`torch.autograd.grad` without the inputs' hooks. The caller's backward pass runs those, and once is enough."""
    if not (outputs and inputs):
        return [None] * len(inputs)
    with contextlib.ExitStack() as undo, torch.autocast("npu", enabled=False):
        for hooks in filter(None, (tensor._backward_hooks for tensor in inputs)):
            undo.callback(hooks.update, dict(hooks))
            hooks.clear()
        return torch.autograd.grad(outputs, inputs, grad_outputs, allow_unused=allow_unused, create_graph=create_graph)


@contextlib.contextmanager
def allow_stream_mismatch() -> Iterator[None]:
    """A live result of an earlier call ties the parameters' autograd nodes to another stream. This lets torch go on."""
    with contextlib.ExitStack() as undo:
        for name, value in (
            ("warn_on_accumulate_grad_stream_mismatch", False),
            ("override_stale_capture_stream", True),
        ):
            if set_flag := getattr(torch._C, f"_set_{name}", None):  # torch 2.10 lacks the second.
                undo.callback(set_flag, getattr(torch._C, f"_{name}")())
                set_flag(value)
        yield


def _nodes_from(start: Any, stop: Any = None) -> list[Any]:
    found: dict[Any, None] = {}
    waiting = [start]
    while waiting:
        node = waiting.pop()
        if node is not None and node is not stop and node not in found:
            found[node] = None
            waiting.extend(following for following, _ in node.next_functions)
    return list(found)
