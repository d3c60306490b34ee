"""One graphed function or `forward`, which decides at each call between a replay and the original."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc import _runtime
from ascendc._errors import GraphError
from ascendc._user_code import warn
from ascendc.npu._graphed_callables import card, internals
from ascendc.npu._graphed_callables.autograd import Call
from ascendc.npu._graphed_callables.capture import Capture
from ascendc.npu._graphed_callables.guards import Guards
from ascendc.npu._graphed_callables.results import NotGraphable, unique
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
        """`earlier` were graphed together with this one, and on a card must run before it."""
        if not isinstance(samples, tuple | list):
            raise GraphError(f"sample_args must be a tuple of arguments, but got {type(samples).__name__}.")
        self.function, self.module, self._earlier = function, module, tuple(earlier)
        leaves, self._structure = pytree.tree_flatten(tuple(samples))
        self._samples = [_checked_sample(leaf) for leaf in leaves]
        self._static_tensors = card.StaticTensors(self._samples)
        self._training, self._autocast = module is not None and module.training, _autocast()
        self._function_modes = internals.function_modes()
        self._last_call, self._has_warned = 0, False
        self._captures: dict[bool, Capture] = {}  # By grad mode.
        self._guards = guards = Guards(module)
        for root in (module, function):
            guards.add(root)
        try:
            self._capture(warm_up_iterations, allow_unused_input)
        except NotGraphable as reason:
            guards.restore()
            warn(f"make_graphed_callables leaves this callable ungraphed, because {reason}.", UserWarning)
            return
        except Exception:
            guards.restore()
            raise
        self._guards = guards.after_warm_up()
        self._tensors = unique(tensor for capture in self._captures.values() for tensor in capture.tensors)
        self._addresses = list(map(torch.Tensor.data_ptr, self._tensors))
        self._frozen = [tensor for tensor in self._tensors if not tensor.requires_grad]
        # A replay reads pinned memory anew, but has frozen whatever came from other CPU tensors.
        self._on_host = [(each, each.clone()) for each in self._tensors if each.is_cpu and not each.is_pinned()]
        self._note_what_a_card_would_lose()

    def _capture(self, iterations: int, allow_unused_input: bool) -> None:
        parameters = [] if self.module is None else list(self.module.parameters())
        devices = {tensor.device for tensor in (*self._samples, *parameters) if tensor.device.type == "npu"}
        if len(devices) > 1:
            raise GraphError(
                f"A graph covers one device, but these samples and parameters are on {sorted(map(str, devices))}. "
                "Graph each device's part by itself."
            )
        run = functools.partial(_call_flat, self.function, self._structure)

        def capture() -> None:
            effects = WarmUp(run, self._samples, self._guards, None if allow_unused_input else parameters).run(
                iterations
            )
            before = self._guards.snapshot()
            captured = Capture(run, self._samples, effects)
            if name := self._guards.advancing_since(before):
                raise NotGraphable(f"each call changes and reads {name}, which a replay cannot. Keep it in a tensor")
            self._captures[torch.is_grad_enabled()] = captured

        side = _capture_stream(*devices)
        synchronize(side.device)
        with stream(side), internals.allowing_older_graphs():
            try:
                capture()
                if torch.is_grad_enabled():
                    # A function may do other work without grad, or need it. If this fails, such calls run ungraphed.
                    with torch.no_grad(), contextlib.suppress(NotGraphable, RuntimeError):
                        capture()
            finally:
                synchronize(side.device)

    def _note_what_a_card_would_lose(self) -> None:
        capture = self._captures[torch.is_grad_enabled()]
        if capture.written or capture.statistics:
            card.note(
                "This callable updates tensors in place, such as a BatchNorm's statistics. The warm-up is undone here, "
                "but not on a card. Save those tensors before graphing, and load them afterwards."
            )
        parameters = set() if self.module is None else set(map(id, self.module.parameters()))
        if not parameters.issuperset(map(id, capture.leaves)):
            card.note(
                "This callable uses a tensor that requires grad and is neither an argument nor its own parameter, "
                "which on a card would get no gradient. Pass it as an argument."
            )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (
            torch.compiler.is_compiling()
            or not self._captures
            or (self.module is not None and self.module.training != self._training)
            or _runtime.is_capturing()  # The ops become part of that graph.
            or internals.is_transformed()
        ):
            return self.function(*args, **kwargs)
        capture = self._captures.get(torch.is_grad_enabled())
        reason = self._change() or self._other_mode(capture)
        if capture is not None and reason is None:
            arguments = self._checked_arguments(args, kwargs)
            if capture.suits(arguments):
                return self._replay(capture, arguments)
            reason = "its arguments share memory, or have other strides or classes than the samples"
        card.note(
            f"This graphed callable runs ungraphed, because {reason}. A card would replay it as it was captured. "
            "Graph it in the state in which it is called."
        )
        return self.function(*args, **kwargs)

    def fits(self, args: tuple[Any, ...]) -> bool:
        try:
            self._checked_arguments(args, {})
        except GraphError:
            return False
        return self.module is None or self.module.training == self._training

    def _replay(self, capture: Capture, arguments: list[torch.Tensor]) -> Any:
        self._last_call = number = next(_call_numbers)
        if any(capture.inputs_behind):
            outputs = Call(capture, arguments, self._change, functools.partial(self._note_order, number)).run()
        else:
            with torch.no_grad():
                outputs = capture.forward(arguments)
        if _runtime.is_checking():
            self._static_tensors.note_call(arguments, capture.mutated, outputs)
        return capture.results.rebuild([*arguments, *capture.outside, *outputs])

    def _change(self) -> str | None:
        """What has changed in the callable since it was graphed."""
        if any(self._guards.hooks) or any(internals.GLOBAL_HOOKS):
            return "a module in it has a hook"
        if op := next(filter(None, map(Capture.changed_op, self._captures.values())), None):
            if not self._has_warned:
                self._has_warned = True
                warn(f"This graphed callable runs ungraphed, because {op} was declared again.", UserWarning)
            return f"{op} was declared again"
        if change := self._guards.change():
            name, old = change
            if isinstance(old, torch.nn.Parameter) and self.module is not None:
                raise GraphError(_REPLACED)
            if not (self._has_warned or name.endswith(".training")):  # A mode is soon switched back.
                self._has_warned = True
                warn(f"This graphed callable runs ungraphed while {name} is not as it was.", UserWarning)
            return f"{name} has changed"
        if list(map(torch.Tensor.data_ptr, self._tensors)) != self._addresses:
            raise GraphError(_REPLACED)
        if any(not torch.equal(tensor, old) for tensor, old in self._on_host):
            return "a CPU tensor that it uses has changed"
        return None

    def _other_mode(self, capture: Capture | None) -> str | None:
        if capture is None:
            return "it was graphed in another grad mode"
        if _autocast() != self._autocast:
            return "it was graphed with other autocast settings"
        if internals.function_modes() != self._function_modes:
            return "it was graphed with another default device or torch function mode"
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in self._frozen):
            return "a tensor that was frozen now requires grad"
        return None

    def _note_order(self, number: int) -> None:
        if any(other._last_call > number for other in self._earlier):
            card.note(
                "Callables that were graphed together ran in another order. On a card they share memory, and this "
                "backward pass would give wrong gradients. Graph them in the order in which they run."
            )

    def _checked_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        if kwargs:
            raise GraphError(
                f"A graphed callable takes its arguments by position, but got the keywords {list(kwargs)}."
            )
        try:
            arguments = self._structure.flatten_up_to(args)
        except ValueError as error:
            raise GraphError(
                f"The arguments of a graphed callable must be nested as its samples were. {error}"
            ) from None
        for position, (given, sample) in enumerate(zip(arguments, self._samples, strict=True)):
            _check_like_sample(position, given, sample)
        return arguments


def _call_flat(function: Callable[..., Any], structure: pytree.TreeSpec, arguments: Sequence[torch.Tensor]) -> Any:
    return function(*pytree.tree_unflatten(arguments, structure))


def _autocast() -> torch.dtype | None:
    return torch.get_autocast_dtype("npu") if torch.is_autocast_enabled("npu") else None


def _checked_sample(sample: Any) -> torch.Tensor:
    if not isinstance(sample, torch.Tensor):
        raise GraphError(f"sample_args may hold only Tensors, but one is {sample!r}. Bind it in the callable.")
    if sample.device.type != "npu":
        raise GraphError(f"sample_args must be on the npu, but one is on {sample.device}. Move it with .npu().")
    return sample.detach().requires_grad_(sample.requires_grad)


def _check_like_sample(position: int, given: Any, sample: torch.Tensor) -> None:
    expected = (tuple(sample.shape), sample.dtype, sample.device)
    found = (tuple(given.shape), given.dtype, given.device) if isinstance(given, torch.Tensor) else given
    if found != expected:
        raise GraphError(
            f"Argument {position} of this graphed callable must match its sample in shape, dtype and device, "
            f"{expected}, but got {found}. Graph the callable once per shape."
        )
    if given.requires_grad and not sample.requires_grad and torch.is_grad_enabled():
        raise GraphError(
            f"Argument {position} requires grad but its sample did not, so no gradient was captured for it. Give the "
            "sample requires_grad=True."
        )
