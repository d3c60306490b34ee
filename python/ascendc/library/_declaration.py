"""`@ascendc.op`, which turns one Python function into a schema, a Meta kernel and an npu kernel."""

import functools
import inspect
import re
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

from ascendc import _op_changes, _runtime, _startup, config
from ascendc.launch.launcher import running_op
from ascendc.library import _checking, _dispatcher
from ascendc.library._arguments import Arguments
from ascendc.library._dispatcher import Registration
from ascendc.library._op_accuracy import OpCheck
from ascendc.library._registry import declared_ops

_Function = TypeVar("_Function", bound=Callable[..., Any])

_QUALIFIED_NAME = re.compile(r"[A-Za-z_]\w*::[A-Za-z_]\w*", re.ASCII)


def op(
    name: str, *, dtypes: Iterable[torch.dtype], mutates: Iterable[str] = (), strided: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], "Op"]:
    """Declares `torch.ops.<namespace>.<op>`, with the schema that the decorated function's annotations give.

    The function checks its arguments and allocates the outputs, and must read no values: it is also the Meta kernel.

    Args:
        name: "namespace::op".
        dtypes: The dtypes that the first tensor argument may have.
        mutates: The arguments that the kernel writes to.
        strided: The arguments that keep their strides. The others are made contiguous, and copied back if mutated.
    """

    def declare(allocate: Callable[..., Any]) -> Op:
        if not _QUALIFIED_NAME.fullmatch(name):
            raise ValueError(f"An op's name is two identifiers, as in 'my_ops::scale', but got {name!r}.")
        if name not in declared_ops and _dispatcher.is_defined(name):
            raise RuntimeError(f"{name} is already defined, and not by @ascendc.op. Choose another name.")
        _startup.bring_up()
        return Op(name, allocate, Arguments(name, allocate, dtypes, mutates, strided))

    return declare


