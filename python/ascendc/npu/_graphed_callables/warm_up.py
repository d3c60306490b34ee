"""Runs a function on its samples to learn what it reads and writes, and undoes the effects of those runs."""

import contextlib
import dataclasses
import gc
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc._tensors import tensors_in
from ascendc.npu._backend import default_generator
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.internals import StorageKey, storage_key
from ascendc.npu._graphed_callables.results import NotGraphable, unique
from ascendc.npu._graphed_callables.state import SavedState, memory_of
from ascendc.npu._graphed_callables.variables import CONSTANTS, Variables

_TRACED_RUNS = 3


@dataclasses.dataclass
class Effects:
    """What one run did. An external tensor is one that existed before the run and is not an argument."""

    trace: list[Hashable] = dataclasses.field(default_factory=list)  # The forward ops, with what a graph would freeze.
    external: dict[int, torch.Tensor] = dataclasses.field(default_factory=dict)  # By id.
    read_by_backward: set[StorageKey] = dataclasses.field(default_factory=set)
    written: set[StorageKey] = dataclasses.field(default_factory=set)
    statistics: set[StorageKey] = dataclasses.field(default_factory=set)  # A norm updates these, but does not use them.
    mutated_arguments: set[int] = dataclasses.field(default_factory=set)
    generators: list[torch.Generator] = dataclasses.field(default_factory=list)  # Those that the run drew from.
    draws_on_host: bool = False
    backward_may_draw: bool = False


