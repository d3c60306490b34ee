"""The checks that `check_op` runs on each case, first eagerly and then in graphs. Each raises if the case fails."""

import contextlib
import copy
import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ascendc._accuracy.comparison import summary
from ascendc._accuracy.copies import map_tensors, on_cpu
from ascendc._tensors import tensors_in
from ascendc.library._platform import override_platform, platform
from ascendc.testing._case import Case, Mismatch, NotApplicable, nan_filled_memory
from ascendc.testing._op_under_test import Arguments, seeded


def values(case: Case) -> None:
    """Varies the block count. With one block, loops run many times. With many, some get little or no work."""
    dtypes = {tensor.dtype for tensor in tensors_in(case.arguments)}
    if dtypes and case.dtype not in dtypes:
        raise NotApplicable("not in the samples")
    for blocks in dict.fromkeys([1, platform().blocks, platform().vector_cores]):
        case.setting = f"with platform().blocks = {blocks}"
        with override_platform(blocks=blocks):
            # Unlike a clone, a deep copy keeps the strides of a tensor that has gaps or is expanded.
            case.check_call(case.run, map_tensors(lambda tensor: copy.deepcopy(tensor.detach()), case.arguments))


def _offset(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_ones(tensor.numel() + 6)[3:-3].view(tensor.shape).copy_(tensor)


def _strided(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_ones(*tensor.shape, 2)[..., 1].copy_(tensor)


def _transposed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.mT.clone(memory_format=torch.contiguous_format).mT if tensor.dim() > 1 else tensor.clone()


_LAYOUTS = {"offset views": _offset, "strided views": _strided, "transposed views": _transposed}


def views(case: Case) -> None:
    for name, layout in _LAYOUTS.items():
        case.setting = f"as {name}"
        try:
            case.check_call(case.run, map_tensors(layout, case.arguments))
        except (RuntimeError, ValueError) as error:
            if layout is _offset or not _is_layout_refusal(error):
                raise
            case.note = "refuses strides"


def _is_layout_refusal(error: Exception) -> bool:
    """Whether the op deliberately rejects strided tensors. A failed `view` also mentions strides, but is a bug."""
    is_accident = "view size is not compatible" in str(error)
    return not is_accident and any(word in str(error) for word in ("contiguous", "stride"))


def opcheck(case: Case) -> None:
    tests = ["test_schema", "test_autograd_registration", "test_faketensor"]
    # This test reports NaN as a difference. The npugraph_ex check covers the same ground.
    if not any(tensor.isnan().any() for tensor in tensors_in(case.reference_results[0])):
        tests.append("test_aot_dispatch_dynamic")
    torch.library.opcheck(case.op.overload, *case.op.split(case.copies()), test_utils=tests)


def meta(case: Case) -> None:
    def layouts(arguments: Arguments) -> str:
        return ", ".join(map(summary, tensors_in(case.run(arguments))))

    def on_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    for setting, arguments in (("", case.copies()), ("transposed", map_tensors(_transposed, case.arguments))):
        case.setting = setting
        promised = layouts(map_tensors(on_meta, arguments))
        try:
            real = layouts(arguments)
        except (RuntimeError, ValueError):
            if case.setting:  # The views check decides whether the op may refuse this layout.
                continue
            raise
        if promised != real:
            raise Mismatch(f"The Meta kernel promises {promised}, but the op returns {real}.")


def gradients(case: Case) -> None:
    _require_backward(case)
    reference = functools.partial(case.op.apply, case.op.reference)
    expected, exact = case.evaluate_on_cpu(functools.partial(_gradients_of, case, reference))
    with nan_filled_memory():
        actual = _gradients_of(case, case.run, case.copies())
    case.compare(actual, expected, exact)


def _require_backward(case: Case) -> None:
    if not case.op.has_backward:
        raise NotApplicable("no backward")
    if not any(tensor.is_floating_point() for tensor in tensors_in(case.arguments)):
        raise NotApplicable("no float inputs")


def _gradients_of(case: Case, function: Callable[[Arguments], Any], arguments: Arguments) -> dict[str, Any]:
    """The gradients of a fixed random weighted sum of the outputs, with respect to each floating-point argument."""
    inputs = {
        f"the gradient of '{parameter.name}'" + (f"[{index}]" if index else ""): tensor.requires_grad_()
        for parameter, value in case.op.bind(arguments)
        for index, tensor in enumerate(tensors_in(value))
        if tensor.is_floating_point()
    }
    outputs = [output for output in tensors_in(function(arguments)) if output.is_floating_point()]
    with seeded(0):
        # Rounded to bfloat16, so that every dtype gets the same weights.
        weights = [torch.randn(output.shape).bfloat16().to(output) for output in outputs]
    used = [pair for pair in zip(outputs, weights, strict=True) if pair[0].requires_grad]
    if not used:
        return {label: torch.zeros_like(tensor) for label, tensor in inputs.items()}
    outputs, weights = map(list, zip(*used, strict=True))
    found = torch.autograd.grad(outputs, list(inputs.values()), weights, materialize_grads=True)
    return dict(zip(inputs, found, strict=True))


def replay(case: Case) -> None:
    npu, static = torch.get_device_module("npu"), case.copies()
    graph = npu.NPUGraph()
    with npu.graph(graph):
        result = case.run(static)

    def run_graph(arguments: Arguments) -> Any:
        graph.replay()
        return result

    case.setting = "replayed on fresh data"
    for data in (case.with_fresh_data(), case):
        _load(static, data)
        data.check_call(run_graph, static)


def graphed_callables(case: Case) -> None:
    def run_on(*tensors: torch.Tensor) -> Any:
        remaining = iter(tensors)
        return tuple(tensors_in(case.run(map_tensors(lambda _: next(remaining), case.arguments))))

    def graphed(samples: list[torch.Tensor]) -> Callable[..., Any]:
        return torch.get_device_module("npu").make_graphed_callables(run_on, tuple(samples), allow_unused_input=True)

    static, fresh = case.copies(), case.with_fresh_data()
    forward = graphed(tensors_in(static))
    _load(static, fresh)
    # The samples themselves are passed, because torch_npu's graphed callables do not copy mutated arguments back.
    fresh.check_call(lambda arguments: forward(*tensors_in(arguments)), static)
    with contextlib.suppress(NotApplicable):
        _require_backward(case)
        case.setting = "backward"
        with_backward = graphed([each.requires_grad_(each.is_floating_point()) for each in tensors_in(case.copies())])
        actual = _gradients_of(case, lambda arguments: with_backward(*tensors_in(arguments)), fresh.copies())
        case.compare(actual, on_cpu(_gradients_of(case, case.run, fresh.copies())), {})


def npugraph_ex(case: Case) -> None:
    """Requires one compilation to serve every shape."""
    key = repr((case.position, pytree.tree_map(_specialization, case.arguments)))
    stance = "fail_on_recompile" if key in case.compiled else "default"
    function = case.compiled.setdefault(key, _compile_separately(case.op.overload))

    def call(arguments: Arguments) -> Any:
        with torch.compiler.set_stance(stance), warnings.catch_warnings():
            warnings.filterwarnings("error", "npugraph_ex runs")
            return function(*case.op.split(arguments))

    try:
        for data in (case, case.with_fresh_data()):
            data.check_call(call, data.copies())
    except RuntimeError as error:
        if "fail_on_recompile" not in str(error):
            raise
        raise Mismatch(
            "This shape needed another compilation, because the op's Meta kernel fixed a size. Keep int(), len() "
            "and branches on sizes out of it; in C++, use sym_sizes()."
        ) from error


def _specialization(value: Any) -> Any:
    """What Dynamo rightly compiles again for: another float, string or dtype, and the sizes and integers 0 and 1."""
    if isinstance(value, torch.Tensor):
        return value.dtype, [min(size, 2) for size in value.shape]
    return min(value, 2) if type(value) is int else value


def _compile_separately(overload: Callable[..., Any]) -> Callable[..., Any]:
    def call(positional: Arguments, keywords: dict[str, Any]) -> Any:
        return overload(*positional, **keywords)

    # Dynamo keeps its compilations with the code object, so each function needs a code object of its own.
    own = types.FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)
    return torch.compile(own, backend="npugraph_ex", fullgraph=True, dynamic=True)


def _load(static: Arguments, case: Case) -> None:
    """Copies the case's values into the tensors that a graph has captured."""
    for target, source in zip(tensors_in(static), tensors_in(case.arguments), strict=True):
        target.copy_(source.detach())