class Op:
    """A declared op. Calling it calls `torch.ops.<namespace>.<op>`."""

    _overload: _dispatcher.Overload

    def __init__(self, name: str, allocate: Callable[..., Any], arguments: Arguments) -> None:
        functools.update_wrapper(self, allocate)
        self.name, self.dtypes, self._arguments = name, arguments.dtypes, arguments
        self._allocate, self._allocate_by_position = allocate, arguments.positional(allocate)
        self._launch: Callable[..., Any] | None = None
        self._reference: Callable[..., Any] | None = None
        self._samples: Callable[..., Any] | None = None
        self._was_traced = False
        schema = _schema_of(allocate, arguments.mutates)
        self._takes_lists = "[]" in schema
        if schema.endswith("-> ()") and not arguments.mutates:
            raise ValueError(f"{name} returns nothing and mutates nothing. List what it writes to in mutates=.")
        self._register(schema)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._overload(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<ascendc op {self.name}>"

    def launch(self, function: _Function) -> _Function:
        """Decorates the function that launches the kernels. It takes the outputs, then the op's arguments."""
        outputs = ["output"] * len(_dispatcher.schema(self._overload).returns)
        names = self._arguments.names
        try:
            self._arguments.positional(inspect.signature(function).bind)(*outputs, *names)
        except TypeError as error:
            raise TypeError(f"The launch of {self.name} must take ({', '.join(outputs + names)}): {error}.") from None
        if self._launch is not None:
            _op_changes.note_change(self.name)
        self._launch, self._launch_by_position = function, self._arguments.positional(function)
        return function

    def reference(self, function: _Function) -> _Function:
        """Decorates the same op in plain PyTorch, for tests and the accuracy check."""
        self._reference = function
        return function

    def samples(self, function: _Function) -> _Function:
        """Decorates a generator `(make, shape)` of argument tuples, for tests."""
        self._samples = function
        return function

    def register_autograd(self, backward: _Function, *, setup_context: Callable[..., Any] | None = None) -> _Function:
        """Gives the op a backward pass. The arguments are those of `torch.library.register_autograd`."""
        if mutates := self._arguments.mutates:
            raise RuntimeError(f"{self.name} mutates {mutates}, and torch differentiates only functional ops.")
        if any(self._registration.formula):
            self._invalidate_graphs()
        self._registration.set_formula(backward, setup_context)
        return backward

    def _register(self, schema: str) -> None:
        if previous := declared_ops.pop(self.name, None):  # For example, when a notebook cell runs again.
            previous._invalidate_graphs()
            previous._registration.remove()
        self._registration: Registration = Registration(self.name, schema, self._run, self._run_on_meta)
        declared_ops[self.name] = self
        # Other modules may still hold an earlier declaration, whose overload has just been removed from the dispatcher.
        self._earlier: list[Op] = [*previous._earlier, previous] if previous else []
        for declaration in (*self._earlier, self):
            declaration._overload = self._registration.overload

    def _invalidate_graphs(self) -> None:
        _op_changes.note_change(self.name)
        if self._was_traced:  # Dynamo has no guard on an op's shapes or backward pass.
            torch.compiler.reset()

    def _run_on_meta(self, *args: Any, **kwargs: Any) -> Any:
        self._was_traced = True
        dense, _ = self._arguments.prepare(args, kwargs, "meta")
        return self._allocate_by_position(*dense)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        needs_slow_path = kwargs or config.check_accuracy or _runtime.wants_op_calls()
        if not needs_slow_path and (dense := self._arguments.prepare_fast(args)) is not None:
            return self._allocate_and_launch(dense, False, False)
        dense, mutated = self._arguments.prepare(args, kwargs, "npu")
        execute = functools.partial(self._execute, any(copy.numel() for _, copy in mutated))
        # The op's workspace, and whatever else it allocates on "npu", must be on the device of its tensors.
        with torch.accelerator.device_index(next((tensor.get_device() for tensor in _tensors_in(dense)), None)):
            result = OpCheck(self, execute).call(dense) if config.check_accuracy else execute(dense)
            for original, copy in mutated:
                if copy is not original:
                    original.copy_(copy)
                torch.autograd.graph.increment_version(original)
        return result

    def _execute(self, mutates_anything: bool, dense: Sequence[Any]) -> Any:
        if not (_runtime.wants_op_calls() or self._arguments.is_large(_tensors_in(dense))):
            return self._allocate_and_launch(dense, mutates_anything, is_in_op_call=False)
        with _checking.op_call(self.name, zip(self._arguments.names, dense, strict=True), self._arguments.mutates):
            return self._allocate_and_launch(dense, mutates_anything, is_in_op_call=True)

    def _allocate_and_launch(self, dense: Sequence[Any], mutates_anything: bool, is_in_op_call: bool) -> Any:
        if self._launch is None:
            raise RuntimeError(f"{self.name} has no launch. Decorate one with @{self._allocate.__name__}.launch.")
        if _op_changes.open_captures:
            _op_changes.note_call(self.name)
        result = self._allocate_by_position(*dense)
        allocated: Sequence[torch.Tensor]
        if type(result) is torch.Tensor:
            outputs = allocated = (result,)
        else:
            outputs = () if result is None else result if isinstance(result, tuple) else (result,)
            allocated = _tensors_in(outputs)
        inputs, has_work = _tensors_in(dense) if self._takes_lists else dense, mutates_anything
        for tensor in allocated:
            has_work = has_work or tensor.numel() > 0
            for argument in inputs:
                if isinstance(argument, torch.Tensor) and _dispatcher.share_storage(tensor, argument):
                    raise RuntimeError(
                        f"{self.name} returns one of its arguments, or a view of one. Allocate a new tensor, or use "
                        "mutates=."
                    )
        if is_in_op_call:
            _checking.set_outputs(allocated)
        if has_work:
            token = running_op.set(self.name)
            try:
                returned = self._launch_by_position(*outputs, *dense)
            finally:
                running_op.reset(token)
            is_tensor = returned is not None and isinstance(returned, torch.Tensor)
            if is_tensor and id(returned) not in map(id, [*inputs, *allocated]):
                raise RuntimeError(f"The launch of {self.name} returned a tensor. It must fill the outputs instead.")
        return result


def _tensors_in(values: Sequence[Any]) -> list[torch.Tensor]:
    """A faster `_tensors.tensors_in`. That one walks a pytree, which would cost more than the rest of a call."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list):
            found += _tensors_in(value)
    return found


def _schema_of(function: Callable[..., Any], mutates: tuple[str, ...]) -> str:
    """Torch names the alias sets a0, a1 and so on. This renames them a, b and so on, as in ATen's schemas."""
    inferred = torch.library.infer_schema(function, mutates_args=mutates)
    letters = iter(string.ascii_lowercase)
    return re.sub(r"\(a\d+!\)", lambda _: f"({next(letters)}!)", inferred)
