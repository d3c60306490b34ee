"""One graphed function or `forward`, which chooses at each call between a replay and the original."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime, _user_code
from ascendc._errors import GraphError
from ascendc.npu._graphed_callables import internals, portability
from ascendc.npu._graphed_callables.autograd import Call, Replay
from ascendc.npu._graphed_callables.capture import Capture
from ascendc.npu._graphed_callables.results import NotGraphable, unique
from ascendc.npu._graphed_callables.variables import Guards, Variables
from ascendc.npu._graphed_callables.warm_up import WarmUp
from ascendc.npu.devices import synchronize
from ascendc.npu.streams import _capture_stream, stream

_REPLACED = (
    "A parameter or buffer was replaced after this module was graphed, and the graph still reads the old one. Copy new "
    "values in place, as load_state_dict does by default."
)

_call_numbers = itertools.count(1)


class GraphedCallable:
    def __init__(
        self,
        function: Callable[..., Any],
        module: torch.nn.Module | None,
        samples: Sequence[Any],
        warm_up_iterations: int,
        allow_unused_input: bool,
        earlier: Sequence["GraphedCallable"],
    ) -> None:
        """`earlier` were graphed together with this callable. On real hardware they must run before it."""
        self.function, self.module, self._earlier = function, module, tuple(earlier)
        self.__wrapped__ = function  # For libraries that read the signature of `forward`.
        self.previous: GraphedCallable | None = None  # A module that is graphed again keeps its earlier graphs.
        self._samples = _Samples(samples)
        self._static_tensors = portability.StaticTensors(self._samples.tensors)
        self._training, self._autocast = module is not None and module.training, _autocast_dtype()
        self._function_modes = internals.function_modes()
        self._last_call, self._has_warned = 0, False
        self._captures: dict[bool, Capture] = {}  # By grad mode. It stays empty if the callable cannot be graphed.
        variables = Variables(module, [module, function])
        try:
            self._capture(variables, warm_up_iterations, allow_unused_input)
        except Exception as error:
            variables.restore()
            if not isinstance(error, NotGraphable):
                raise
            _user_code.warn(f"make_graphed_callables leaves this callable ungraphed, because {error}.", UserWarning)
            return
        self._guards = Guards(variables)
        self._tensors = unique(tensor for capture in self._captures.values() for tensor in capture.tensors)
        self._addresses = list(map(torch.Tensor.data_ptr, self._tensors))
        self._without_grad = [tensor for tensor in self._tensors if not tensor.requires_grad]
        # A replay reads pinned memory again, but the values of other CPU tensors are frozen into the graph.
        self._cpu_tensors = [(each, each.clone()) for each in self._tensors if each.is_cpu and not each.is_pinned()]
        portability.check_capture(self._captures[torch.is_grad_enabled()], module)

    def _capture(self, variables: Variables, iterations: int, allow_unused_input: bool) -> None:
        # The captures keep `run`. It must not refer to `self`, or a cycle would delay freeing their memory.
        function, structure, samples = self.function, self._samples.structure, self._samples.tensors
        parameters = [] if self.module is None else list(self.module.parameters())
        devices = {tensor.device for tensor in (*samples, *parameters) if tensor.device.type == "npu"}
        if len(devices) > 1:
            raise GraphError(
                f"A graph covers one device, but these samples and parameters are on {sorted(map(str, devices))}. "
                "Graph each device's part by itself."
            )

        def run(arguments: Sequence[torch.Tensor]) -> Any:
            return function(*structure.unflatten(arguments))

        def capture_in_current_grad_mode() -> None:
            effects = WarmUp(run, samples, variables, None if allow_unused_input else parameters).run(iterations)
            before = variables.read_all()
            capture = Capture(run, samples, effects)
            if name := variables.find_counter(before):
                raise NotGraphable(f"each call changes and reads {name}, which a replay cannot. Keep it in a tensor")
            self._captures[torch.is_grad_enabled()] = capture

        side = _capture_stream(*devices)
        synchronize(side.device)
        with stream(side), internals.allow_stream_mismatch():
            try:
                capture_in_current_grad_mode()
                if torch.is_grad_enabled():
                    # Without grad, a function may do different work or fail. If it fails, such calls run ungraphed.
                    with torch.no_grad(), contextlib.suppress(NotGraphable, RuntimeError):
                        capture_in_current_grad_mode()
            finally:
                synchronize(side.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A module that is copied or unpickled has other weights, so it runs ungraphed."""
        return operator.getitem, ([self.function], 0)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.previous is not None and not torch.compiler.is_compiling() and not self._matches(args):
            return self.previous(*args, **kwargs)
        if (
            torch.compiler.is_compiling()
            or not self._captures
            or (self.module is not None and self.module.training != self._training)
            or _runtime.is_capturing()  # The original's ops become part of the outer graph.
            or internals.is_transformed()
        ):
            return self.function(*args, **kwargs)
        capture = self._captures.get(torch.is_grad_enabled())
        reason = self._state_change() or self._mode_change(capture)
        if capture is not None and reason is None:
            arguments = self._samples.flatten(args, kwargs)
            if capture.accepts(arguments):
                return self._replay(capture, arguments)
            reason = "its arguments share memory, or have other strides or classes than the samples"
        portability.warn(
            f"This graphed callable runs ungraphed, because {reason}. A card would replay it as it was captured. "
            "Graph it in the state in which it is called."
        )
        return self.function(*args, **kwargs)

    def _matches(self, args: tuple[Any, ...]) -> bool:
        """Whether the arguments and the module's training mode are like those that were graphed."""
        try:
            self._samples.flatten(args, {})
        except GraphError:
            return False
        return self.module is None or self.module.training == self._training

    def _replay(self, capture: Capture, arguments: list[torch.Tensor]) -> Any:
        self._last_call = number = next(_call_numbers)
        if any(capture.dependencies):
            call = Call(capture, arguments, self._state_change, functools.partial(self._check_order, number))
            outputs = Replay.apply(call, *arguments, *capture.leaves)
        else:
            with torch.no_grad():
                outputs = capture.forward(arguments)
        if _runtime.is_checking():
            self._static_tensors.check_call(arguments, capture.mutated, outputs)
        return capture.results.rebuild([*arguments, *capture.external, *outputs])

    def _state_change(self) -> str | None:
        """Describes a change to the callable's state since it was graphed, if there is one that rules out a replay."""
        if any(self._guards.hooks) or any(internals.GLOBAL_HOOKS):
            return "a module in it has a hook"
        if op := next(filter(None, map(Capture.changed_op, self._captures.values())), None):
            self._warn_once(f"This graphed callable runs ungraphed, because {op} was declared again.")
            return f"{op} was declared again"
        if variable := self._guards.first_changed():
            if isinstance(variable.value, torch.nn.Parameter) and self.module is not None:
                raise GraphError(_REPLACED)
            if not variable.name.endswith(".training"):  # Programs switch this back and forth as a matter of course.
                self._warn_once(f"This graphed callable runs ungraphed while {variable.name} is not as it was.")
            return f"{variable.name} has changed"
        if list(map(torch.Tensor.data_ptr, self._tensors)) != self._addresses:
            raise GraphError(_REPLACED)
        if any(not torch.equal(tensor, old) for tensor, old in self._cpu_tensors):
            return "a CPU tensor that it uses has changed"
        return None

    def _mode_change(self, capture: Capture | None) -> str | None:
        """Describes how torch's modes differ from those that the callable was graphed in, if they do."""
        if capture is None:
            return "it was graphed in another grad mode"
        if _autocast_dtype() != self._autocast:
            return "it was graphed with other autocast settings"
        if internals.function_modes() != self._function_modes:
            return "it was graphed with another default device or torch function mode"
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in self._without_grad):
            return "a tensor that was frozen now requires grad"
        return None

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            _user_code.warn(message, UserWarning)

    def _check_order(self, call_number: int) -> None:
        if any(other._last_call > call_number for other in self._earlier):
            portability.warn(
                "Callables that were graphed together ran in another order. On a card they share memory, and this "
                "backward pass would give wrong gradients. Graph them in the order in which they run."
            )


