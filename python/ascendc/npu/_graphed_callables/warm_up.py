"""Runs a function on its samples to learn what it reads and writes, and leaves no trace of those runs."""

import contextlib
import dataclasses
import gc
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc._tensors import tensors_in
from ascendc.npu._backend import default_generator
from ascendc.npu._graphed_callables import internals
from ascendc.npu._graphed_callables.guards import CONSTANTS, Guards
from ascendc.npu._graphed_callables.internals import StorageKey, storage_key
from ascendc.npu._graphed_callables.results import NotGraphable, gradients, unique
from ascendc.npu._graphed_callables.state import RandomSource, memory_of, sources_outside_torch

_OBSERVED_RUNS = 3


@dataclasses.dataclass
class Effects:
    """What one run did to tensors that it did not make."""

    trace: list[Hashable] = dataclasses.field(default_factory=list)  # Its forward ops, with what a graph would freeze.
    tensors: dict[int, torch.Tensor] = dataclasses.field(default_factory=dict)  # By id, and without the arguments.
    read_by_backward: set[StorageKey] = dataclasses.field(default_factory=set)
    written: set[StorageKey] = dataclasses.field(default_factory=set)
    statistics: set[StorageKey] = dataclasses.field(default_factory=set)  # Updated by a norm, which does not use them.
    mutated_arguments: set[int] = dataclasses.field(default_factory=set)
    generators: list[RandomSource] = dataclasses.field(default_factory=list)  # That it drew from.
    backward_may_draw: bool = False