class WarmUp(internals.EagerDispatchMode):
    def __init__(
        self,
        function: Callable[[Sequence[torch.Tensor]], Any],
        samples: Sequence[torch.Tensor],
        variables: Variables,
        required: Sequence[torch.Tensor] | None,
    ) -> None:
        """Unless `required` is None, each parameter in it and each sample must get a gradient if it requires grad."""
        super().__init__()
        self._function, self._samples, self._variables, self._required = function, samples, variables, required
        self._thread = threading.get_ident()
        self._saved = SavedState()
        self._created_earlier: set[StorageKey] = set()
        # The rest describe the current run.
        self._created: set[StorageKey] = set()
        self._views: dict[int, torch.Tensor] = {}  # Views of tensors that the run did not create, by id.
        self._argument_positions: dict[StorageKey, int] = {}
        self._effects, self._is_in_backward = Effects(), False

    def run(self, iterations: int) -> Effects:
        """Raises `NotGraphable` or `GraphError` if a replay could not reproduce the effects."""
        for generator in (torch.default_generator, default_generator(_runtime.current_device())):
            self._saved.save_generator(generator)
        self._refuse_hooks()
        # A kernel that is launched outside an op bypasses the dispatcher, and may write to any reachable tensor.
        for tensor in _dense_tensors(self._variables.tensors):
            self._save_external(tensor)

        self._trace()  # The first run may fill caches, so only the next two must agree.
        # Skip the backward pass here. Its thread holds tensors for a moment, which would look like keeping them.
        earlier, has_kept_a_tensor = self._trace(with_backward=False), self._has_kept_a_tensor()
        effects = self._trace()
        if effects.draws_on_host:
            raise NotGraphable("it draws random numbers on the host")
        if effects.trace != earlier.trace:
            raise GraphError(
                "This callable does other work each time it is called, as by a Python counter or a tensor that it "
                "replaces, and a graph would repeat one call. Keep such state in an npu tensor, and update it in place."
            )
        if has_kept_a_tensor:
            raise NotGraphable("it keeps one of its tensors, as in an attribute or a list")
        if effects.generators and effects.backward_may_draw:
            raise NotGraphable("its backward pass draws random numbers, as a checkpoint around dropout does")

        for _ in range(max(iterations - _TRACED_RUNS, 1)):  # torch.compile is off while tracing, and compiles here.
            try:
                self._run_once(contextlib.nullcontext, with_backward=True)
            finally:
                self._saved.restore()
        return effects

    def _trace(self, with_backward: bool = True) -> Effects:
        self._created_earlier |= self._created
        self._effects, self._created = Effects(), set()
        try:
            with torch.nn.modules.module.register_module_forward_pre_hook(self._on_module_call):
                self._run_once(self.active, with_backward)
                self._compare_with_saved_state()
        finally:
            self._views.clear()
            self._saved.restore()
        return self._effects

    def _run_once(self, mode: Callable[[], contextlib.AbstractContextManager[None]], with_backward: bool) -> None:
        leaves = [sample.detach().requires_grad_(sample.requires_grad) for sample in self._samples]
        arguments = [leaf.clone() for leaf in leaves]
        self._argument_positions = {storage_key(argument): position for position, argument in enumerate(arguments)}
        before = [(memory_of(argument).clone(), _layout(argument)) for argument in arguments]
        self._is_in_backward = False
        with mode():
            outputs = [tensor for tensor in tensors_in(self._function(arguments)) if tensor.requires_grad]
        for position, (argument, (memory, layout)) in enumerate(zip(arguments, before, strict=True)):
            if _layout(argument) != layout:
                raise NotGraphable("it changes the shape or the memory of an argument")
            if not torch.equal(memory_of(argument), memory):
                self._effects.mutated_arguments.add(position)
            if position in self._effects.mutated_arguments and argument.requires_grad:
                raise NotGraphable("it changes in place an argument that requires grad")
        if with_backward and outputs and torch.is_grad_enabled():
            inputs = [leaf for output in outputs for leaf in internals.leaves_of(output)]
            if self._required is not None:
                inputs += [tensor for tensor in (*leaves, *self._required) if tensor.requires_grad]
            self._is_in_backward = True
            with mode():
                grad_outputs = [torch.zeros_like(output) for output in outputs]
                internals.gradients(outputs, unique(inputs), grad_outputs, allow_unused=self._required is None)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if any(kind is not torch.Tensor for kind in types):
            return NotImplemented  # The subclass handles the op, and the mode then sees its ops on plain tensors.
        if _runtime.is_capturing():
            return func(*args, **kwargs)
        # lift_fresh receives a tensor that torch.tensor() has just made, which must not count as external.
        values = [] if func is torch.ops.aten.lift_fresh.default else pytree.tree_leaves((args, kwargs))
        inputs = {storage_key(tensor) for tensor in _dense_tensors(values)}
        frozen = [self._record_input(value) for value in values]
        if self._is_in_backward:
            self._effects.backward_may_draw |= _may_draw(func)
        else:
            self._effects.trace.append((func, *frozen))
        written, statistics = internals.written_arguments(func, args, kwargs)
        self._record_writes(written, self._effects.written)
        self._record_writes(statistics, self._effects.statistics)
        result = func(*args, **kwargs)
        for tensor in _dense_tensors(result):
            if (key := storage_key(tensor)) not in inputs:
                self._created.add(key)
            elif key not in self._created and id(tensor) not in self._effects.external:
                self._views[id(tensor)] = tensor
        return result

    def _record_input(self, value: Any) -> Hashable:
        """Records one argument of an op, and returns the part of the argument that a graph would freeze."""
        if isinstance(value, torch.Generator):
            self._saved.save_generator(value)
        if not _dense_tensors(value):
            return repr(value) if isinstance(value, CONSTANTS) else None
        key = storage_key(value)
        if key in self._created:
            return repr(value.item()) if value.is_cpu and value.dim() == 0 else None
        if key in self._argument_positions:
            return self._argument_positions[key]
        if self._is_in_backward:
            self._effects.read_by_backward.add(key)
        elif id(value) not in self._views and id(value) not in self._effects.external:
            if value.grad_fn is not None and torch.is_grad_enabled():
                raise NotGraphable("it uses a tensor that requires grad and is neither an argument nor a leaf")
            self._effects.external[id(value)] = value
            self._save_external(value)
        return key

    def _record_writes(self, values: list[Any], external_keys: set[StorageKey]) -> None:
        for tensor in _dense_tensors(values):
            key = storage_key(tensor)
            if key in self._argument_positions:
                self._effects.mutated_arguments.add(self._argument_positions[key])
            elif key not in self._created:
                self._saved.save_memory(tensor)
                external_keys.add(key)

    def _on_module_call(self, module: torch.nn.Module, _: Any) -> None:
        if threading.get_ident() == self._thread:
            self._variables.add_root(module)
            self._refuse_hooks()

    def _refuse_hooks(self) -> None:
        if any(self._variables.hooks):
            raise NotGraphable("a module in it has a hook")

    def _save_external(self, tensor: torch.Tensor) -> None:
        # Parameters are large, so one is copied only when an op's schema says that the op writes to it.
        if not isinstance(tensor, torch.nn.Parameter):
            self._saved.save_memory(tensor)
        self._saved.save_gradient(tensor)

    def _compare_with_saved_state(self) -> None:
        effects, saved = self._effects, self._saved
        for key, (tensor, old) in saved.memory.items():
            if key not in effects.statistics and not torch.equal(memory_of(tensor), old):
                effects.written.add(key)
            if key in effects.written or key in effects.statistics:
                if key in self._created_earlier:
                    raise GraphError(
                        "This callable makes a tensor in its first call and updates it in later ones, so a warm-up "
                        "cannot be undone. Call it once before graphing it."
                    )
                if tensor.device.type != "npu":
                    raise NotGraphable(f"it writes to a tensor on {tensor.device}")
                effects.external.setdefault(id(tensor), tensor)
        if saved.has_changed_gradient():
            raise NotGraphable("it sets the gradient of a tensor itself")
        effects.generators = saved.advanced_generators()
        effects.draws_on_host = saved.has_advanced_python_random() or any(
            generator.device.type != "npu" for generator in effects.generators
        )

    def _has_kept_a_tensor(self) -> bool:
        if not all(key.expired() for key in self._created):
            gc.collect()
        return not all(key.expired() for key in self._created)


def _may_draw(op: Any) -> bool:
    """Attention's backward op is tagged as random too, but it only reuses the seed of its forward op."""
    return torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()) and "backward" not in str(op)


def _dense_tensors(values: Any) -> list[torch.Tensor]:
    """Leaves out tensors that have no memory of their own, such as a subclass that wraps other tensors."""
    return [
        tensor
        for tensor in tensors_in(values)
        if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.layout is torch.strided
        and tensor.device.type in ("npu", "cpu")
        and not torch.nn.parameter.is_lazy(tensor)
    ]


def _layout(tensor: torch.Tensor) -> Hashable:
    return tensor.data_ptr(), tensor.shape, tensor.stride()