class _Samples:
    """The sample arguments, and the check of each call's arguments against them."""

    def __init__(self, samples: Sequence[Any]) -> None:
        if not isinstance(samples, tuple | list):
            raise GraphError(f"sample_args must be a tuple of arguments, but got {type(samples).__name__}.")
        leaves, self.structure = pytree.tree_flatten(tuple(samples))
        for leaf in leaves:
            if not isinstance(leaf, torch.Tensor):
                raise GraphError(f"sample_args may hold only Tensors, but one is {leaf!r}. Bind it in the callable.")
            if leaf.device.type != "npu":
                raise GraphError(f"sample_args must be on the npu, but one is on {leaf.device}. Move it with .npu().")
        self.tensors = [leaf.detach().requires_grad_(leaf.requires_grad) for leaf in leaves]

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        """Returns a call's tensors in the order of the samples. Raises if they do not match the samples."""
        if kwargs:
            raise GraphError(
                f"A graphed callable takes its arguments by position, but got the keywords {list(kwargs)}."
            )
        try:
            arguments = self.structure.flatten_up_to(args)
        except ValueError as error:
            raise GraphError(
                f"The arguments of a graphed callable must be nested as its samples were. {error}"
            ) from None
        for position, (given, sample) in enumerate(zip(arguments, self.tensors, strict=True)):
            expected = (tuple(sample.shape), sample.dtype, sample.device)
            found = (tuple(given.shape), given.dtype, given.device) if isinstance(given, torch.Tensor) else given
            if found != expected:
                raise GraphError(
                    f"Argument {position} of this graphed callable must match its sample in shape, dtype and device, "
                    f"{expected}, but got {found}. Graph the callable once per shape."
                )
            if given.requires_grad and not sample.requires_grad and torch.is_grad_enabled():
                raise GraphError(
                    f"Argument {position} requires grad but its sample did not, so no gradient was captured for it. "
                    "Give the sample requires_grad=True."
                )
        return arguments


def _autocast_dtype() -> torch.dtype | None:
    return torch.get_autocast_dtype("npu") if torch.is_autocast_enabled("npu") else None