class WarmUp(internals.EagerDispatchMode):
    def __init__(
        self,
        function: Callable[[Sequence[torch.Tensor]], Any],
        samples: Sequence[torch.Tensor],
        guards: Guards,
        required: Sequence[torch.Tensor] | None,
    ) -> None:
        """Unless `required` is None, each of those parameters and each sample that requires grad must get one."""
        super().__init__()
        self._function, self._samples, self._guards, self._required = function, samples, guards, required
        self._thread = threading.get_ident()
        self._saved: dict[StorageKey, tuple[torch.Tensor, torch.Tensor]] = {}  # A tensor, and its storage's old bytes.
        self._random: dict[Hashable, tuple[RandomSource, Any]] = {}
        self._gradients: dict[int, tuple[torch.Tensor, torch.Tensor | None, int]] = {}
        self._made_earlier: set[StorageKey] = set()
        self._made: set[StorageKey] = set()
        self._views: dict[int, torch.Tensor] = {}  # That this run took of older tensors.
        self._positions: dict[StorageKey, int] = {}
        self._effects, self._is_in_backward = Effects(), False

    def run(self, iterations: int) -> Effects:
        self._random = {source: (source, source.get_state()) for source in sources_outside_torch()}
        for generator in (torch.default_generator, default_generator(_runtime.current_device())):
            self._save_generator(generator)
        self._see_guarded_objects()
        self._observe()  # It may fill caches. The next two have to be alike.
        # Without a backward pass, whose thread holds on to tensors for a moment afterwards.
        earlier, has_kept_a_tensor = self._observe(with_backward=False), self._has_kept_a_tensor()
        effects = self._observe()
        if any(not generator.is_on_npu for generator in effects.generators):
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
        for _ in range(max(iterations - _OBSERVED_RUNS, 1)):  # Compiled functions are compiled in these.
            with self._restoring():
                self._run_once(contextlib.nullcontext, with_backward=True)
        return effects

    def _observe(self, with_backward: bool = True) -> Effects:
        self._made_earlier |= self._made
        self._effects, self._made = Effects(), set()
        with self._restoring(), torch.nn.modules.module.register_module_forward_pre_hook(self._see_module):
            self._run_once(self.active, with_backward)
            self._note_changes()
        return self._effects

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if any(kind is not torch.Tensor for kind in types):
            return NotImplemented  # A subclass comes back as ops on plain tensors.
        if _runtime.is_capturing():
            return func(*args, **kwargs)
        values = [] if func is torch.ops.aten.lift_fresh.default else pytree.tree_leaves((args, kwargs))
        given = {storage_key(tensor) for tensor in _dense_tensors(values)}
        described = [self._see(value) for value in values]
        if self._is_in_backward:
            self._effects.backward_may_draw |= _may_draw(func)
        else:
            self._effects.trace.append((func, *described))
        self._see_writes(*internals.written_arguments(func, args, kwargs))
        result = func(*args, **kwargs)
        for tensor in _dense_tensors(result):
            if (key := storage_key(tensor)) not in given:
                self._made.add(key)
            elif key not in self._made and id(tensor) not in self._effects.tensors:
                self._views[id(tensor)] = tensor
        return result

    def _run_once(self, observing: Callable[[], contextlib.AbstractContextManager[None]], with_backward: bool) -> None:
        leaves = [sample.detach().requires_grad_(sample.requires_grad) for sample in self._samples]
        arguments = [leaf.clone() for leaf in leaves]
        self._positions = {storage_key(argument): position for position, argument in enumerate(arguments)}
        before = [(memory_of(argument).clone(), _layout(argument)) for argument in arguments]
        self._is_in_backward = False
        with observing():
            outputs = [tensor for tensor in tensors_in(self._function(arguments)) if tensor.requires_grad]
        for position, (argument, (memory, layout)) in enumerate(zip(arguments, before, strict=True)):
            if _layout(argument) != layout:
                raise NotGraphable("it changes the shape or the memory of an argument")
            if not torch.equal(memory_of(argument), memory):
                self._effects.mutated_arguments.add(position)
            if position in self._effects.mutated_arguments and argument.requires_grad:
                raise NotGraphable("it changes in place an argument that requires grad")
        if with_backward and outputs and torch.is_grad_enabled():
            wanted = [leaf for output in outputs for leaf in internals.leaves_behind(output)]
            if self._required is not None:
                wanted += [tensor for tensor in (*leaves, *self._required) if tensor.requires_grad]
            self._is_in_backward = True
            with observing():
                seeds = [torch.zeros_like(output) for output in outputs]
                gradients(outputs, unique(wanted), seeds, allow_unused=self._required is None)

    def _see(self, value: Any) -> Hashable:
        """Returns what a graph would freeze of an op's argument."""
        if isinstance(value, torch.Generator):
            self._save_generator(value)
        if not _dense_tensors(value):
            return repr(value) if isinstance(value, CONSTANTS) else None
        key = storage_key(value)
        if key in self._made:
            return repr(value.item()) if value.is_cpu and value.dim() == 0 else None
        if key in self._positions:
            return self._positions[key]
        if self._is_in_backward:
            self._effects.read_by_backward.add(key)
        elif id(value) not in self._views and id(value) not in self._effects.tensors:
            if value.grad_fn is not None and torch.is_grad_enabled():
                raise NotGraphable("it uses a tensor that requires grad and is neither an argument nor a leaf")
            self._effects.tensors[id(value)] = value
            self._save_if_it_may_change(value)
        return key

    def _see_writes(self, marked: list[Any], statistics: list[Any]) -> None:
        for tensors, keys in ((marked, self._effects.written), (statistics, self._effects.statistics)):
            for tensor in _dense_tensors(tensors):
                key = storage_key(tensor)
                if key in self._positions:
                    self._effects.mutated_arguments.add(self._positions[key])
                elif key not in self._made:
                    self._save(tensor)
                    keys.add(key)

    def _see_module(self, module: torch.nn.Module, _: Any) -> None:
        if threading.get_ident() == self._thread:
            self._guards.add(module)
            _refuse_hooks(self._guards)

    def _see_guarded_objects(self) -> None:
        """A kernel that is launched outside an op may write to these unseen."""
        _refuse_hooks(self._guards)
        for tensor in _dense_tensors(self._guards.tensors):
            self._save_if_it_may_change(tensor)

    def _save_if_it_may_change(self, tensor: torch.Tensor) -> None:
        if not isinstance(tensor, torch.nn.Parameter):  # Those are large, so they wait for an op that says it writes.
            self._save(tensor)
        if tensor.is_leaf and tensor.requires_grad and id(tensor) not in self._gradients:
            self._gradients[id(tensor)] = tensor, tensor.grad, _version_of_gradient(tensor)

    def _save(self, tensor: torch.Tensor) -> None:
        if (key := storage_key(tensor)) not in self._saved:
            self._saved[key] = tensor, memory_of(tensor).clone()

    def _save_generator(self, generator: torch.Generator) -> None:
        source = RandomSource.of(generator)
        self._random.setdefault(internals.generator_key(generator), (source, source.get_state()))

    def _note_changes(self) -> None:
        effects = self._effects
        for key, (tensor, old) in self._saved.items():
            if key not in effects.statistics and not torch.equal(memory_of(tensor), old):
                effects.written.add(key)
            if key in effects.written or key in effects.statistics:
                if key in self._made_earlier:
                    raise GraphError(
                        "This callable makes a tensor in its first call and updates it in later ones, so a warm-up "
                        "cannot be undone. Call it once before graphing it."
                    )
                if tensor.device.type != "npu":
                    raise NotGraphable(f"it writes to a tensor on {tensor.device}")
                effects.tensors.setdefault(id(tensor), tensor)
        for tensor, gradient, version in self._gradients.values():
            if tensor.grad is not gradient or _version_of_gradient(tensor) != version:
                raise NotGraphable("it sets the gradient of a tensor itself")
        effects.generators = [source for source, state in self._random.values() if source.has_moved_from(state)]

    def _has_kept_a_tensor(self) -> bool:
        if not all(key.expired() for key in self._made):
            gc.collect()
        return not all(key.expired() for key in self._made)

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._views.clear()
            for tensor, old in self._saved.values():
                if not torch.equal(memory := memory_of(tensor), old):
                    memory[: len(old)].copy_(old)
            for tensor, gradient, _ in self._gradients.values():
                tensor.grad = gradient
            for source, state in self._random.values():
                source.set_state(state)


def _may_draw(op: Any) -> bool:
    """An attention's backward op has the tag too, but is handed its forward op's seed."""
    return torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()) and "backward" not in str(op)


def _refuse_hooks(guards: Guards) -> None:
    if any(guards.hooks):
        raise NotGraphable("a module in it has a hook")


def _dense_tensors(values: Any) -> list[torch.Tensor]:
    """Leaves out those with no memory of their own, such as a subclass that wraps others."""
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


def _version_of_gradient(tensor: torch.Tensor) -> int:
    return 0 if tensor.grad is None else internals.version(tensor.grad)
